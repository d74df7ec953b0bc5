"""How far the target's distribution, given some latents, differs between domains."""

from __future__ import annotations

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from causalrep.methods.shift.labelled import Labelled, bands

# The standard deviation of logistic noise, which puts log odds on the scale of a continuous target's noise.
LOGISTIC_SCALE = np.pi / np.sqrt(3)
# With more latents than this, the pooled model bends with each but has no products of two.
MOST_WITH_PRODUCTS = 4


class Sample(NamedTuple):
    """Labelled rows."""

    latents: np.ndarray  # (rows, latents), standardised
    y: np.ndarray  # (rows,) whole numbers for classes, floats for a continuous target
    domains: np.ndarray  # (rows,)

    @property
    def has_classes(self) -> bool:
        return self.y.dtype.kind == "i"

    def cells(self, count: int) -> np.ndarray:
        """Numbers (rows,) for the pairs of domain and class. A continuous target is cut into `count` bands."""
        y = self.y if self.has_classes else bands(self.y, count)
        return np.unique(self.domains * (y.max() + 1) + y, return_inverse=True)[1]

    def take(self, rows: np.ndarray) -> Sample:
        return Sample(*(part[rows] for part in self))

    def at_most(self, rows: int, seed: int) -> Sample:
        return self.take(np.sort(np.random.default_rng(seed).permutation(len(self.y))[:rows]))


def sample_of(latents: np.ndarray, labelled: Labelled, usable: np.ndarray) -> Sample:
    """Return the labelled ones among the `usable` rows (a mask)."""
    rows, target = labelled.known & usable, labelled.target
    y = target.values[rows].astype(np.int64 if target.classes else float)
    return Sample(latents[rows], y, labelled.domains.groups[rows])


class Invariance(NamedTuple):
    """The drift is the root mean square difference between each domain's own mechanism and the pooled one, less what
    chance gives, in standard deviations of the target's noise.
    """

    square: float  # of the drift; unbiased, so it can be negative
    error: float  # its standard error
    loss: float  # of the pooled model, in nats a row, with Akaike's allowance for its parameters

    @property
    def drift(self) -> float:
        return self.bound(0)

    def bound(self, errors: float) -> float:
        """The drift, moved by so many standard errors."""
        return float(np.sqrt(max(self.square + errors * self.error, 0)))


def invariance(sample: Sample, members: tuple[int, ...]) -> Invariance:
    """Fit one model to all domains, and score-test each domain for an intercept, slopes and a variance of its own."""
    z = sample.latents[:, members]
    lines = np.column_stack([np.ones(len(z)), z])
    basis = np.hstack([lines, _bends(z)])
    residuals, covariances, loss = (_classify if sample.has_classes else _regress)(basis, sample.y)
    own = [np.flatnonzero(sample.domains == domain) for domain in np.unique(sample.domains)]
    statistic = sum(_score_statistic(lines[rows], residuals[rows], covariances[rows]) for rows in own)
    freedom = (len(own) - 1) * lines.shape[1] * residuals.shape[1]
    information = np.einsum("nkk->", covariances)
    if sample.has_classes:
        information *= LOGISTIC_SCALE**2
    else:
        squares = residuals[:, 0] ** 2 - 1
        statistic += sum(squares[rows].sum() ** 2 / len(rows) for rows in own) / max(squares.var(), 1e-12)
        freedom += len(own) - 1
    excess = statistic - freedom
    # The variance of a noncentral χ².
    error = np.sqrt(2 * freedom + 4 * max(excess, 0))
    return Invariance(excess / information, error / information, loss + basis.shape[1] * residuals.shape[1] / len(z))


def _bends(z: np.ndarray) -> np.ndarray:
    """Without them a curved mechanism would seem to change wherever the latents' distribution does."""
    bounded = 2 * np.tanh(z / 2)
    first, second = np.triu_indices(z.shape[1]) if z.shape[1] <= MOST_WITH_PRODUCTS else np.diag_indices(z.shape[1])
    return np.hstack([bounded[:, first] * bounded[:, second], bounded**3 / 2])


def _classify(basis: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The residuals (rows, classes - 1), their covariances under the model, and the mean loss."""
    y = np.unique(y, return_inverse=True)[1]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=10, fit_intercept=False, solver="newton-cholesky", max_iter=20).fit(basis, y)
    probabilities = model.predict_proba(basis)
    free = probabilities[:, 1:]
    covariances = free[:, :, None] * (np.eye(free.shape[1]) - free[:, None])
    loss = -np.log(probabilities[np.arange(len(y)), y] + 1e-12).mean()
    return np.eye(probabilities.shape[1])[y, 1:] - free, covariances, float(loss)


def _regress(basis: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    residuals = y - basis @ np.linalg.lstsq(basis.T @ basis, basis.T @ y)[0]
    deviation = max(residuals.std(), 1e-12)
    return residuals[:, None] / deviation, np.ones((len(y), 1, 1)), float(np.log(deviation))


def _score_statistic(lines: np.ndarray, residuals: np.ndarray, covariances: np.ndarray) -> float:
    (rows, width), outputs = lines.shape, residuals.shape[1]
    score = (residuals.T @ lines).ravel()
    blocks = covariances.reshape(rows, -1).T @ (lines[:, :, None] * lines[:, None]).reshape(rows, -1)
    information = blocks.reshape(outputs, outputs, width, width).transpose(0, 2, 1, 3).reshape(len(score), -1)
    # A tenth of a row's worth keeps a class that a domain hardly has from deciding alone.
    return float(score @ np.linalg.solve(information + 0.1 * np.eye(len(score)), score))
