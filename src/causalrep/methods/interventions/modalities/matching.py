"""Which latents of two modalities are one: those that the same perturbations hit. And with which sign."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import chdtri

from causalrep.measure.mixing.moments import LEVEL

# Jaccard's index of two latents' perturbations. Below a half, they differ in more than they have in common.
SAME_TARGETS = 0.5
# For a correlation's normal approximation.
FEWEST_ROWS = 30


class View(NamedTuple):
    """One modality's rows, on the shared latents."""

    scores: np.ndarray  # (rows, shared)
    groups: np.ndarray  # (rows,) the environment, numbered alike in all modalities; -1 takes no part
    cells: pd.Index | None  # the rows' names


def match_latents(hits: Sequence[np.ndarray]) -> np.ndarray:
    """Return (shared, modalities): each shared latent's number in every modality.

    Args:
        hits: For each modality, (perturbations, latents) which hits which, for the perturbations that all have.

    >>> match_latents([np.eye(3, dtype=bool), np.eye(3, dtype=bool)[:, [2, 0]]]).tolist()
    [[0, 1], [2, 0]]
    """
    first, places = hits[0], np.full((hits[0].shape[1], len(hits)), -1)
    for k, other in enumerate(hits):
        both = first.T.astype(float) @ other
        overlap = both / np.maximum(first.sum(0)[:, None] + other.sum(0) - both, 1)
        overlap[overlap < SAME_TARGETS] = 0
        for i, j in zip(*linear_sum_assignment(overlap, maximize=True)):
            # Latents that are only ever hit together could be matched either way.
            is_unique = (overlap[i] == overlap[i, j]).sum() == (overlap[:, j] == overlap[i, j]).sum() == 1
            places[i, k] = j if overlap[i, j] and is_unique else -1
    return places[(places >= 0).all(1)]


def within_cells(first: View, other: View) -> tuple[np.ndarray, int] | None:
    """Return each latent's correlation between two modalities within environments, and in how many cells.

    It is None unless the rows are the same cells. Barcodes and row numbers recur in unrelated files, so beyond equal
    names and environments it takes a correlation that chance does not give.
    """
    if first.cells is None or other.cells is None or not (first.cells.is_unique and other.cells.is_unique):
        return None
    partner = other.cells.get_indexer(first.cells)
    rows = np.flatnonzero((partner >= 0) & (first.groups >= 0) & (first.groups == other.groups[partner]))
    if len(rows) < FEWEST_ROWS:
        return None
    a, b = (pd.DataFrame(x) for x in (first.scores[rows], other.scores[partner[rows]]))
    a, b = (x - x.groupby(first.groups[rows]).transform("mean") for x in (a, b))
    products = (a * b).to_numpy()
    if (products.sum(0) ** 2 / (products**2).sum(0)).max() < chdtri(1, LEVEL / products.shape[1]):
        return None
    return a.corrwith(b).to_numpy(), len(rows)


def match_signs(first: View, other: View) -> tuple[np.ndarray, np.ndarray]:
    """Return the signs (shared,) that make `other` agree with `first`, and which of them the data decide.

    Shifts of the mean and the same cells tie a latent's sign. A correlation ties two latents' signs to each other. The
    strongest ties that are beyond chance decide. Latents that are tied only to each other could all be mirrored.
    """
    size = first.scores.shape[1]
    sizes = [
        np.bincount(view.groups + 1, minlength=max(first.groups.max(), other.groups.max()) + 2)
        for view in (first, other)
    ]
    common = np.flatnonzero(np.minimum(*sizes)[1:] > 3)
    ties = (_standard_moments(first, common) * _standard_moments(other, common)).sum(0)
    if paired := within_cells(first, other):
        ties[:size, size] += paired[1] * paired[0] * np.abs(paired[0])
    # By chance, a sum of products of standard normals is half the difference of two χ².
    clear = np.abs(np.triu(ties, 1)) > chdtri(len(common) + 1, LEVEL / size**2) / 2
    forest, signs = nx.maximum_spanning_tree(nx.Graph(np.abs(ties) * clear)), np.ones(size + 1)
    for part in nx.connected_components(forest):
        for known, new in nx.bfs_edges(forest, size if size in part else min(part)):
            signs[new] = signs[known] * np.sign(ties[min(known, new), max(known, new)])
    return signs[:size], np.isin(np.arange(size), list(nx.node_connected_component(forest, size)))


def _standard_moments(view: View, environments: np.ndarray) -> np.ndarray:
    """(environments, shared + 1, shared + 1) z-scores of the correlations and, in the last column, of the means."""
    size, parts = view.scores.shape[1], [view.scores[view.groups == k] for k in environments]
    found = np.zeros((len(parts), size + 1, size + 1))
    means, errors = np.array([x.mean(0) for x in parts]), np.array([x.std(0) / np.sqrt(len(x)) for x in parts])
    found[:, :size, size] = (means - np.average(means, 0, errors**-2)) / errors
    found[:, :size, :size] = [np.corrcoef(x.T).reshape(size, size) * np.sqrt(len(x)) for x in parts]
    return found
