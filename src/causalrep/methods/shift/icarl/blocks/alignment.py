"""One set of coordinates for the causes, at every value of the effects.

Where an effect alters how the causes show, no data say which row at one value is which at another. The least change
settles it: rows are matched as under the optimal transport of Gaussians.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.linalg import polar
from sklearn.cluster import KMeans

from causalrep.pictures.images import Pictures

CUTS, MOST_CELLS = 3, 12  # of a continuous effect; of all effects together
ROWS_FOR_A_COORDINATE = 10
ROUNDS, BATCH = 10, 512
# A direction with less than this share of the largest one's variance in a cell is not there.
FLAT = 1e-5

# From row numbers to the values (rows, values) in which a change is measured.
Anchors = Callable[[np.ndarray], np.ndarray]


def pixels_of(pictures: Pictures) -> Anchors:
    """Each picture beside its grey copy, with equal weight: in colour alone, a red and a green shape share nothing."""

    def pixels(rows: np.ndarray) -> np.ndarray:
        own = pictures[rows].astype(np.float32)
        grey = own.mean(3, keepdims=True) * np.float32(own.shape[3] ** 0.5)  # as long as in all channels
        return np.concatenate([own, grey], axis=3).reshape(len(rows), -1)

    return pixels


def cells_of(effects: np.ndarray, levels: np.ndarray, coordinates: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Groups (rows,) with like effects, -1 if too small; and the effects, each discrete one at its level."""
    fewest = ROWS_FOR_A_COORDINATE * coordinates
    count = max(1, min(int(np.where(levels, levels, CUTS).prod()), MOST_CELLS, len(effects) // fewest))
    cells, rounded = KMeans(count, n_init=3, random_state=seed % 2**32).fit_predict(effects), effects.copy()
    for j in np.flatnonzero(levels):
        model = KMeans(levels[j], n_init=3, random_state=seed % 2**32).fit(effects[:, [j]])
        rounded[:, j] = model.cluster_centers_[model.labels_, 0]
    sizes = np.bincount(cells)
    return np.where(sizes[cells] >= min(fewest // 2, sizes.max()), cells, -1), rounded


def aligned(
    z: np.ndarray, rows: np.ndarray, cells: np.ndarray, weights: np.ndarray, anchors: Anchors, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """At most `most` white latents for the `rows`, whose coordinates are `z`; and how far each moves the anchors.

    Each cell is whitened, and turned so that a latent moves the anchors as alike as can be in all cells.
    """
    members = [np.flatnonzero(cells == cell) for cell in np.unique(cells)]
    whites = [_whitened(z[own], weights[own]) for own in members]
    loadings = [_loadings(white, rows[own], weights[own], anchors) for white, own in zip(whites, members)]
    shares = np.array([len(own) for own in members]) / len(z)
    count = min(most, *(white.shape[1] for white in whites))
    common = np.linalg.svd(np.hstack(loadings), full_matrices=False)[0][:, :count]
    turns = [polar(own.T @ common)[0] for own in loadings]
    common = np.tensordot(shares, [own @ turn for own, turn in zip(loadings, turns)], 1)
    # Generalised Procrustes. A cell is matched to the others alone, since its own part would hold it where it started.
    for k in list(range(len(members))) * ROUNDS * (len(members) > 1):
        others = common - shares[k] * loadings[k] @ turns[k]
        turns[k] = polar(loadings[k].T @ others)[0]
        common = others + shares[k] * loadings[k] @ turns[k]
    _, sizes, principal = np.linalg.svd(common, full_matrices=False)
    latents = np.empty((len(z), count))
    for own, white, turn in zip(members, whites, turns):
        latents[own] = white @ turn @ principal.T
    return latents, np.maximum(sizes / sizes[0], FLAT)


def _whitened(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    z = z - np.average(z, axis=0, weights=weights)
    variances, axes = np.linalg.eigh((z.T * weights) @ z / weights.sum())
    kept = variances > FLAT * variances[-1]
    return z @ (axes[:, kept] / np.sqrt(variances[kept]))


def _loadings(white: np.ndarray, rows: np.ndarray, weights: np.ndarray, anchors: Anchors) -> np.ndarray:
    weighted, starts = white * weights[:, None] / weights.sum(), range(0, len(rows), BATCH)
    return np.asarray(sum(anchors(rows[at : at + BATCH]).T @ weighted[at : at + BATCH] for at in starts))
