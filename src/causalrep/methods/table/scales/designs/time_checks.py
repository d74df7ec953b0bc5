"""What the data can show of the assumptions behind effects over time."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from causalrep.errors import listing
from causalrep.graph import Edge
from causalrep.methods.table.scales.designs.repeated import Repeated
from causalrep.relate.within_people import MOST_PERSISTENT
from causalrep.result import Check

LEVEL = 0.01
# In standard deviations: Cohen's small difference.
SMALL_DIFFERENCE = 0.2
FEWEST_LEAVERS = 10


def check_sampling_rate(edges: list[Edge], latents: tuple[str, ...]) -> Check:
    """What changes together within one step has an effect faster than the step, or a common cause."""
    fast = [edge for edge in edges if not edge.lag and edge.oriented_by not in ("declared cause", "randomisation")]
    if not fast:
        return Check("sampling_rate", "pass", 0.0, "Given the occasions before, the scales change independently.")
    ends = {end for edge in fast for end in (edge.source, edge.target)}
    message = (
        f"These change together within one occasion: {listing(fast)}. An effect is faster than the sampling, or they "
        "have a common cause, so their lagged effects may be indirect. Ask more often to tell."
    )
    largest = max(abs(edge.strength or 0) for edge in fast)
    return Check("sampling_rate", "warn", largest, message, latents=tuple(name for name in latents if name in ends))


def check_stationarity(persistence: float) -> Check:
    if persistence < MOST_PERSISTENT:
        message = f"People return to their own level: at most {persistence:.0%} of a departure is left after a step."
        return Check("stationarity", "pass", persistence, message)
    message = (
        "People do not return to a level of their own, so change cannot be told from the stable part and the lagged "
        "effects are unreliable. They may each have a trend of their own. Add occasions, or space them further apart."
    )
    return Check("stationarity", "fail", persistence, message)


def check_attrition(repeated: Repeated) -> Check:
    """Compare, wave by wave, those who never return with those who do: in their last answers, and in their group."""
    occasions, latents, found = repeated.occasions, repeated.measured.levels.latents, repeated.measured.environments
    last, wave = occasions.starts + occasions.counts - 1, occasions.wave
    leaves = np.isin(np.arange(len(wave)), last)
    surprise = leaves - (np.bincount(wave, leaves) / np.maximum(np.bincount(wave), 1))[wave]
    leavers = int((surprise > 0).sum())
    if leavers < FEWEST_LEAVERS:
        return Check("attrition", "pass", 0.0, f"Too few people leave early ({leavers}) to bias the answer.")
    scores, names = repeated.scores, [*latents]
    values = scores.values[:, : len(latents)]
    if found:
        members = found.groups[occasions.rows, None] == np.arange(len(found.names))
        values, names = np.hstack([values, members / np.maximum(members.std(0), 1e-9)]), [*names, *found.names]
    values = replace(scores, names=tuple(names), values=values).centred(wave).values
    by_person = np.add.reduceat(np.nan_to_num(values) * surprise[:, None], occasions.starts)
    difference = by_person.sum(0) / (surprise @ surprise)
    z = by_person.sum(0) / np.sqrt(np.maximum((by_person**2).sum(0), 1e-12))
    selective = np.flatnonzero((np.abs(z) > -ndtri(LEVEL / 2 / len(names))) & (np.abs(difference) > SMALL_DIFFERENCE))
    largest = float(np.abs(difference).max())
    if not len(selective):
        return Check("attrition", "pass", largest, f"The {leavers:,} people who leave early were like the others.")
    gaps = listing(f"{names[k]} ({difference[k]:+.2f})" for k in selective)
    message = (
        f"Just before they left, the {leavers:,} people who left early differed from the others, in standard "
        f"deviations, in {gaps}. Effects on and of these describe those who stayed, and may be biased."
    )
    return Check("attrition", "warn", largest, message, latents=tuple(names[k] for k in selective if k < len(latents)))
