"""Correlations that come and go with the circumstances, and so can cancel over all the rows."""

from __future__ import annotations

import numpy as np

from causalrep.stats.independence import features, standardised

MOST_ROWS = 20_000
# No few rows may carry a product, so noises are cut off at this many standard deviations.
FARTHEST = 3.0


def local_correlations(noises: np.ndarray, groups: np.ndarray, context: np.ndarray | None = None) -> np.ndarray:
    """For each pair of `noises` (rows, latents), their mean squared correlation given the circumstances, beyond chance.

    Those are the `groups` (rows,) and smooth functions of each column of `context` (rows, columns).

    >>> a, b = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> groups = np.arange(20_000) % 2
    >>> noises = np.column_stack([a, 0.8 * b + np.where(groups, 0.6, -0.6) * a])
    >>> float(local_correlations(noises, groups)[0, 1].round(1))
    0.4
    """
    rows = np.random.default_rng(0).permutation(len(noises))[:MOST_ROWS]
    cut = standardised(standardised(noises[rows]).clip(-FARTHEST, FARTHEST))
    _, groups, sizes = np.unique(groups[rows], return_inverse=True, return_counts=True)
    basis = np.empty((len(rows), 0)) if context is None else features(context[rows])
    freedom, found = len(sizes) + basis.shape[1], np.zeros((cut.shape[1],) * 2)
    for a, b in zip(*np.triu_indices(len(found), 1)):
        product = cut[:, a] * cut[:, b]
        means = np.bincount(groups, product) / sizes
        explained = sizes @ means**2 / len(rows) + (((product - means[groups]) @ basis / len(rows)) ** 2).sum()
        # Under independence it is a χ² over the rows; allow for three of its standard deviations.
        found[a, b] = explained - (freedom + 3 * np.sqrt(2 * freedom)) * product.var() / len(rows)
    return np.maximum(found + found.T, 0)
