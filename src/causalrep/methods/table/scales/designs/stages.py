"""A study with a design: measure its scales within the groups, score the rows, and hand them to the design."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from causalrep.errors import listing
from causalrep.graph.rules import Rules
from causalrep.measure.groups import GroupMeans, within_groups
from causalrep.measure.row_scores import row_scores
from causalrep.measure.scales.bias import Bias, find_bias
from causalrep.measure.screening import Screened
from causalrep.methods.table.scales.designs import one_occasion, over_time
from causalrep.methods.table.scales.designs.comparison import with_comparison
from causalrep.methods.table.scales.designs.related import Measured, Related
from causalrep.methods.table.scales.structure import Levels
from causalrep.result import Check
from causalrep.study import Study
from causalrep.study.design.environments import Environments, environments


class Grouped(NamedTuple):
    """A study's arms or groups. Rows without a label are one more group while the scales are measured."""

    environments: Environments
    groups: np.ndarray  # (rows,) from 0
    means: GroupMeans


def has_design(study: Study) -> bool:
    return bool(study.roles.env or study.roles.time or study.roles.causes)


def grouped(screened: Screened) -> tuple[Screened, Grouped | None]:
    """Return the correlations within the arms or groups, if the study has any."""
    study = screened.study
    if not study.roles.env:
        return screened, None
    found = environments(study, with_control=study.roles.control is not None)
    groups = np.where(found.groups < 0, len(found.names), found.groups)
    within, means = within_groups(screened, groups)
    return within, Grouped(found, groups, means)


def relate(
    screened: Screened, levels: Levels, arms: Grouped | None, rules: Rules | None, smallest: float, lags: int
) -> Related:
    """Return what the design shows of the scales."""
    study, measurement = screened.study, levels.measurement
    groups, bias = np.zeros(study.rows, int), None
    if arms:
        items = [study.names.index(name) for name in measurement.items]
        counts = arms.means.counts[:, items] / screened.correlations.design_effect
        groups, bias = arms.groups, find_bias(measurement.model, arms.means.means[:, items], counts)
    measured = Measured(
        study=study,
        screened=screened,
        levels=levels,
        scores=row_scores(screened, measurement, levels.top, groups, bias and bias.shifts),
        environments=arms and arms.environments,
        bias=bias,
        rules=rules,
        smallest=smallest,
    )
    related = over_time.relate(measured, lags) if study.roles.time else one_occasion.relate(measured)
    if not (arms and bias):
        return related
    biased = [measurement.items[item] for item in bias.items]
    return replace(
        related,
        biased=biased,
        refine=partial(with_comparison, measured),
        checks=(*related.checks, _check_bias(bias, biased, levels, bool(arms.environments.control))),
        notes=(*arms.environments.notes, *related.notes),
    )


def _check_bias(bias: Bias, biased: list[str], levels: Levels, is_trial: bool) -> Check:
    """Freed items do no harm. A scale is in doubt if so many differ that too few are left to anchor it."""
    largest, doubted = float(bias.sizes.max()), tuple(levels.latents[k] for k in bias.unanchored)
    differ = "are moved by an arm on their own" if is_trial else "differ between the groups on their own"
    if doubted:
        message = (
            f"So many items of {listing(doubted)} {differ} that {'an effect on' if is_trial else 'a difference in'} "
            "the scale cannot be told from a difference in how its items are understood."
        )
        return Check("item_bias", "warn", largest, message, latents=doubted)
    freed = f"{listing(biased)} {differ}, which the scores allow for. " * bool(biased)
    return Check("item_bias", "pass", largest, f"{freed}The {'other ' * bool(biased)}items differ as their scales do.")
