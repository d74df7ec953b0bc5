"""The verdict on latents learnt from a side variable: does it move them, enough, and do they stay independent?"""

from __future__ import annotations

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.errors import listing
from causalrep.nn.checks import FIXED_ARROWS, check_independence, check_local_correlation
from causalrep.nn.latents import NamedLatents
from causalrep.nn.noise import UNSEEN, check_noise_in_domains
from causalrep.nn.side import Side
from causalrep.result import Check, Identifiability
from causalrep.result.panels import Heatmap
from causalrep.result.verdict import Status
from causalrep.stats.local_correlation import local_correlations
from causalrep.stats.variability import ByGroup, by_group, distinct_changes, variation

# A latent varies with the side variable if its χ² is this many times its degrees of freedom. Training looks for such
# variation, and finds up to about twice the df in pure noise.
VARIES = 4.0


INDEPENDENT = Identifiability(
    "full", "Every latent is determined up to an invertible map of itself. They are assumed to have no arrows."
)


def estimate_given_side(shown: NamedLatents, side: Side) -> Estimate:
    study, whole, names = shown.study, shown.learnt.reduced.complete[side.rows], shown.names
    units = study.units_of(side.rows[whole])
    own = by_group(shown.learnt.latents[side.rows[whole]], side.groups[whole], units)
    given = "within domains" if side.domains else f"given {study.roles.aux}"
    checks = [
        *_check_variability(own, names),
        check_independence(own.noises, names, given, units=units),
        check_local_correlation(local_correlations(own.noises, side.groups[whole]), names, given),
        check_noise_in_domains(shown, side.rows[whole], side.groups[whole], len(names)),
        UNSEEN,
        FIXED_ARROWS,
    ]
    panels = [
        Heatmap(title=title, caption=caption, rows=side.labels[: len(own.rows)], columns=names, array=array)
        for title, caption, array in (
            ("Means of the latents", "In each latent's overall standard deviations.", "means"),
            ("Standard deviations of the latents", "Beside each latent's typical one, in doublings.", "spreads"),
        )
    ]
    stds = np.log2(own.stds) - np.log2(own.stds).mean(0)
    return shown.estimate(INDEPENDENT, checks, (), {"means": own.means, "spreads": stds}, panels, side.notes)


def _check_variability(own: ByGroup, names: list[str]) -> list[Check]:
    """That the side variable moves each latent at all, and all of them in as many ways as the theorem asks."""
    moves, needed = variation(own), 2 * len(names)
    still = tuple(name for name, value in zip(names, moves) if value < VARIES)
    message = (
        f"The distribution of {listing(still)} does not change with the side variable, so nothing singles it out."
        if still
        else "Each latent's distribution changes with the side variable."
    )
    dependence = Check(
        "side_dependence", "fail" if still else "pass", float(moves.min()), message, latents=still, essential=True
    )
    rank = min(distinct_changes(own), needed - 2 * len(still))
    # With variances alone, half as many identify the latents up to their signs and a linear mixture at worst.
    status: Status = "pass" if rank >= needed else "warn" if rank >= len(names) and not still else "fail"
    message = f"The latents' means and variances change in {rank} distinct ways, and the theorem asks for {needed}."
    advice = f"The theorem needs {needed + 1} or more domains that change the means and variances in different ways."
    return [dependence, Check("variability", status, float(rank), message, advice=advice)]
