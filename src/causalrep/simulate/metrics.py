"""How close a found graph is to the true one."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from causalrep.graph import Graph
from causalrep.graph.matching import match_latents


def skeleton_f1(found: Graph, true: Graph, latents_only: bool = False) -> float:
    """Return the F1 of the adjacencies after the best naming of latents, or of those between latents only."""

    def links(graph: Graph) -> set[frozenset[str]]:
        pairs = {frozenset((edge.source, edge.target)) for edge in graph}
        return {pair for pair in pairs if pair <= set(graph.latents)} if latents_only else pairs

    ours, theirs = links(found.renamed(match_latents(found, true))), links(true)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs)) if ours or theirs else 1.0


def matched_correlation(found: pd.DataFrame, true: np.ndarray, ranks: bool = False) -> tuple[float, dict[str, int]]:
    """Return the mean |correlation| of the true latents with their matches (mcc), and each match's true number.

    Both are (rows, latents). One without a match counts as zero. With `ranks`, a monotone map of a latent is as good.

    >>> z = np.random.default_rng(0).normal(size=(100, 2))
    >>> mcc, numbers = matched_correlation(pd.DataFrame({"L1": -z[:, 1]}), z)
    >>> round(mcc, 3), numbers
    (0.5, {'L1': 1})
    """
    both = pd.concat([found.reset_index(drop=True), pd.DataFrame(true)], axis=1)
    correlations = np.corrcoef(both.rank() if ranks else both, rowvar=False)
    agreement = np.abs(correlations[: found.shape[1], found.shape[1] :])
    ours, theirs = linear_sum_assignment(agreement, maximize=True)
    return float(agreement[ours, theirs].sum() / true.shape[1]), dict(zip(found.columns[ours], theirs.tolist()))


def wrong_pairs(found: Graph, numbers: dict[str, int], parents: np.ndarray) -> int:
    """Return the structural Hamming distance from `parents` [child, parent]. An unmatched latent's edge is wrong."""
    ours, stray = np.zeros(parents.shape, bool), 0
    for edge in found:
        if edge.source in numbers and edge.target in numbers:
            child, parent = numbers[edge.target], numbers[edge.source]
            ours[child, parent], ours[parent, child] = True, not edge.directed
        else:
            stray += edge.source in found.latents and edge.target in found.latents
    wrong = ours != (parents != 0)
    return int(np.triu(wrong | wrong.T, 1).sum()) + stray
