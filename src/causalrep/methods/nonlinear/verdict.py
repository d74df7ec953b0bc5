"""The verdict on latents learnt from a side variable: does it move them, enough, and do they stay independent?"""

from __future__ import annotations

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.errors import listing
from causalrep.methods.declaration import Options
from causalrep.methods.nonlinear.side import Side
from causalrep.nn import FittedFlow
from causalrep.nn.checks import FIXED_ARROWS, check_independence, check_local_correlation
from causalrep.nn.latents import name_latents
from causalrep.nn.noise import UNSEEN, check_noise_in_domains
from causalrep.result import Check, Identifiability, Level
from causalrep.result.panels import Heatmap
from causalrep.stats.local_correlation import local_correlations
from causalrep.stats.variability import ByGroup, by_group, distinct_changes, variation
from causalrep.study import Study

# A latent varies with the side variable if its χ² is this many times its degrees of freedom. Training looks for such
# variation, and finds up to about twice the df in pure noise.
VARIES = 4.0


def estimate_given_side(learnt: FittedFlow, side: Side, study: Study, options: Options) -> Estimate:
    shown = name_latents(learnt, study, options, taken=side.labels)
    whole, names = learnt.reduced.complete[side.rows], shown.names
    units = study.units_of(side.rows[whole])
    own = by_group(shown.learnt.latents[side.rows[whole]], side.groups[whole], units)
    moves = variation(own)
    still = [name for name, value in zip(names, moves) if value < VARIES]
    variability = _check_variability(own, moves, still, len(names))
    given = "within domains" if side.domains else f"given {options.aux}"
    checks = [
        variability,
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
            ("Spreads of the latents", "Beside each latent's typical spread, in doublings.", "spreads"),
        )
    ]
    spreads = np.log2(own.spreads) - np.log2(own.spreads).mean(0)
    return shown.estimate(
        _claim(names, still, variability), checks, (), {"means": own.means, "spreads": spreads}, panels, side.notes
    )


def _check_variability(own: ByGroup, moves: np.ndarray, still: list[str], latents: int) -> Check:
    if still:
        message = (
            f"The distribution of {listing(still)} does not change with the side variable, so nothing singles it out."
        )
        return Check("variability", "fail", float(moves.min()), message)
    rank = distinct_changes(own)
    seen = f"The latents' means and spreads change in {rank} distinct ways, and the theorem asks for {2 * latents}"
    if rank >= 2 * latents:
        return Check("variability", "pass", float(rank), f"{seen}.")
    # With spreads alone, half as many identify the latents up to their signs and a linear mixture at worst.
    return Check("variability", "warn" if rank >= latents else "fail", float(rank), f"{seen}: add more varied domains.")


def _claim(names: list[str], still: list[str], variability: Check) -> Identifiability:
    if variability.status == "pass":
        up_to = "Every latent is determined up to an invertible map of itself. They are assumed to have no arrows."
        return Identifiability("full", up_to, [], dict.fromkeys(names, "full"))
    levels: dict[str, Level] = {name: "none" if name in still else "partial" for name in names}
    advice = [
        f"The theorem needs {2 * len(names) + 1} or more domains that change the means and spreads in different ways."
    ]
    if len(still) == len(names):
        return Identifiability(
            "none", "The side variable changes nothing, so any mixture of the latents would do.", advice, levels
        )
    return Identifiability(
        "partial", "The side variable varies too little to rule out that latents are mixed.", advice, levels
    )
