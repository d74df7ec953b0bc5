"""Batched linear algebra, and the rule that says which factors to keep. Shared by both measurement models."""

from __future__ import annotations

from functools import cache

import numpy as np

MOST_DIMENSIONS = 40
# Scores are to be unbiased, not shrunk; a prior five times as wide as the factors only bounds rows that say nothing.
WEAK_PRIOR = 1 / 25


@cache
def _triangle(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    first, second = np.triu_indices(size)
    place = np.empty((size, size), int)
    place[first, second] = place[second, first] = np.arange(len(first))
    return first, second, place


def packed_outer(vectors: np.ndarray) -> np.ndarray:
    """Each row's outer product as an upper triangle, so that many weighted sums of them are one matrix product."""
    first, second, _ = _triangle(vectors.shape[1])
    return vectors[:, first] * vectors[:, second]


def pack(matrices: np.ndarray) -> np.ndarray:
    first, second, _ = _triangle(matrices.shape[1])
    return matrices[:, first, second]


def unpack(packed: np.ndarray, size: int) -> np.ndarray:
    return packed.astype(float, copy=False).take(_triangle(size)[2], axis=1)


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]


def solve(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.linalg.solve(matrices, vectors[..., None])[..., 0]


def least_signal(rows: float, columns: int) -> float:
    """The signal-to-noise a factor needs: a reliability of a half, and twice what the Marchenko-Pastur edge gives."""
    return max(1.0, 2 * ((1 + np.sqrt(columns / max(rows, 1))) ** 2 - 1))


def principal_factors(second_moment: np.ndarray, information: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Parameter expansion: the basis in which factors are white and ordered by signal-to-noise.

    Returns that ratio, the map for the loadings and the map for the scores (both multiply from the right).
    """
    root = np.linalg.cholesky(second_moment)
    signal, axes = np.linalg.eigh(root.T @ information @ root)
    forward = root @ axes[:, ::-1]
    return signal[::-1], forward, np.linalg.inv(forward).T
