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
from causalrep.methods.table.scales.designs.related import Related
from causalrep.methods.table.scales.designs.stages import has_design
from causalrep.methods.table.scales.structure import Levels
from causalrep.methods.table.tables.listings import describe
from causalrep.methods.table.tables.refits import of_scales
from causalrep.result import Check
from causalrep.result.panels import Panel
from causalrep.stats.fit_indices import indices_of


def check_items(screened: Screened, levels: Levels) -> Iterator[Check]:
    graph = Graph(levels.latents, tuple(screened.study.names), tuple(levels.edges()))
    yield check_linearity(screened, graph, levels.joint(screened.study.names), unrelated=False)
    yield from check_indicators(graph, levels.data.rows)
    yield UNSEEN_CAUSES


def with_fit(
    estimate: Estimate[LinearGaussian], screened: Screened, levels: Levels, related: Related
) -> Estimate[LinearGaussian]:
    model = levels.measurement.model
    indices = indices_of(model.data, model.fitted, model.data.rows * model.extraction.discrepancy(), model.df)
    residuals, panels = fit_panels(model.data, model.fitted, estimate.graph, indices)
    loadings = np.zeros((len(estimate.graph.columns), len(levels.latents)))
    loadings[[*map(estimate.graph.columns.index, levels.measurement.items)], : levels.scales] = model.loadings
    return replace(
        estimate,
        checks=(check_fit(indices), *estimate.checks),
        arrays=estimate.arrays | {"residuals": residuals, "loadings": loadings},
        panels=(*estimate.panels, *panels),
        details=estimate.details | {"fit": indices},
        refine=lambda found: related.refine(calibrated_scales(screened, model, found)),
        describe=partial(_described, screened, levels, estimate.graph, related),
    )


def _described(
    screened: Screened, levels: Levels, fitted: Graph, related: Related, graph: Graph
) -> tuple[Graph, list[Panel]]:
    """The tables of the scales. A design's edges do not follow from the correlations, so it describes them itself."""
    if not has_design(screened.study):
        described, tables = describe(screened, partial(of_scales, levels, fitted), graph)
        return described, [*tables]
    above = set(graph.structural_edges())
    scales = Graph(graph.latents, tuple(screened.study.names), tuple(edge for edge in graph if edge not in above))
    scales, tables = describe(screened, partial(of_scales, levels, scales), scales)
    edges, panels = related.describe([edge for edge in graph if edge in above])
    return replace(graph, edges=(*edges, *scales.edges)), [*panels, *tables]
