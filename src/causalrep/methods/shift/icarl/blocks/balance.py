"""What the causes still show of the effects, and weights under which that tells nothing about the target."""

from __future__ import annotations

import numpy as np
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from causalrep.methods.shift.icarl.blocks.effects import noises_of
from causalrep.methods.shift.icarl.invariance import Sample
from causalrep.methods.shift.kernel import Kernel, Ridge

RIDGES = (0.1, 1.0, 3.0, 10.0, 100.0)
TRACED_ROWS, MOST_FITTED = 4000, 40_000
# Beyond this a single row would steer the predictor. It balances an effect that agrees with the target 98% of the time.
HEAVIEST = 25.0


def trace(causes: np.ndarray, effects: Sample, seed: int) -> float:
    """The largest share of an effect's own noise that the causes (rows, causes) predict, in left-out rows."""
    rows = np.random.default_rng(seed).permutation(len(causes))[:TRACED_ROWS]
    ridge, noises = _ridge(causes[rows], seed), noises_of(effects)[rows]
    errors = (ridge.validated(noise[:, None] / (noise.std() + 1e-12), RIDGES[::2])[0] for noise in noises.T)
    return max(0.0, 1 - min(errors, default=1.0))


def balancing(effects: Sample) -> np.ndarray:
    """Weights (rows,) p(target, domain) / p(target, domain | effects), which make the effects independent of both."""
    z, y, domains = effects
    basis = np.hstack([z, np.tanh(z), np.tanh(z) ** 2])
    weights = _of_classes(basis, domains)
    for domain in np.unique(domains):
        if len(np.unique(y[rows := domains == domain])) > 1:
            weights[rows] *= (_of_classes if effects.has_classes else _of_amounts)(basis[rows], y[rows])
    return (clipped := np.minimum(weights, HEAVIEST)) / clipped.mean()


def _of_classes(basis: np.ndarray, y: np.ndarray) -> np.ndarray:
    y = np.unique(y, return_inverse=True)[1]
    given = LogisticRegression(C=10, max_iter=1000).fit(basis, y).predict_proba(basis)[np.arange(len(y)), y]
    return np.bincount(y)[y] / len(y) / (given + 1e-12)


def _of_amounts(basis: np.ndarray, y: np.ndarray) -> np.ndarray:
    basis, y = basis - basis.mean(0), y - y.mean()
    left = y - basis @ np.linalg.lstsq(basis, y)[0]
    ratio = norm.logpdf(y, scale=y.std()) - norm.logpdf(left, scale=left.std() + 1e-12)
    return np.exp(np.clip(ratio, -HEAVIEST, HEAVIEST))


def fit_kernel(causes: Sample, classes: int, weights: np.ndarray, seed: int) -> Kernel:
    """Kernel ridge regression on the classes' indicators, or on the target. It bears noisy labels well."""
    rows = np.random.default_rng(seed).permutation(len(weights))[:MOST_FITTED]
    z, y, _ = causes.take(rows)
    marks = np.eye(classes)[y] if classes else y[:, None]
    mean = np.average(marks, axis=0, weights=weights[rows])
    kernel = _ridge(z, seed, weights[rows]).from_known(marks - mean, RIDGES)
    kernel.weights[-1] += mean
    return kernel


def _ridge(z: np.ndarray, seed: int, weights: np.ndarray | float = 1.0) -> Ridge:
    return Ridge(z, np.diag(1 / z.std(0)), np.ones(len(z), bool), seed, weights)
