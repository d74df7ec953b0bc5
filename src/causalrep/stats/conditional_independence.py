"""A nonlinear test of conditional independence that is linear in the rows (RCoT; Strobl et al. 2019).

A few functions of x and of y are regressed on random Fourier features of z. Under independence their residuals are
uncorrelated, and the squared norm of the residuals' cross-products is a weighted sum of χ²(1) variables.
"""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc, ndtri
from scipy.stats import rankdata

from causalrep.stats.test import Test

FEATURES_A_COLUMN, MOST_FEATURES = 30, 150
# The regression leaves most of the degrees of freedom to the test.
ROWS_A_FEATURE = 4
# Directions of the features with less than this share of the largest variance are rounding error.
NEGLIGIBLE = 1e-9
# Scaling up a smaller residual would magnify the error of the regression.
SMALLEST_VARIANCE = 0.02


def conditional_independence(
    x: np.ndarray, y: np.ndarray, z: np.ndarray | None = None, strata: np.ndarray | None = None, seed: int = 0
) -> Test:
    """Whether x (rows,) and y (rows,) are independent given z (rows, columns) and the labels `strata` (rows,).

    >>> rng = np.random.default_rng(0)
    >>> z = rng.normal(size=(1000, 1))
    >>> x, y = (z**2 + rng.normal(size=(1000, 2))).T
    >>> conditional_independence(x, y).p_value < 1e-6, conditional_independence(x, y, z).p_value > 0.01
    (True, True)
    """
    z = np.empty((len(x), 0)) if z is None else z
    strata = np.zeros(len(x)) if strata is None else strata
    members = (np.flatnonzero(strata == label) for label in np.unique(strata))
    return _vanishing([_products(_shapes(x[rows]), _shapes(y[rows]), z[rows], seed) for rows in members])


def invariance(x: np.ndarray, labels: np.ndarray, z: np.ndarray | None = None, seed: int = 0) -> Test:
    """Whether x (rows,) has the same distribution given z (rows, columns) under each of the labels (rows,)."""
    indicators = labels[:, None] == np.unique(labels)
    given = np.empty((len(x), 0)) if z is None else z
    return _vanishing([_products(_shapes(x), indicators / np.sqrt(indicators.mean(0)), given, seed)])


def smooth_basis(z: np.ndarray, seed: int = 0) -> np.ndarray:
    """Orthonormal functions (rows, features) of z (rows, columns), which span the constant and z itself."""
    rows, columns = z.shape
    count = min(FEATURES_A_COLUMN * columns, MOST_FEATURES, max(rows // ROWS_A_FEATURE - 3 * columns, 0))
    rng, scores = np.random.default_rng(seed), _normal_scores(z)
    frequencies = rng.normal(size=(columns, count)) * rng.uniform(0.3, 2.0, count) / np.sqrt(max(columns, 1))
    standard = (z - z.mean(0)) / np.maximum(z.std(0), 1e-300)
    waves = np.cos(scores @ frequencies + rng.uniform(0, 2 * np.pi, count))
    features = np.column_stack([np.ones(rows), standard, scores, scores**2, waves])
    variances, directions = np.linalg.eigh(features.T @ features)
    kept = variances > NEGLIGIBLE * variances[-1]
    return features @ (directions[:, kept] / np.sqrt(variances[kept]))


def _normal_scores(values: np.ndarray) -> np.ndarray:
    return ndtri(rankdata(values, axis=0) / (len(values) + 1)) if values.size else values


def _shapes(values: np.ndarray) -> np.ndarray:
    """Location, scale and skew, as functions of the ranks so that no outlier rules them."""
    scores = _normal_scores(values)
    return np.column_stack([scores, np.minimum(scores**2, 6) / 2, np.sin(2.2 * scores)])


def _unexplained(features: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Residuals on comparable scales, so that a shape which z nearly explains is not drowned by the others."""
    centred = features - features.mean(0)
    residuals = centred - basis @ (basis.T @ centred)
    return residuals / np.sqrt(residuals.var(0) + SMALLEST_VARIANCE)


def _products(left: np.ndarray, right: np.ndarray, z: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The sum of the residuals' products, and its covariance under independence."""
    basis = smooth_basis(z, seed)
    left, right = _unexplained(left, basis), _unexplained(right, basis)
    products = (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
    # A row with leverage h keeps 1 - h of each residual's variance, but adds 1 - h to the variance of the sum.
    restored = products / np.sqrt(np.maximum(1 - (basis**2).sum(1), 1e-6))[:, None]
    return products.sum(0), restored.T @ restored


def _vanishing(parts: list[tuple[np.ndarray, np.ndarray]]) -> Test:
    """Matches three cumulants of the weighted sum to a χ² (Hall 1983; Buckley and Eagleson 1988)."""
    total, covariance = (np.sum(part, axis=0) for part in zip(*parts))
    mean = np.trace(covariance)
    if mean < NEGLIGIBLE:
        return Test(0.0, 0, 1.0)
    unit = covariance / mean
    second, third = (unit**2).sum(), (unit @ unit * unit).sum()
    df = second**3 / third**2
    statistic = df + (total @ total / mean - 1) * np.sqrt(df / second)
    return Test(float(statistic), float(df), float(chdtrc(df, max(statistic, 0.0))))
