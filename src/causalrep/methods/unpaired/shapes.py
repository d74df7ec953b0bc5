"""The shape of a distribution, as L-moment ratios (Hosking 1990), and tests on it.

The ratios ignore location and scale, so standardising costs nothing, and they need no moment beyond the variance. An
error of the unmixing adds independent sources of mean zero, which moves them only at second order. Their influence
functions therefore give tests that hold their level on estimated sources, where Kolmogorov-Smirnov's does not.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import ndtri

from causalrep.stats import Test

# L-skewness, L-kurtosis and the four ratios after them. More would dilute the test's power.
RATIOS = 6
ODD = np.arange(RATIOS) % 2 == 0


class Shape(NamedTuple):
    ratios: np.ndarray
    covariance: np.ndarray

    def signed(self, sign: int) -> Shape:
        """The shape of `sign` times the variable."""
        signs = np.where(ODD, sign, 1)
        return Shape(self.ratios * signs, self.covariance * np.outer(signs, signs))


def shape_of(values: np.ndarray) -> Shape:
    """
    >>> shape_of(np.random.default_rng(0).exponential(size=100_000)).ratios[:2].round(2)  # 1/3 and 1/6
    array([0.33, 0.17])
    """
    ordered, rows = np.sort(values - values.mean()), len(values)
    weights = legvander((2 * np.arange(rows) + 1) / rows - 1, RATIOS + 1)[:, 1:]
    moments = ordered @ weights / rows
    ratios = moments[1:] / moments[0]
    steps = np.diff(ordered)[:, None] * (weights[1:] + weights[:-1]) / 2
    influence = np.vstack([np.zeros(RATIOS + 1), np.cumsum(steps, axis=0)])
    covariance = np.cov(influence[:, 1:] - influence[:, :1] * ratios, rowvar=False) / (rows * moments[0] ** 2)
    # The second-order terms, of size 1 / rows, are all the error that a variable with few values has in some ratios.
    return Shape(ratios, covariance + np.eye(RATIOS) * (RATIOS / rows) ** 2)


def sameness(shapes: Sequence[Shape]) -> Test:
    """Wald's test that independent samples have one shape."""
    precisions = [np.linalg.inv(shape.covariance) for shape in shapes]
    common = np.linalg.solve(np.sum(precisions, 0), np.sum([p @ s.ratios for p, s in zip(precisions, shapes)], 0))
    statistic = sum((s.ratios - common) @ p @ (s.ratios - common) for p, s in zip(precisions, shapes))
    return Test.chi_square(statistic, RATIOS * (len(shapes) - 1))


def symmetry(shape: Shape) -> Test:
    odd = shape.ratios[ODD]
    return Test.chi_square(odd @ np.linalg.solve(shape.covariance[np.ix_(ODD, ODD)], odd), len(odd))


def gaussian_shape(rows: int) -> Shape:
    return shape_of(ndtri((np.arange(rows) + 0.5) / rows))


def gaussianity(shape: Shape, gaussian: Shape, searched: int) -> Test:
    """ICA chose the least Gaussian direction among `searched` others, and each adds to the statistic under the null."""
    gap = shape.ratios - gaussian.ratios
    return Test.chi_square(gap @ np.linalg.solve(gaussian.covariance, gap), RATIOS + 3 * searched)
