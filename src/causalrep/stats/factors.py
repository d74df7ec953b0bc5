"""Exploratory factor analysis of a correlation matrix: how many factors, and their oblique pattern."""

from __future__ import annotations

import numpy as np
from scipy.linalg import eigh

PROMAX_POWER = 4


def minimum_average_partial(matrix: np.ndarray) -> int:
    """Velicer's (1976) count: the number of components whose removal leaves the smallest partial correlations."""
    values, vectors = np.linalg.eigh(matrix)
    left, averages = matrix.copy(), []
    for value, vector in zip(values[::-1][: len(matrix) // 2 + 1], vectors.T[::-1]):
        variances = np.maximum(left.diagonal(), 1e-12)
        averages.append((left**2 / np.outer(variances, variances)).sum())
        left -= value * np.outer(vector, vector)
    return int(np.argmin(averages))


def components_above_chance(matrix: np.ndarray, rows: float) -> int:
    """Parallel analysis in closed form: the eigenvalues beyond the edge of the Marchenko-Pastur law."""
    return int((np.linalg.eigvalsh(matrix) > (1 + np.sqrt(len(matrix) / rows)) ** 2).sum())


def principal_axes(matrix: np.ndarray, factors: int, iterations: int = 8) -> np.ndarray:
    """Unrotated loadings (columns, factors), with the communalities iterated."""
    reduced, p = matrix.copy(), len(matrix)
    communality = 1 - 1 / np.linalg.inv(matrix).diagonal()
    for _ in range(iterations):
        np.fill_diagonal(reduced, np.clip(communality, 0, 0.995))
        values, vectors = eigh(reduced, subset_by_index=(p - factors, p - 1))
        loadings = vectors * np.sqrt(np.maximum(values, 1e-6))
        communality = (loadings**2).sum(1)
    return loadings[:, ::-1]


def varimax(loadings: np.ndarray) -> np.ndarray:
    """The rotation (factors, factors) that spreads the squared loadings most."""
    rotation, criterion = np.eye(loadings.shape[1]), 0.0
    for _ in range(200):
        rotated = loadings @ rotation
        left, singular, right = np.linalg.svd(loadings.T @ (rotated * (rotated**2 - (rotated**2).mean(0))))
        rotation, before, criterion = left @ right, criterion, singular.sum()
        if criterion <= before * (1 + 1e-7):
            break
    return rotation


def promax(loadings: np.ndarray) -> np.ndarray:
    """The oblique pattern (columns, factors) of factors with variance one (Hendrickson and White 1964)."""
    normalised = loadings / np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 0.1)
    rotation = varimax(normalised)
    rotated = normalised @ rotation
    oblique = np.linalg.lstsq(rotated, rotated * np.abs(rotated) ** (PROMAX_POWER - 1))[0]
    return loadings @ rotation @ oblique * np.sqrt(np.linalg.pinv(oblique.T @ oblique).diagonal())
