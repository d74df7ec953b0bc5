"""Items that work differently between groups: their means differ by more than their scales explain."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from causalrep.measure.scales.factor_model import FactorModel

# Of an item's own shifts, in standard deviations. Two groups then differ by 0.3, a little more than a small effect.
SMALLEST_BIAS = 0.15
LEVEL = 0.01


class Bias(NamedTuple):
    items: list[int]  # the worst first
    shifts: np.ndarray  # (groups, items) of those items; zero for the others
    sizes: np.ndarray  # (items,) the standard deviation of every item's shifts
    unanchored: list[int]  # the scales that have no invariant majority. All their items count, with no shift
    scale_means: np.ndarray  # (groups, scales) by the other items


def find_bias(model: FactorModel, means: np.ndarray, counts: np.ndarray) -> Bias:
    """Free the item whose means the scales explain worst, and repeat. Most items of each scale stay as its anchors.

    Args:
        model: Fitted within the groups.
        means: (groups, items), with NaN where a group never saw an item.
        counts: (groups, items) the independent rows behind each mean.
    """
    (groups, p), variances = means.shape, model.residual.diagonal() + model.data.noise
    shares, biased = counts / counts.sum(0), list[int]()
    lengths = np.bincount(model.home + 1)[model.home + 1]
    while True:
        precision = (counts > 0) / np.maximum(variances, 0.02)
        precision[:, biased] = 0
        information = np.einsum("gi,ik,il->gkl", precision, model.loadings, model.loadings)
        covariance = np.linalg.inv(information + 1e-6 * np.eye(information.shape[1]))
        scale_means = np.einsum("gkl,gl->gk", covariance, (precision * np.nan_to_num(means)) @ model.loadings)
        # An anchor pulls the scale's mean towards itself, so its shift is judged as if it were free.
        leverage = precision * np.einsum("ik,gkl,il->gi", model.loadings, covariance, model.loadings)
        left = np.maximum(1 - leverage, 0.05)
        shifts = np.nan_to_num(means - scale_means @ model.loadings.T) / left
        shifts -= (shares * shifts).sum(0)
        statistic = (counts * left * shifts**2).sum(0) / variances
        chance = (groups - 1) * variances / (counts * left).sum(0)
        sizes = np.sqrt(np.maximum((shares * shifts**2).sum(0) - chance, 0))
        freed = np.bincount(model.home[biased] + 1, minlength=len(model.correlations) + 1)[model.home + 1]
        is_freed = np.isin(np.arange(p), biased)
        differs = (model.home >= 0) & ~is_freed & (sizes > SMALLEST_BIAS) & (statistic > chdtri(groups - 1, LEVEL / p))
        is_open = differs & (2 * (freed + 1) < lengths)
        if not is_open.any():
            unanchored = np.unique(model.home[differs]).tolist()
            shifts *= is_freed & ~np.isin(model.home, unanchored)
            return Bias([*biased, *np.flatnonzero(differs).tolist()], shifts, sizes, unanchored, scale_means)
        biased.append(int(np.argmax(statistic * is_open)))
