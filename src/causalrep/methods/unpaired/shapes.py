"""The shape of a distribution, as L-moment ratios (Hosking 1990), and tests on it.

The ratios ignore location and scale, so standardising costs nothing, and they need no moment beyond the variance. An
error of the unmixing adds independent sources of mean zero, which moves them only at second order. Their influence
functions therefore give tests that hold their level on estimated sources, where Kolmogorov-Smirnov's does not.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from causalrep.stats import Test

# L-skewness, L-kurtosis and the four ratios after them. More would dilute the test's power.
RATIOS = 6
ODD = np.arange(RATIOS) % 2 == 0
# How far unrelated laws lie apart: by about 0.15 in L-skewness, and ever less in each ratio given those before it.
UNRELATED = np.diag((0.15 / np.arange(1, RATIOS + 1) ** 2) ** 2)


class Shape(NamedTuple):
    ratios: np.ndarray
    covariance: np.ndarray

    def signed(self, sign: int) -> Shape:
        """The shape of `sign` times the variable."""
        signs = np.where(ODD, sign, 1)
        return Shape(self.ratios * signs, self.covariance * np.outer(signs, signs))


def shape_of(values: np.ndarray) -> Shape:
    """
    >>> shape_of(np.random.default_rng(0).gumbel(size=100_000)).ratios[:2].round(2)
    array([0.17, 0.15])
    """
    ordered, rows = np.sort(values - values.mean()), len(values)
    weights = _weights(rows)
    moments = ordered @ weights / rows
    ratios = moments[1:] / moments[0]
    steps = np.diff(ordered)[:, None] * (weights[1:] + weights[:-1]) / 2
    influence = np.vstack([np.zeros(RATIOS + 1), np.cumsum(steps, axis=0)])
    covariance = np.cov(influence[:, 1:] - influence[:, :1] * ratios, rowvar=False) / (rows * moments[0] ** 2)
    # The second-order terms, of size 1 / rows, are all the error that a variable with few values has in some ratios.
    return Shape(ratios, covariance + np.eye(RATIOS) * (0.5 / rows) ** 2)


@lru_cache(maxsize=2)  # a domain's sources all have one length
def _weights(rows: int) -> np.ndarray:
    """Discrete Legendre polynomials of the ranks. They are unbiased, so samples of different sizes compare."""
    centred = 2.0 * np.arange(rows) - (rows - 1)
    orders = [np.ones(rows), centred / (rows - 1)]
    for r in range(1, RATIOS + 1):
        orders.append(((2 * r + 1) * centred * orders[r] - r * (rows + r) * orders[r - 1]) / ((r + 1) * (rows - r - 1)))
    return np.column_stack(orders[1:])


def sameness(shapes: Sequence[Shape]) -> Test:
    """Wald's test that independent samples have one shape."""
    precisions = [np.linalg.inv(shape.covariance) for shape in shapes]
    common = np.linalg.solve(np.sum(precisions, 0), np.sum([p @ s.ratios for p, s in zip(precisions, shapes)], 0))
    statistic = sum((s.ratios - common) @ p @ (s.ratios - common) for p, s in zip(precisions, shapes))
    return Test.chi_square(statistic, RATIOS * (len(shapes) - 1))


def evidence(first: Shape, second: Shape) -> float:
    """The log Bayes factor of one shape against two unrelated ones. It is small where samples are too small to tell."""
    gap, error = first.ratios - second.ratios, first.covariance + second.covariance
    same, apart = (gap @ np.linalg.solve(c, gap) + np.linalg.slogdet(c)[1] for c in (error, error + UNRELATED))
    return float(apart - same) / 2


def symmetry(shape: Shape) -> Test:
    odd = shape.ratios[ODD]
    return Test.chi_square(odd @ np.linalg.solve(shape.covariance[np.ix_(ODD, ODD)], odd), len(odd))


@lru_cache(maxsize=16)
def gaussian_shape(rows: int) -> Shape:
    return shape_of(ndtri((np.arange(rows) + 0.5) / rows))


def gaussianity(shape: Shape, gaussian: Shape, searched: int) -> Test:
    """ICA chose the least Gaussian direction among `searched` others, and each adds to the statistic under the null."""
    gap = shape.ratios - gaussian.ratios
    return Test.chi_square(gap @ np.linalg.solve(gaussian.covariance, gap), RATIOS + 3 * searched)
