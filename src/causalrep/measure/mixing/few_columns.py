"""Exact low rank, and the factor analysis of columns so few that each might be needed."""

from __future__ import annotations

import numpy as np
from scipy import optimize
from scipy.special import chdtri

from causalrep.measure.mixing.spectrum import LEAST_NOISE, Factors, Spectrum, loadings_given

# Rounding to four digits leaves about 1e-7 of a column's variance.
ROUNDING = 1e-6
# Below this share a variance is the error of arithmetic, or of seven digits and more.
ARITHMETIC = 1e-12
LEAST_GAP = 100
# Where this many ties are expected, to see none is out of the question.
MANY_TIES = 50
LEVEL = 1e-3
# Misfit (RMSEA) this small is negligible however many rows make it significant.
CLOSE_FIT = 0.01
# Noise whose variance differs this much between groups, on the log scale, holds a latent.
STEADY_NOISE = 0.1


def exact_factors(spectrum: Spectrum, raw: np.ndarray, spent: int) -> Factors | None:
    """The principal axes, if a gap parts them from mere rounding. Centring and adjusting used up `spent` rows."""
    values, vectors = spectrum.leading(np.ones(spectrum.columns))
    values = np.maximum(values, 1e-14 * values[0])
    gaps = np.where(values[1:] < ROUNDING * max(1, spectrum.columns / 20), values[:-1] / values[1:], 0)
    if not len(gaps) or gaps.max() < LEAST_GAP:
        return None
    rank = int(gaps.argmax()) + 1
    if rank > spectrum.most or rank >= spectrum.rows - spent:
        return None
    if spectrum.columns <= spectrum.most and not _could_be_rounding(raw, values[rank]):
        return None
    return Factors(vectors[:, :rank] * np.sqrt(values[:rank]), np.zeros(spectrum.columns))


def _could_be_rounding(raw: np.ndarray, variance: float) -> bool:
    """Rounding coarse enough to leave this `variance` makes ties. Without them it is a latent, nearly mixed away."""
    if variance < ARITHMETIC:
        return True
    rows = np.unique(raw[~np.isnan(raw).any(1)], axis=0)
    # Two standard normals share a step of width w with probability w / sqrt(4 pi); the error's variance is w² / 12.
    expected = len(rows) ** 2 / 2 * np.sqrt(12 * variance / (4 * np.pi))
    return bool(expected < MANY_TIES or (np.diff(np.sort(rows, axis=0), axis=0) == 0).any())


def all_columns(spectrum: Spectrum) -> Factors:
    values, vectors = spectrum.leading(np.ones(spectrum.columns))
    kept = values > ARITHMETIC
    return Factors(vectors[:, kept] * np.sqrt(values[kept]), np.zeros(spectrum.columns))


def few_column_factors(spectrum: Spectrum, groups: np.ndarray, least: int) -> Factors | None:
    """The reliable factors of the smallest model that fits with degrees of freedom to spare, if there is one."""
    columns, start = spectrum.columns, spectrum.unexplained()
    for count in range(max(spectrum.reliable(spectrum.leading(start)[0]), least, 1), columns):
        freedom = ((columns - count) ** 2 - columns - count) / 2
        if freedom <= 0:
            break
        noise, discrepancy = _maximum_likelihood(spectrum, count, start)
        statistic = discrepancy * (spectrum.rows - 1 - (2 * columns + 5) / 6 - 2 * count / 3)
        if statistic < max(chdtri(freedom, LEVEL), freedom * (1 + CLOSE_FIT**2 * spectrum.rows)):
            values, vectors = spectrum.leading(noise)
            kept = max(min(spectrum.reliable(values), count), least)
            rest = spectrum.values @ (vectors[:, kept:] / np.sqrt(noise[:, None] * values[kept:]))
            if not kept or _covariance_changes(rest, groups, spectrum.rows / len(groups)):
                break
            return Factors(loadings_given(noise, values, vectors, kept), noise)
    return None


def _maximum_likelihood(spectrum: Spectrum, count: int, start: np.ndarray) -> tuple[np.ndarray, float]:
    """Jöreskog's (1967) profile likelihood, over the logs of the noise variances."""

    def discrepancy(log_noise: np.ndarray) -> tuple[float, np.ndarray]:
        values, vectors = spectrum.leading(np.exp(log_noise))
        left = (np.arange(len(values)) >= count) | (values < 1)
        values = np.maximum(values[left], 1e-12)
        return (values - np.log(values) - 1).sum(), vectors[:, left] ** 2 @ (1 - values)

    bounds = optimize.Bounds(np.log(np.maximum(start / 1000, LEAST_NOISE / 10)), np.log(2 * start))
    found = optimize.minimize(
        discrepancy, np.log(start), jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-12, "gtol": 1e-7}
    )
    return np.exp(found.x), found.fun


def _covariance_changes(rest: np.ndarray, groups: np.ndarray, independent: float) -> bool:
    """Whether the white residuals `rest` have another covariance in some group: then they are no measurement error."""
    size, labels = rest.shape[1], np.flatnonzero(np.bincount(groups) > 2)
    centred = [rest[groups == group] - rest[groups == group].mean(0) for group in labels]
    if len(centred) < 2:
        return False
    pooled = sum(part.T @ part for part in centred) / sum(len(part) - 1 for part in centred)
    # Heavy tails widen the sampling error of a covariance (Mardia's kurtosis).
    tails = max(1, ((rest**2).sum(1) ** 2).mean() / (size * (size + 2)))
    rows = np.array([len(part) - 1 for part in centred])
    distances = np.array([((part.T @ part / (len(part) - 1) - pooled) ** 2).sum() for part in centred])
    statistics = distances * rows * independent / (2 * tails * (1 + 2 * size / rows))
    freedom, large = size * (size + 1) / 2, distances > STEADY_NOISE**2
    in_one = (statistics[large] > chdtri(freedom, LEVEL / len(rows))).any()
    return bool(in_one or (large.any() and statistics.sum() > chdtri(freedom * (len(rows) - 1), LEVEL)))
