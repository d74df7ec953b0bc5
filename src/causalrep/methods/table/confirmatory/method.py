"""`confirmatory` from end to end: fit the stated model, and then say what speaks against it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.errors import InputError, listing
from causalrep.graph import Edge, Graph
from causalrep.graph.specification import Specification
from causalrep.measure.linear_scores import LinearGaussian
from causalrep.measure.screening import Screened
from causalrep.methods.table.calibrated import calibrate_path
from causalrep.methods.table.checks import check_fit, check_sample_size
from causalrep.methods.table.confirmatory import directions, modification
from causalrep.methods.table.confirmatory.comparison import compare
from causalrep.methods.table.confirmatory.estimates import Estimates
from causalrep.methods.table.confirmatory.fitting import Fitted, lay_out
from causalrep.methods.table.confirmatory.identification import refuse_unidentified
from causalrep.methods.table.confirmatory.inputs import column_units, screened_for
from causalrep.methods.table.linear_estimate import treatment
from causalrep.methods.table.linearity import check_linearity
from causalrep.methods.table.panels import fit_panels
from causalrep.methods.table.tables.listings import describe
from causalrep.methods.table.tables.refits import of_fit
from causalrep.progress import report
from causalrep.result import Identifiability
from causalrep.result.panels import Listing, Panel
from causalrep.stats.calibration import needs_calibration
from causalrep.stats.fit_indices import fit_indices
from causalrep.study import Study

Search = Callable[[Study], Estimate[Any]]
UP_TO = "Given your model, its parameters are identified. Its latents and arrows are assumed, and were not sought."
# With fewer members, links among them would fit as well as their common cause.
TESTABLE_MEMBERS = 4


def fit(study: Study, model: Specification, smallest: float, search: Search) -> Estimate[LinearGaussian]:
    """Return the estimate. Its errors, tests and comparison with what `search` finds are left to its `refine`."""
    report("Correlating the columns")
    screened, parameters = screened_for(model, study)
    data, columns = screened.correlations, tuple(screened.study.names)
    layout, guess = lay_out(parameters, model.latents, data, column_units(screened))
    refuse_unidentified(layout, data)
    report("Fitting the model")
    fitted = Fitted.of(layout, data, guess)
    graph = Graph(model.latents, columns, tuple(_edges(Estimates(fitted), smallest)))
    order = [layout.place[name] for name in (*columns, *model.latents)]
    joint = fitted.correlations(order)
    linked = {name for p in layout.parameters if p.left != p.right for name in (p.left, p.right)}
    return Estimate(
        graph=graph,
        model=LinearGaussian.of(screened.study, screened.pairs, joint),
        identifiability=Identifiability("partial", UP_TO, list(_untested_hierarchy(graph))),
        unplaced={name: "unrelated to all others in your model" for name in columns if name not in linked},
        notes=(treatment(screened), *screened.notes, *model.stated.notes),
        describe=partial(
            describe, screened, partial(of_fit, fitted.fit, graph, order, np.ones(len(order))), keep_errors=True
        ),
        refine=partial(_tested, fitted, screened, smallest, partial(search, study.select(columns))),
    )


def _edges(estimates: Estimates, smallest: float) -> Iterator[Edge]:
    """Correlated residuals of items are left to the tables, and so are slight covariances that a default added."""
    layout = estimates.fitted.layout
    latents = layout.names[estimates.fitted.fit.columns :]
    items = {p.right for p in layout.parameters if p.operator == "=~"} - set(latents)
    arrows = {frozenset(p.arrow) for p in layout.parameters if p.arrow}
    for p, weight, error in zip(layout.parameters, estimates.fitted.standardised.tolist(), estimates.errors.tolist()):
        if p.arrow:
            why = "model" if p.operator == "~" else "hierarchy" if p.right in latents else None
            yield Edge(*p.arrow, weight=weight, standard_error=error, oriented_by=why)
        elif len(p.key) == 2 and items.isdisjoint(p.key) and p.key not in arrows and (p.line or abs(weight) > smallest):
            yield Edge(p.left, p.right, directed=False, kind="covariance", weight=weight, standard_error=error)


def _untested_hierarchy(graph: Graph) -> Iterator[str]:
    for latent in graph.latents:
        members = [edge.target for edge in graph.facets(latent)]
        if 1 < len(members) < TESTABLE_MEMBERS and not graph.indicators(latent):
            yield f"Links among {listing(members)} would fit as well as the common cause {latent}: add a facet."


def _tested(
    fitted: Fitted,
    screened: Screened,
    smallest: float,
    search: Callable[[], Estimate[Any]],
    estimate: Estimate[LinearGaussian],
) -> Estimate[LinearGaussian]:
    report("Testing the model")
    fit, is_calibrated = fitted.fit, needs_calibration(screened)
    indices, covariance = calibrate_path(screened, fit) if is_calibrated else (fit_indices(fit), None)
    estimates, df = Estimates(fitted, covariance), indices["df"]
    added = modification.additions(fitted, smallest, screened if is_calibrated else None)
    scaling = max(indices["chi_square"], df) / max(fit.deviance, df) if df else 1.0
    reversals = directions.reversals(fitted, scaling, max(indices["chi_square"] / df, 1) if df else 1.0)
    assumed = {own.arrow for own in reversals if own.verdict != directions.WORSE}
    edges = (
        replace(edge, oriented_by="model alone") if edge.directed and (edge.source, edge.target) in assumed else edge
        for edge in _edges(estimates, smallest)
    )
    graph = replace(estimate.graph, edges=tuple(edges))
    residuals, (heatmap, index_table) = fit_panels(fit.data, fit.joint[: fit.columns, : fit.columns], graph, indices)
    compared, summary = _compared(graph, indices, search)
    tables = [
        directions.direction_table(reversals),
        *modification.modification_tables(added, modification.needless(fitted, estimates.errors, smallest), smallest),
        *compared,
        estimates.table(),
    ]
    panels: list[Panel] = [replace(index_table, caption=_fit_caption(fit.deviance, is_calibrated)), *tables, heatmap]
    return replace(
        estimate,
        graph=graph,
        checks=(
            check_fit(indices),
            estimates.check(),
            *([modification.check_additions(added, smallest)] if df else []),
            *directions.check_directions(reversals),
            check_linearity(screened, graph, estimate.model.joint, unrelated=False),
            check_sample_size(fit.data.rows, max(fit.model.free_parameters(), 1)),
        ),
        notes=(*estimate.notes, summary),
        panels=tuple(panels),
        arrays={"residuals": residuals},
        details={"fit": indices, "likelihood_ratio": fit.deviance},
    )


def _fit_caption(deviance: float, is_calibrated: bool) -> str:
    if not is_calibrated:
        return "Of your model, by maximum likelihood."
    return (
        f"Of your model. χ² is adjusted in mean and variance, from a likelihood ratio of {deviance:,.3f}, and RMSEA, "
        "CFI and TLI are the robust ones."
    )


def _compared(
    graph: Graph, indices: dict[str, float], search: Callable[[], Estimate[Any]]
) -> tuple[list[Listing], str]:
    try:
        found = search()
    except InputError as error:
        return [], f"No model could be discovered to compare with yours. {error}"
    return compare(graph, indices, found.refine(found) if found.refine else found)
