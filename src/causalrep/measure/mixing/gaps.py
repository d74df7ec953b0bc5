"""Factor analysis when few rows are complete: EM on the seen cells alone."""

from __future__ import annotations

import numpy as np
from scipy.special import chdtri

from causalrep.measure.mixing import algebra
from causalrep.measure.mixing.few_columns import LEVEL
from causalrep.measure.mixing.spectrum import (
    LEAST_NOISE,
    Factors,
    Spectrum,
    many_column_factors,
    without_noise,
)

ROUNDS = 4
STEPS = 12
# Noise below this share of the variance is still shrinking under EM, and the factors leave nothing worth keeping.
SLIGHT_NOISE = 1e-3


def factors_with_gaps(values: np.ndarray, rows: float, least: int) -> tuple[Factors, np.ndarray]:
    """The factors and the columns' means. Filled cells only propose factors; the seen cells must bear them out."""
    seen = (~np.isnan(values)).astype(float)
    values = np.nan_to_num(values)
    filled, count = values, -1
    factors, mean = Factors(np.empty((values.shape[1], 0)), np.ones(values.shape[1])), np.zeros(values.shape[1])
    most = max(least, int(np.median(seen.sum(1))) // 2 + 1)
    for _ in range(ROUNDS):
        mean = filled.mean(0)
        loadings, noise = many_column_factors(Spectrum(filled - mean, rows, least), least, rounds=10)
        factors = Factors(loadings[:, :most], noise / seen.mean(0))
        for _ in range(STEPS):
            factors, mean, fitted = _step(values, seen, factors, mean, rows, least)
        if factors.loadings.shape[1] <= count:
            break
        filled, count = np.where(seen > 0, values, fitted), factors.loadings.shape[1]
    # With more factors than half a row's cells, noise cannot be told from latents; the model then only fills gaps.
    crowded = least < most <= factors.loadings.shape[1]
    if values.shape[1] <= algebra.MOST_DIMENSIONS and (crowded or _misfits(values - mean, seen, factors, rows)):
        factors = without_noise(factors)
    return factors, mean


def _misfits(centred: np.ndarray, seen: np.ndarray, factors: Factors, rows: float) -> bool:
    """Score tests, summed over pairs of columns, of a covariance between their errors."""
    loadings, noise = factors
    if np.median(noise) < SLIGHT_NOISE:
        return False
    weighted, count = loadings / noise[:, None], loadings.shape[1]
    information = algebra.unpack(seen @ algebra.packed_outer(loadings / np.sqrt(noise)[:, None]), count)
    posterior = np.linalg.inv(information + np.eye(count))
    left = (centred - algebra.times(posterior, (centred * seen) @ weighted) @ loadings.T) * seen / noise
    statistic = 0.0
    for j in range(1, len(noise)):
        expected = -(posterior @ weighted[j]) @ weighted[:j].T * seen[:, :j] * seen[:, [j]]
        excess = left[:, :j] * left[:, [j]] - expected
        statistic += (excess.sum(0) ** 2 / np.maximum((excess**2).sum(0), 1e-12)).sum()
    return bool(statistic * rows / len(seen) > chdtri(len(noise) * (len(noise) - 1) / 2, LEVEL))


def _step(
    values: np.ndarray, seen: np.ndarray, factors: Factors, mean: np.ndarray, rows: float, least: int
) -> tuple[Factors, np.ndarray, np.ndarray]:
    """One step of parameter-expanded EM, which drops unreliable factors. Also returns the fitted values."""
    loadings, noise = factors
    count = loadings.shape[1]
    information = algebra.unpack(seen @ algebra.packed_outer(loadings / np.sqrt(noise)[:, None]), count)
    posterior = np.linalg.inv(information + np.eye(count))
    scores = algebra.times(posterior, ((values - mean) * seen) @ (loadings / noise[:, None]))
    design = np.column_stack([np.ones(len(values)), scores])
    uncertainty = algebra.unpack(seen.T @ algebra.pack(posterior), count)
    moments = algebra.unpack(seen.T @ algebra.packed_outer(design), count + 1)
    moments[:, 1:, 1:] += uncertainty
    fit = algebra.solve(moments + 1e-9 * np.eye(count + 1), values.T @ design)
    fitted, loadings, sizes = design @ fit.T, fit[:, 1:], seen.sum(0)
    squares = ((values - fitted) ** 2 * seen).sum(0) + (algebra.times(uncertainty, loadings) * loadings).sum(1)
    # A column seen in no more rows than there are factors fits exactly, which shows nothing.
    noise = np.where(sizes > count + 2, np.maximum(squares / np.maximum(sizes - count - 1, 1), LEAST_NOISE), 1)
    centred = scores - scores.mean(0)
    signal, forward, _ = algebra.principal_factors(
        centred.T @ centred / len(values) + posterior.mean(0), loadings.T * (seen.mean(0) / noise) @ loadings
    )
    kept = max(int((signal > algebra.least_signal(rows, values.shape[1])).sum()), least)
    return Factors(loadings @ forward[:, :kept], noise), fit[:, 0] + loadings @ scores.mean(0), fitted
