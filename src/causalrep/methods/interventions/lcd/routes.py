"""The most that the data support: a causal model of the kind asked for, a weaker one, or only directions of change."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from causalrep.measure.mixing.moments import LEVEL, Moments
from causalrep.methods.interventions.lcd.changes import ShiftModel, independent_changes, shift_directions, shift_model
from causalrep.methods.interventions.lcd.edges import search_edges
from causalrep.methods.interventions.lcd.judging import Costs, dispersion, goodness, is_gross, undiluted_goodness
from causalrep.methods.interventions.lcd.likelihood import Fit, without_leftover
from causalrep.methods.interventions.lcd.search import diagonalise, on_trial, reread, search
from causalrep.stats import Test

if TYPE_CHECKING:
    from causalrep.methods.interventions import Route

# With this share of all change along the shifts, the covariances have little to add.
MOSTLY_SHIFTS = 0.8
# If the shifts alone fit this well, there is no sign of a graph to search for.
NO_SIGN = 0.05
# A causal model that misfits is kept if its Tucker-Lewis index, against the better model without a graph, reaches the
# conventional mark of an acceptable fit.
ACCEPTABLE_TLI = 0.9
# Hardness is rejected only if the deviance it costs is also this many times its degrees of freedom.
HARDNESS_SLACK = 2.0
# A target's partial correlation with its former parents that still counts as cut: a small one (Cohen 1988).
SLIGHT_DEPENDENCE = 0.1


class Found(NamedTuple):
    route: Route
    encoder: np.ndarray  # (latents, m)
    hits: np.ndarray  # (environments, latents)
    fit: Fit | None = None  # on the causal routes
    goodness: Test | None = None  # None where shifts leave no sign of a graph
    hardness: Test | None = None  # of hard against soft
    tested: str = "The best linear causal model"  # what `goodness` is of


def find_model(moments: Moments, hard: bool, seed: int, route: Route | None = None) -> Found:
    """By this `route`, if one is given."""
    active, shifts = np.logical_or(*moments.changed()), shift_model(moments)
    only_shifts = shifts.share > MOSTLY_SHIFTS and shifts.goodness.p_value > NO_SIGN
    if route == "shifts" or not active.any() or (route is None and not hard and only_shifts):
        test = shifts.undiluted if route else None
        return Found("shifts", *shift_directions(moments), goodness=test, tested="A model of shifts")
    if route == "diagonal":
        encoder, hits, test = independent_changes(moments)
        return Found("diagonal", encoder, hits, goodness=test, tested="A model of uncorrelated latents")
    fit, hardness = search(moments, active, route == "hard" if route else hard, seed), None
    if route is None and hard:
        fit, hardness = _test_hardness(fit, active, seed)
    tried = on_trial(fit)
    test = undiluted_goodness(tried)
    if route is None and (instead := _instead(fit, goodness(tried), shifts, active)):
        return Found(*find_model(moments, hard, seed, instead)[:3], goodness=test)
    return Found("hard" if fit.design.hard else "soft", fit.encoder, fit.design.hits, fit, test, hardness)


def _test_hardness(hard: Fit, active: np.ndarray, seed: int) -> tuple[Fit, Test]:
    """The fit to go on with, and the test. With one intervention a latent, both kinds fit equally well."""
    moments, soft = hard.moments, reread(hard, hard=False)
    # Counts are reduced to scores only nearly without bias, so the test is of close fit, in the typical latent.
    slight = SLIGHT_DEPENDENCE**2 * np.median((moments.rows @ hard.design.hits)[hard.design.targeted].tolist() or [0])
    misfit = goodness(cut := without_leftover(reread(hard, hard=True)))
    if is_gross(misfit) and misfit.statistic - misfit.df > slight:  # targets found under a false assumption may be too
        searched = search(moments, active, False, seed)
        costs = Costs(moments, min(dispersion(soft), dispersion(searched)))
        soft = min(soft, reread(searched, hard=False), key=costs.score)
        cut = without_leftover(reread(soft, hard=True))
    free = soft if cut.moments is moments else reread(cut, hard=False)
    excess = max(cut.deviance - free.deviance - slight, 0) / dispersion(free)
    test = Test.chi_square(excess, cut.design.df() - free.design.df())
    if not is_soft(test):
        return hard, test
    return search_edges(soft, Costs(moments, dispersion(soft))), test


def is_soft(hardness: Test) -> bool:
    return hardness.p_value < LEVEL and hardness.statistic > HARDNESS_SLACK * hardness.df


def _instead(fit: Fit, test: Test, shifts: ShiftModel, active: np.ndarray) -> Route | None:
    """The route to fall back on, if the causal model is no good or adds nothing."""
    moments = fit.moments
    if not is_gross(test):
        # Enough targets explain any shifts in any basis, so only the covariances can speak for a graph.
        gain = (shifts.goodness.statistic - shifts.goodness.df) - (test.statistic - test.df)
        is_idle = shifts.share > MOSTLY_SHIFTS and gain < 2 * np.sqrt(2 * shifts.goodness.df)
        return "shifts" if is_idle and not fit.design.hard else None
    independent = goodness(diagonalise(moments, active))
    baseline = min(other.statistic / max(other.df, 1) for other in (independent, shifts.goodness))
    is_acceptable = baseline - test.statistic / test.df > ACCEPTABLE_TLI * (baseline - 1) > 0
    # With enough targets anything comes close, so the typical environment must have the single one of the theory.
    if is_acceptable and np.median(fit.design.hits[active].sum(1)) <= 1:
        return None
    # Directions of shifts are evidence where environments repeat them, or where little else changes.
    repeat = len(shift_directions(moments)[0]) < min(moments.changed()[0].sum(), moments.size)
    of_means, of_covariances = (change[active].sum() for change in moments.changes)
    mostly_means = of_means > MOSTLY_SHIFTS * (of_means + of_covariances)
    return "shifts" if mostly_means or (repeat and shifts.share > MOSTLY_SHIFTS) else "diagonal"
