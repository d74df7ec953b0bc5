"""`rlcd` from end to end: correlations, a structure, its equivalence class, and the verdict."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from causalrep.core.estimate import Estimate
from causalrep.graph.rules import Rules
from causalrep.measure.linear_scores import LinearGaussian
from causalrep.measure.scales.items import Measurement, measure_scales
from causalrep.measure.screening import Screened
from causalrep.methods.table.calibrated import calibrate_path
from causalrep.methods.table.latent_graph.constraints import Constraints
from causalrep.methods.table.latent_graph.informed import check_obeying, obeying
from causalrep.methods.table.latent_graph.naming import equivalence_class
from causalrep.methods.table.latent_graph.routes import best_graph, exact_graph
from causalrep.methods.table.latent_graph.scoring import Scored, Scorer
from causalrep.methods.table.latent_graph.simple_structure import (
    simple_structure,
    with_weak_factors,
    without_cross_loadings,
)
from causalrep.methods.table.linear_estimate import linear_estimate, name_structure
from causalrep.methods.table.non_gaussian import is_coarse, pointer
from causalrep.methods.table.residuals import Residuals
from causalrep.methods.table.rlcd import doubts
from causalrep.methods.table.rlcd.conditions import identifiability
from causalrep.progress import report
from causalrep.stats.fit_indices import POOR_DISPERSION, fits_exactly, is_exact
from causalrep.study import Study

# With more items than this to a scale, edges among them cannot be cheaper than the latent.
LONG_SCALE = 6
ROUTE = "Route: exact. Rank tests and a likelihood search over graphs of latents and columns."


def find_structure(
    screened: Screened, latents: int | None, only_exact: bool, whole: Residuals | None = None
) -> tuple[Scored | None, Measurement | None]:
    """Return the graph that fits exactly, if there is one with so many `latents`, and any scales that were tried."""
    data = screened.correlations.in_full()
    scorer = Scorer(whole.taken_from(data) if whole else data)
    report("Extracting factors")
    if screened.has_few_rows:
        return None, None
    if only_exact:
        found, scales = best_graph(simple_structure(scorer), scorer), None
    elif (scales := measure_scales(screened)) is None:
        found = best_graph(None, scorer)
    elif is_coarse(screened) and _misfit_is_everywhere(scales):
        return None, None if latents else scales
    else:
        factors = simple_structure(scorer) if scales.others else None
        factors = factors or with_weak_factors(without_cross_loadings(scales.model, scorer), scorer)
        # Normal theory has little power with skewed answers, and would pass any long questionnaire of few rows.
        is_long = is_coarse(screened) and len(data.names) > LONG_SCALE * factors.structure.latents
        may_fit = not is_long or (fits_exactly(factors.fit) and is_exact(calibrate_path(screened, factors.fit).indices))
        if (exact := exact_graph(factors, scorer, is_coarse(screened), may_fit)) is None:
            return None, None if latents else scales
        found = exact
    return found if only_exact or latents in (None, found.structure.latents) else None, None


def _misfit_is_everywhere(scales: Measurement) -> bool:
    """Long scales that misfit although every item may load on each: no search would find them a sparse graph."""
    items, count = scales.model.loadings.shape
    return items > LONG_SCALE * count and scales.model.dispersion > POOR_DISPERSION


def fit(
    study: Study, screened: Screened, free: Scored, latents: int | None, rules: Rules | None
) -> Estimate[LinearGaussian]:
    """Return the estimate of the graph found, or of the best one that obeys the knowledge."""
    estimate = _estimate(free, screened, study, None)
    if rules is None:
        return estimate
    constraints = Constraints(rules)
    found = obeying(free, constraints)
    informed = _estimate(found, screened, study, constraints)
    if latents not in (None, count := len(informed.graph.latents)):
        note = f"--latents asked for {latents}, but the best graph that obeys the knowledge has {count}."
        informed = replace(informed, notes=(*informed.notes, note))
    return informed.with_check(check_obeying(free, estimate.graph, found, informed.graph, constraints))


def _estimate(found: Scored, screened: Screened, study: Study, known: Constraints | None) -> Estimate[LinearGaussian]:
    scored = found.polished()
    pattern = equivalence_class(scored.structure, known.known_arrows(scored.structure) if known else ())
    named = name_structure(scored, pattern, study, screened, known)
    claim = identifiability(scored.structure, named)
    if not all(edge.directed for edge in named.graph):
        advice = pointer(screened, "gin" if named.graph.latents else "lingam")
        claim = replace(claim, to_improve=[*claim.to_improve, *advice])
    details, unplaced = {"route": "exact"}, "unrelated to all other columns"
    estimate = linear_estimate(screened, scored, named, claim, [], [ROUTE], details, unplaced)
    return replace(estimate, diagnostics=partial(doubts.checks, estimate, scored, named, screened.study))
