"""One column given its parents in every domain, and tests of what changes that hold for any shape of noise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from causalrep.methods.domains.cdnod.sample import TINY, Sample
from causalrep.stats.conditional_independence import smooth_basis

# The probability that any column is wrongly said to change. Domains are often many, so real changes are far past it.
LEVEL = 0.005
# A change that passes only this level is not reported, but neither is its absence trusted to direct a link.
HINT = 0.01


@dataclass(frozen=True)
class Mechanism:
    paths: np.ndarray  # (2 + regressors, domains): the noise's mean, its log standard deviation, and each coefficient
    p_values: np.ndarray  # that each of those is constant
    changes: np.ndarray  # which are not
    weights: np.ndarray  # the coefficients over all domains
    errors: np.ndarray
    noise: np.ndarray  # (rows,) standardised in each domain

    @property
    def may_change(self) -> bool:
        return bool(self.p_values.min() * len(self.p_values) < HINT)

    @property
    def kinds(self) -> list[str]:
        found = [self.changes[0], self.changes[1], self.changes[2:].any()]
        return [kind for kind, changes in zip(("mean", "spread", "coefficients"), found) if changes]


class Mechanisms:
    """Fits each column and set of parents once."""

    def __init__(self, sample: Sample, nonlinear: bool = False, seed: int = 0) -> None:
        self.sample, self.nonlinear, self.seed = sample, nonlinear, seed
        self._known: dict[tuple[int, ...], Mechanism] = {}

    def of(self, column: int, parents: Sequence[int]) -> Mechanism:
        key = (column, *sorted(parents))
        if key not in self._known:
            effect, causes = self.sample.values[:, column], self.sample.values[:, list(key[1:])]
            if self.nonlinear and parents:
                causes = self._joint_effect(effect, causes)
            self._known[key] = regress(self.sample, effect, causes)
        return self._known[key]

    def _joint_effect(self, effect: np.ndarray, causes: np.ndarray) -> np.ndarray:
        """One smooth function of the parents for all domains. Its coefficient is the strength of their effect."""
        basis = smooth_basis(causes, self.seed)
        fitted = basis @ np.linalg.lstsq(self.sample.centred(basis), self.sample.centred(effect), rcond=1e-4)[0]
        return (fitted - fitted.mean())[:, None]


def regress(sample: Sample, effect: np.ndarray, causes: np.ndarray) -> Mechanism:
    x, y, sizes, count = sample.centred(causes), sample.centred(effect), sample.sizes, causes.shape[1]
    slopes, inverse = np.empty((len(sizes), count)), np.empty((len(sizes), count, count))
    residuals, influence = np.empty_like(y), np.empty_like(x)
    for k, span in enumerate(sample.spans):
        inverse[k] = np.linalg.inv(x[span].T @ x[span] + TINY * np.eye(count))
        pull = x[span] @ inverse[k]
        slopes[k] = y[span] @ pull
        kept = np.maximum(1 - 1 / sizes[k] - (pull * x[span]).sum(1), TINY)
        residuals[span] = (y[span] - x[span] @ slopes[k]) / np.sqrt(kept)
        influence[span] = pull * (residuals[span] / np.sqrt(kept))[:, None]
    variance = sample.means(residuals**2) + TINY
    noise = residuals / np.sqrt(variance)[sample.groups]
    # The larger of the sandwich and the classical variance: the first is erratic in small domains.
    slope_variance = np.maximum(
        sizes[:, None] * sample.means(influence**2), variance[:, None] * inverse.diagonal(0, 1, 2)
    )
    slope_variance = slope_variance * [sample.inflation(column * noise) for column in x.T]
    # Few units leave the slopes' errors themselves uncertain.
    few_units = [max(sample.change_inflation(column * noise) / sample.inflation(column * noise), 1) for column in x.T]
    of_slopes = [_equal(slopes[:, j], slope_variance[:, j] * few_units[j], sizes) for j in range(count)]
    level = LEVEL / len(sample.names) / 3
    vary = np.array(of_slopes, float) < level / max(count, 1)
    slow, any_vary = sample.change_inflation(noise), bool(vary.any())
    levels, of_levels = _levels(sample, effect, causes, slopes, inverse, variance, slow, any_vary)
    p_values = np.array([of_levels, _equal_variance(sample, residuals), *of_slopes])
    shares = np.where(vary, sizes[:, None], 1 / slope_variance)
    shares = shares / shares.sum(0)
    return Mechanism(
        np.vstack([levels, np.log(variance) / 2, slopes.T]),
        p_values,
        np.append(p_values[:2] < level, vary),
        (shares * slopes).sum(0),
        np.sqrt((shares**2 * slope_variance).sum(0)),
        noise,
    )


def _levels(
    sample: Sample,
    effect: np.ndarray,
    causes: np.ndarray,
    slopes: np.ndarray,
    inverse: np.ndarray,
    variance: np.ndarray,
    inflation: float,
    slopes_vary: bool,
) -> tuple[np.ndarray, float]:
    """The column's mean where its parents are average. The slopes' error counts, as the parents' means shift too."""
    at = sample.means(causes)
    own = np.diag(inflation * variance / sample.sizes)
    if slopes_vary:
        levels = sample.means(effect) - (at * slopes).sum(1)
        covariance = own + inflation * np.diag(variance * np.einsum("ki,kij,kj->k", at, inverse, at))
    else:
        information = np.linalg.inv(inverse) / variance[:, None, None]
        pooled = np.linalg.inv(information.sum(0))
        levels = sample.means(effect) - at @ pooled @ np.einsum("kij,kj->i", information, slopes)
        covariance = own + inflation * at @ pooled @ at.T
    # The inflation by units already allows for how few they are.
    independent = sample.sizes / inflation if sample.units is None else sample.sizes
    weights, weighted = np.linalg.solve(covariance, np.column_stack([np.ones_like(levels), levels])).T
    return levels, _welch(levels @ weighted - weighted.sum() ** 2 / weights.sum(), independent)


def _equal(estimates: np.ndarray, variances: np.ndarray, sizes: np.ndarray) -> float:
    return _welch(((estimates - np.average(estimates, weights=1 / variances)) ** 2 / variances).sum(), sizes)


def _welch(statistic: float, sizes: np.ndarray) -> float:
    """Welch's (1951) reference for a weighted sum of squares whose weights are estimated."""
    count = len(sizes)
    correction = ((1 - 1 / count) ** 2 / np.maximum(sizes - 1, 1)).sum() / (count**2 - 1)
    ratio = max(statistic, 0) / (count - 1) / (1 + 2 * (count - 2) * correction)
    return float(fdtrc(count - 1, 1 / (3 * correction), ratio))


def _equal_variance(sample: Sample, residuals: np.ndarray) -> float:
    """Brown and Forsythe's (1974) test, which heavy tails do not mislead."""
    distances = np.abs(residuals - np.array([np.median(residuals[span]) for span in sample.spans])[sample.groups])
    count, rows = len(sample.domains), len(residuals)
    between = sample.sizes @ (sample.means(distances) - distances.mean()) ** 2 / (count - 1)
    within = (sample.centred(distances) ** 2).sum() / (rows - count) + TINY
    return float(fdtrc(count - 1, rows - count, between / within / sample.change_inflation(distances)))
