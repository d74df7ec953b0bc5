"""A monotone map of each column, for data with no more columns than latents.

With no column to spare, a latent may show only as a small difference between columns, which the least bend in one of
them swamps. A flow is slow to undo that, and a map of each column does it at once.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.optimize import minimize
from scipy.special import ndtr

from causalrep.study import Study

# At equal steps of a normal score, so that the tails, where sensors saturate, have their share of knots.
QUANTILES = ndtr(np.linspace(-3.3, 3.3, 34))
MOST_WARPED_COLUMNS = 12


@dataclass(frozen=True, eq=False)
class Warps:
    """Piecewise linear, and straight beyond the ends. Without curves it changes nothing."""

    curves: list[np.ndarray]  # for each column, its knots and their images (2, knots)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {str(column): curve for column, curve in enumerate(self.curves)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Warps:
        return cls([arrays[str(column)] for column in range(len(arrays))])

    def applied(self, study: Study) -> Study:
        return replace(study, values=self._mapped(study.to_array(), 1)) if self.curves else study

    def undone(self, values: np.ndarray) -> np.ndarray:
        return self._mapped(values, -1) if self.curves else values

    def _mapped(self, values: np.ndarray, way: int) -> np.ndarray:
        curves = (make_interp_spline(*curve[::way], k=1) for curve in self.curves)
        return np.column_stack([curve(column) for curve, column in zip(curves, values.T)])


def fit_warps(values: np.ndarray, groups: np.ndarray) -> Warps:
    """The maps under which the environments are likeliest as Gaussians, as in a multivariate Box-Cox transform."""
    knots = [np.unique(np.quantile(column, QUANTILES, method="nearest")) for column in values.T]
    if values.shape[1] > MOST_WARPED_COLUMNS or min(map(len, knots)) < len(QUANTILES) / 2:
        return Warps([])
    ramps = np.hstack([_ramps(column, own) for column, own in zip(values.T, knots)])
    bins = [
        np.bincount(np.searchsorted(own[1:-1], column), minlength=len(own) - 1) for column, own in zip(values.T, knots)
    ]
    shares = np.concatenate([(counts + 1) / (counts + 1).sum() for counts in bins])
    owner = np.repeat(np.eye(len(knots)), [len(b) for b in bins], 0)
    # The likelihood of an environment with hardly more rows than columns has no maximum.
    large = [ramps[groups == group] for group in np.flatnonzero(np.bincount(groups) > 10 * len(knots))] or [ramps]
    covariances, weights = np.array([np.cov(part.T) for part in large]), np.array([len(part) for part in large])
    weights = weights / weights.sum()

    def loss(log_rises: np.ndarray) -> tuple[float, np.ndarray]:
        rises = np.exp(log_rises)[:, None] * owner
        across = covariances @ rises
        covariance = rises.T @ across * (1 + 1e-7 * np.eye(len(knots)))
        slopes = (np.tensordot(weights, across @ np.linalg.inv(covariance), 1) * rises).sum(1)
        return weights @ np.linalg.slogdet(covariance)[1] / 2 - shares @ log_rises, slopes - shares

    best = minimize(loss, np.zeros(len(owner)), jac=True, method="L-BFGS-B", options={"maxiter": 1500, "maxcor": 40})
    images = (np.append(0, np.exp(best.x[own > 0]).cumsum()) for own in owner.T)
    return Warps([np.stack(pair) for pair in zip(knots, images)])


def _ramps(column: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Each rises from 0 to 1 between two knots; the outer ones go on."""
    low, high = np.zeros(len(knots) - 1), np.ones(len(knots) - 1)
    low[0], high[-1] = -np.inf, np.inf
    return np.clip((column[:, None] - knots[:-1]) / np.diff(knots), low, high)
