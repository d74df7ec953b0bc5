"""Exploratory factor analysis: maximum-likelihood loadings, and their oblique rotation.

A rotation is a matrix `turn` (factors, factors). The pattern is `loadings @ turn`, and the factors' correlations are
the inverse of `turn.T @ turn`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

# The customary floor of a unique variance, which keeps a Heywood case finite.
LEAST_UNIQUE = 0.005
MOST_STEPS = 300


class Extraction(NamedTuple):
    """Uncorrelated factors, the strongest first."""

    loadings: np.ndarray  # (columns, factors)
    unique: np.ndarray  # (columns,) with the noise
    completed: np.ndarray  # the covariance matrix, with the fitted values in the pairs that were left free

    @property
    def strengths(self) -> np.ndarray:
        """Each factor's ratio of signal to noise in its best score."""
        return (self.loadings**2 / self.unique[:, None]).sum(0)

    def discrepancy(self) -> float:
        """Return Browne's least-squares form of the likelihood's discrepancy, which needs no inverse of the data."""
        fitted = self.loadings @ self.loadings.T + np.diag(self.unique)
        relative = np.linalg.solve(fitted, self.completed - fitted)
        return float((relative * relative.T).sum() / 2)


def extract(
    covariance: np.ndarray,
    factors: int,
    unique: np.ndarray,
    noise: np.ndarray,
    free: Sequence[tuple[int, int]] = (),
    tolerance: float = 2e-3,
) -> Extraction:
    """Return the maximum-likelihood factors, by Lawley's iteration. There may be more columns than rows.

    Args:
        covariance: (columns, columns), with the noise on its diagonal.
        factors: How many.
        unique: (columns,) a guess at the unique variances.
        noise: (columns,) the part of each variance that is known to be unique.
        free: Pairs whose residuals may correlate.
        tolerance: The change of any variance at which to stop.
    """
    p, completed, (i, j) = len(covariance), covariance.copy(), np.array(free, int).reshape(-1, 2).T
    for _ in range(MOST_STEPS):
        root = np.sqrt(unique)
        values, vectors = eigh(completed / np.outer(root, root), subset_by_index=(p - factors, p - 1))
        loadings = (root[:, None] * vectors * np.sqrt(np.maximum(values - 1, 1e-9)))[:, ::-1]
        before, common = np.r_[unique, completed[i, j]], (loadings[i] * loadings[j]).sum(1)
        unique = np.maximum(covariance.diagonal() - (loadings**2).sum(1), noise + LEAST_UNIQUE)
        completed[i, j] = completed[j, i] = common
        if np.abs(np.r_[unique, common] - before).max() < tolerance:
            break
    return Extraction(loadings, unique, completed)


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Return the orthogonal rotation that spreads the squared loadings most."""
    turn, criterion = np.eye(loadings.shape[1]), 0.0
    for _ in range(MOST_STEPS):
        rotated = loadings @ turn
        left, singular, right = np.linalg.svd(loadings.T @ (rotated * (rotated**2 - (rotated**2).mean(0))))
        turn, before, criterion = left @ right, criterion, singular.sum()
        if criterion <= before * (1 + 1e-4):
            break
    return turn


def oblique_varimax(loadings: np.ndarray) -> np.ndarray:
    """Return the Crawford-Ferguson varimax rotation (Browne 2001), by gradient projection (Jennrich 2002).

    Unlike promax or geomin it does not let a general factor swallow the items of strongly correlated scales.
    """
    kappa = 1 / len(loadings)

    def at(axes: np.ndarray) -> tuple[float, np.ndarray]:
        inverse = np.linalg.inv(axes)
        squares = (pattern := loadings @ inverse.T) ** 2
        others = (1 - kappa) * squares.sum(1, keepdims=True) + kappa * squares.sum(0) - squares
        gradient = -(pattern.T @ (pattern * others) @ inverse).T
        return float((squares * others).sum() / 4), gradient - axes * (axes * gradient).sum(0)

    axes, rate = varimax(loadings / np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 0.1)), 0.1
    value, gradient = at(axes)
    for _ in range(MOST_STEPS):
        if (slope := (gradient**2).sum()) < 1e-6:
            break
        trial = axes - rate * gradient
        trial /= np.linalg.norm(trial, axis=0)
        new_value, new_gradient = at(trial)
        if new_value > value - 1e-4 * rate * slope:
            rate /= 4
            continue
        step, bend = trial - axes, ((trial - axes) * (new_gradient - gradient)).sum()
        rate = (step**2).sum() / bend if bend > 0 else 2 * rate  # Barzilai and Borwein's step
        axes, value, gradient = trial, new_value, new_gradient
    return np.linalg.inv(axes).T


def towards_zeros(loadings: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Return the rotation that leaves each factor the smallest loadings outside its `members` (columns, factors).

    Forcing those loadings to zero would inflate the factors' correlations, which then pass for links.
    """
    whole = loadings.T @ loadings
    turn = np.column_stack([eigh(loadings[own].T @ loadings[own], whole)[1][:, -1] for own in members.T])
    return turn * np.linalg.norm(np.linalg.pinv(turn), axis=1)
