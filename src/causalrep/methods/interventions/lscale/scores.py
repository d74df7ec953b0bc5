"""Score differences between an environment and the control, by score matching in closed form.

Along a direction g the score ψ = g·∇log p obeys Stein's identity, E[ψ t] = -g·E[∇t] for any function t. With ψ a
weighted sum of fixed features, that is linear in the weights and in g together, so no network needs training.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

# Smooth kinks along fixed random directions, so many for each dimension, carry what quadratics miss of a mechanism.
# A slope of this size makes a kink about a standard deviation wide, and their offsets cover the control's rows.
KINKS, SLOPE = 12, 1.5
# Keeps the equations solvable where features are collinear, or an intervention clamps a latent to a constant.
RIDGE = 1e-5
CHUNK = 4096


class Stein(NamedTuple):
    """Sums over the rows of one environment. The first `tests(m)` features are also the test functions."""

    gram: np.ndarray  # (features, features)
    slopes: np.ndarray  # (features, m): of each feature's gradient


class ScoreDifference(NamedTuple):
    """If the two scores agree along g, then g'(difference)g / g'(information)g is about χ² with `tests(m)` df."""

    difference: np.ndarray  # (m, m): the paper's E[Δs Δs'], times the rows
    information: np.ndarray  # (m, m): E[s s']


def tests(size: int) -> int:
    return (size + 1) * (size + 2) // 2


@cache
def _kinks(size: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(size, KINKS * size))
    return SLOPE * directions / np.linalg.norm(directions, axis=0), SLOPE * rng.normal(size=KINKS * size)


def quadratics(values: np.ndarray) -> np.ndarray:
    """The columns, then their squares and products."""
    first, second = np.triu_indices(values.shape[1])
    return np.hstack([values, values[:, first] * values[:, second]])


def stein(values: np.ndarray) -> Stein:
    """Of `values` (rows, m), in coordinates in which the control is white."""
    parts = [_sums(values[start : start + CHUNK]) for start in range(0, len(values), CHUNK)]
    return Stein(*(np.sum(sums, axis=0) for sums in zip(*parts)))


def _sums(values: np.ndarray) -> Stein:
    rows, size = values.shape
    (directions, offsets), (first, second), eye = _kinks(size), np.triu_indices(size), np.eye(size)
    # Products of compressed values keep a few far rows from deciding the test.
    compressed, flattening = 2 * np.arcsinh(values / 2), 1 / np.sqrt(1 + values**2 / 4)
    along = values @ directions + offsets
    kinks = np.sqrt(1 + along**2)
    features = np.hstack([np.ones((rows, 1)), values, compressed[:, first] * compressed[:, second], kinks])
    cross = flattening.T @ compressed
    products = cross[first, second, None] * eye[first] + cross[second, first, None] * eye[second]
    slopes = np.vstack([np.zeros(size), rows * eye, products, ((along / kinks).sum(0) * directions).T])
    return Stein(features.T @ features, slopes)


def score_difference(control: Stein, other: Stein) -> ScoreDifference:
    """What one score for both environments gains when the other may add the test functions to it."""
    count, rows = tests(control.slopes.shape[1]), control.gram[0, 0] + other.gram[0, 0]
    gram, slopes = control.gram + other.gram + RIDGE * rows * np.eye(len(other.gram)), control.slopes + other.slopes
    cross = other.gram[:count]
    weights = np.linalg.solve(gram, slopes)
    left = other.slopes[:count] - cross @ weights
    covariance = cross[:, :count] - cross @ np.linalg.solve(gram, cross.T) + RIDGE * other.gram[0, 0] * np.eye(count)
    # For Gaussian rows, Stein's identity has twice the variance for a function linear in g·y, thrice for its square.
    calibration = count / (count + slopes.shape[1] + 2)
    return ScoreDifference(calibration * left.T @ np.linalg.solve(covariance, left), slopes.T @ weights / rows)
