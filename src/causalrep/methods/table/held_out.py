"""The fit of a linear graph on rows that took no part in finding it."""

from __future__ import annotations

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.measure.screening import screen
from causalrep.methods.declaration import Options
from causalrep.methods.table.checks import check_held_out_fit
from causalrep.result import Check
from causalrep.stats.path_model import PathModel, maximise
from causalrep.study import Study


def path_model(estimate: Estimate) -> PathModel:
    """The graph's edges over its columns, then its latents."""
    graph = estimate.graph
    place = {name: k for k, name in enumerate((*graph.columns, *graph.latents))}
    ends = np.array([(place[edge.source], place[edge.target]) for edge in graph], int).reshape(-1, 2)
    rotating = {latent for block in estimate.blocks.values() for latent in block}
    blocks = [*estimate.blocks.values(), *([latent] for latent in graph.latents if latent not in rotating)]
    return PathModel(
        len(place), ends[:, 0], ends[:, 1], tuple(tuple(place[name] for name in block) for block in blocks)
    )


def validate(estimate: Estimate, study: Study, options: Options) -> Check | None:
    """A confirmatory fit: the same graph, its weights estimated afresh."""
    data = screen(study.select(estimate.graph.columns)).correlations
    if len(data.names) < len(estimate.graph.columns):
        return None
    return check_held_out_fit(
        maximise(path_model(estimate), data.select(estimate.graph.columns), estimate.arrays["joint"])
    )
