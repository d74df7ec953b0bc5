"""Correlations of columns that were never seen together, from a factor model of those that were.

Booklets, planned gaps and skip logic leave such pairs. A pair's correlation is identified if the columns seen with
both of them measure all the factors of one of the two.
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize

# Loadings whose squares add up to less than this are no factor: too weak to extract, or to bridge two booklets.
WEAKEST_FACTOR = 0.15
# A factor of pure sampling error lowers χ² by about 2 for each column, by Wigner's law. One must do better.
GAIN_PER_COLUMN = 3.0
# A correlation that could be off by more than this, either way, is unknown.
MOST_OPEN = 0.2
# Factors that leave a root mean square residual above this do not describe the data. It is the customary limit.
POOR_FIT = 0.1


def completed(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The correlations with those of weight 0 filled in, or NaN where the others do not identify them.

    `weights` are the inverse sampling variances.

    >>> weights = np.full((5, 5), 1000.0)
    >>> weights[0, 1] = weights[1, 0] = 0
    >>> round(float(completed(np.where(weights, 0.5, 0.0), weights)[0, 1]), 2)
    0.5
    """
    known = (weights > 0) | np.eye(len(matrix), dtype=bool)
    filled = np.where(known, matrix, np.nan)
    loadings = _loadings(matrix, weights * (1 - np.eye(len(matrix))))
    # What one overlap identifies can serve as the overlap of the next pair, as in a chain of booklets.
    while loadings is not None and _fill_through_overlaps(filled, loadings):
        pass
    return filled


def _loadings(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """Weighted least squares, a factor at a time. None if as many as the pairs can test do not fit."""
    p, pairs = len(matrix), np.count_nonzero(weights) // 2
    loadings, misfit = np.empty((p, 0)), (weights * matrix**2).sum() / 2
    least_gain = max(GAIN_PER_COLUMN * p, WEAKEST_FACTOR**2 * weights.max())
    while p * (k := loadings.shape[1] + 1) - k * (k - 1) // 2 < pairs and k < p / 2:
        values, vectors = np.linalg.eigh(weights / weights.max() * (matrix - loadings @ loadings.T))
        more, left = _fitted(matrix, weights, np.column_stack([loadings, vectors[:, -1] * np.sqrt(abs(values[-1]))]))
        if misfit - left < least_gain:
            return loadings
        loadings, misfit = more, left
    return loadings if loadings.size and misfit - pairs < POOR_FIT**2 * weights.sum() / 2 else None


def _fitted(matrix: np.ndarray, weights: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, float]:
    """The loadings and their χ². A standard normal prior keeps those that no pair determines at zero."""
    unit = weights.max()

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        loadings = flat.reshape(start.shape)
        residuals = loadings @ loadings.T - matrix
        pull = weights * residuals
        return ((pull * residuals).sum() / 2 + flat @ flat) / unit, 2 * (pull @ loadings + loadings).ravel() / unit

    found = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-10, "maxiter": 500})
    return found.x.reshape(start.shape), found.fun * unit - found.x @ found.x


def _fill_through_overlaps(filled: np.ndarray, loadings: np.ndarray) -> bool:
    """Fill in the pairs that the known correlations identify, and say whether there were any."""
    patterns, pattern_of = np.unique(~np.isnan(filled), axis=0, return_inverse=True)
    firsts, before = np.unique(pattern_of, return_index=True)[1], np.isnan(filled).sum()
    for a, b in np.argwhere(np.triu(~patterns[:, firsts])):
        if not (overlap := loadings[patterns[a] & patterns[b]]).any() and loadings.size:
            continue
        strengths, axes = np.linalg.eigh(overlap.T @ overlap)
        bridged, rows, columns = strengths > WEAKEST_FACTOR, pattern_of == a, pattern_of == b
        first, second = loadings[rows] @ axes, loadings[columns] @ axes
        open_ = np.outer(*(np.linalg.norm(side[:, ~bridged], axis=1) for side in (first, second)))
        block = np.where(open_ < MOST_OPEN, np.clip(first[:, bridged] @ second[:, bridged].T, -0.95, 0.95), np.nan)
        filled[np.ix_(rows, columns)], filled[np.ix_(columns, rows)] = block, block.T
    return bool(np.isnan(filled).sum() < before)
