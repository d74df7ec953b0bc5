"""An estimate's fit and standard errors, calibrated where its data are not whole and normal."""

from __future__ import annotations

from dataclasses import replace

from causalrep.core.estimate import Estimate
from causalrep.measure.linear_scores import LinearGaussian
from causalrep.measure.scales.factor_model import FactorModel
from causalrep.measure.screening import Screened
from causalrep.methods.table.checks import check_fit
from causalrep.methods.table.latent_graph.naming import Named
from causalrep.methods.table.latent_graph.scoring import Scored
from causalrep.methods.table.panels import index_panel
from causalrep.stats.calibration import Calibration, calibrate, factor_directions, needs_calibration, path_directions
from causalrep.stats.path_model import PathFit


def calibrate_path(screened: Screened, fit: PathFit) -> Calibration:
    return calibrate(screened, fit.data, fit.joint[: fit.columns, : fit.columns], path_directions(fit), fit.df)


def calibrated_graph(
    screened: Screened, scored: Scored, named: Named, estimate: Estimate[LinearGaussian]
) -> Estimate[LinearGaussian]:
    """Return the estimate of a path model with calibrated fit and standard errors."""
    if not needs_calibration(screened):
        return estimate
    structure, fit, _ = scored
    indices, covariance = calibrate_path(screened, fit)
    name = dict(enumerate(fit.data.names))
    name |= {slot: label for node, slots in structure.slots.items() for slot, label in zip(slots, named.names[node])}
    ends = [(name[source], name[target]) for source, target in zip(fit.model.sources, fit.model.targets)]
    errors = dict(zip(ends, fit.standardised(covariance)[1].tolist()))
    edges = tuple(
        edge if edge.standard_error is None else replace(edge, standard_error=errors[edge.source, edge.target])
        for edge in estimate.graph
    )
    return _with_indices(replace(estimate, graph=replace(estimate.graph, edges=edges)), indices)


def calibrated_scales(
    screened: Screened, model: FactorModel, estimate: Estimate[LinearGaussian]
) -> Estimate[LinearGaussian]:
    """Return the estimate of a factor model with calibrated fit."""
    if not needs_calibration(screened):
        return estimate
    directions = factor_directions(model.extraction.loadings, model.free)
    return _with_indices(estimate, calibrate(screened, model.data, model.fitted, directions, model.df).indices)


def _with_indices(estimate: Estimate[LinearGaussian], indices: dict[str, float]) -> Estimate[LinearGaussian]:
    check, panel = check_fit(indices), index_panel(indices, is_calibrated=True)
    return replace(
        estimate,
        checks=tuple(check if old.name == check.name else old for old in estimate.checks),
        panels=tuple(panel if old.title == panel.title else old for old in estimate.panels),
        details=estimate.details | {"fit": indices},
    )
