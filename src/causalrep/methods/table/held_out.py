"""The fit of a linear graph on rows that took no part in finding it."""

from __future__ import annotations

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.measure.groups import within_groups
from causalrep.measure.linear_scores import LinearGaussian
from causalrep.measure.screening import screen
from causalrep.methods.table.calibrated import calibrate_path
from causalrep.methods.table.checks import check_held_out_fit
from causalrep.result import Check
from causalrep.stats.calibration import calibrate, factor_directions, needs_calibration
from causalrep.stats.factors import extract
from causalrep.stats.fit_indices import fit_indices, indices_of
from causalrep.stats.path_model import PathModel, maximise
from causalrep.study import Study


def path_model(estimate: Estimate[LinearGaussian]) -> PathModel:
    """The graph's edges over its columns, then its latents."""
    graph = estimate.graph
    place = {name: k for k, name in enumerate((*graph.columns, *graph.latents))}
    ends = np.array([(place[edge.source], place[edge.target]) for edge in graph], int).reshape(-1, 2)
    rotating = {latent for block in estimate.blocks.values() for latent in block}
    blocks = [*estimate.blocks.values(), *([latent] for latent in graph.latents if latent not in rotating)]
    return PathModel(
        len(place), ends[:, 0], ends[:, 1], tuple(tuple(place[name] for name in block) for block in blocks)
    )


def confirmatory_fit(estimate: Estimate[LinearGaussian], study: Study) -> Check | None:
    """The same graph, its weights estimated afresh."""
    screened = screen(study.select(estimate.graph.columns))
    data = screened.correlations
    if len(data.names) < len(estimate.graph.columns):
        return None
    fit = maximise(path_model(estimate), data.select(estimate.graph.columns), estimate.model.joint)
    return check_held_out_fit(
        calibrate_path(screened, fit).indices if needs_calibration(screened) else fit_indices(fit)
    )


def same_scales(estimate: Estimate[LinearGaussian], study: Study) -> Check | None:
    """As many factors for the same items, with the same correlated residuals, estimated afresh."""
    items, factors = estimate.details["items"], estimate.details["factors"]
    screened = screen(study.select(items), few_rows=True)
    if study.roles.env:
        screened = within_groups(screened, study.design[study.roles.env].factorize(use_na_sentinel=False)[0])[0]
    data = screened.correlations
    if len(data.names) < len(items):
        return None
    free = [(data.names.index(a), data.names.index(b)) for a, b in estimate.details["correlated_residuals"]]
    found = extract(data.covariance, factors, data.noise + 0.6, data.noise, free)
    df = ((len(items) - factors) ** 2 - len(items) - factors) // 2 - len(free) - data.unseen_pairs
    fitted = found.loadings @ found.loadings.T + data.covariance - found.completed
    np.fill_diagonal(fitted, 1)
    if needs_calibration(screened):
        directions = factor_directions(found.loadings, free)
        return check_held_out_fit(calibrate(screened, data, fitted, directions, df).indices)
    return check_held_out_fit(indices_of(data, fitted, data.rows * found.discrepancy(), df))
