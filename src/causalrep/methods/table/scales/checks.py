"""How well the scales fit their items."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.graph import Graph
from causalrep.measure.linear_scores import LinearGaussian
from causalrep.measure.screening import Screened
from causalrep.methods.table.calibrated import calibrated_scales
from causalrep.methods.table.checks import check_fit
from causalrep.methods.table.linearity import check_linearity
from causalrep.methods.table.panels import fit_panels
from causalrep.methods.table.rlcd.confounding import UNSEEN_CAUSES
from causalrep.methods.table.rlcd.doubts import check_indicators
from causalrep.methods.table.scales.structure import Levels
from causalrep.methods.table.tables.listings import describe
from causalrep.methods.table.tables.refits import of_scales
from causalrep.result import Check
from causalrep.stats.fit_indices import indices_of


def check_items(screened: Screened, levels: Levels) -> Iterator[Check]:
    graph = Graph(levels.latents, tuple(screened.study.names), tuple(levels.edges()))
    yield check_linearity(screened, graph, levels.joint(screened.study.names), unrelated=False)
    yield from check_indicators(graph, levels.data.rows)
    yield UNSEEN_CAUSES


def with_fit(estimate: Estimate[LinearGaussian], screened: Screened, levels: Levels) -> Estimate[LinearGaussian]:
    model = levels.measurement.model
    indices = indices_of(model.data, model.fitted, model.data.rows * model.extraction.discrepancy(), model.df)
    residuals, panels = fit_panels(model.data, model.fitted, estimate.graph, indices)
    loadings = np.zeros((len(estimate.graph.columns), len(levels.latents)))
    loadings[[*map(estimate.graph.columns.index, levels.measurement.items)], : levels.scales] = model.loadings
    return replace(
        estimate,
        checks=(check_fit(indices), *estimate.checks),
        arrays={"residuals": residuals, "loadings": loadings},
        panels=panels,
        details=estimate.details | {"fit": indices},
        refine=partial(calibrated_scales, screened, model),
        describe=partial(describe, screened, partial(of_scales, levels, estimate.graph)),
    )
