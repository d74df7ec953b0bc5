"""Report panels for a linear model of one table."""

from __future__ import annotations

import numpy as np

from causalrep.graph import Graph
from causalrep.result.panels import Heatmap, Listing, Panel
from causalrep.stats.correlations import Correlations

INDEX_NAMES = {
    "chi_square": "χ²",
    "df": "df",
    "p_value": "p",
    "rmsea": "RMSEA",
    "cfi": "CFI",
    "tli": "TLI",
    "srmr": "SRMR",
}


def fit_panels(
    data: Correlations, fitted: np.ndarray, graph: Graph, indices: dict[str, float]
) -> tuple[np.ndarray, tuple[Panel, ...]]:
    """The residual correlations, with the columns grouped by latent, and the panels that show them and the fit."""
    grouped = [*(edge.target for latent in graph.latents for edge in graph.indicators(latent)), *graph.columns]
    names = [name for name in dict.fromkeys(grouped) if name in data.names]
    order = [data.names.index(name) for name in names]
    residuals = data.residuals(fitted)[np.ix_(order, order)]
    caption = "Observed less fitted correlations. A strong patch marks columns that share something the graph lacks."
    return residuals.astype(np.float32), (
        Heatmap(title="Residuals", caption=caption, rows=names, columns=names, array="residuals", at_least=0.3),
        index_panel(indices),
    )


def index_panel(indices: dict[str, float], is_calibrated: bool = False) -> Listing:
    caption = "On the rows that the graph was found in, which flatters it."
    if is_calibrated:
        caption += " χ² is adjusted in mean and variance, and RMSEA, CFI and TLI are the robust ones."
    return Listing(
        title="Fit",
        name="fit",
        caption=caption,
        header=list(INDEX_NAMES.values()),
        rows=[[indices[name] for name in INDEX_NAMES]],
    )
