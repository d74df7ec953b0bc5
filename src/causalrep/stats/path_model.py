"""Maximum likelihood for a linear Gaussian path model with hidden variables.

Variables are numbered with the measured columns first. Every parameter moves the covariance by a matrix of the form
`u v' + v u'`, so the gradient and Fisher's information are look-ups in one Gram matrix.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs, dtrtri

from causalrep.stats.correlations import Correlations
from causalrep.stats.test import Test

# Noise variances stay above this. One that reaches it marks a variable that equals its parents' sum.
SMALLEST_VARIANCE = 1e-6
# Relative to the information's diagonal: what no data determine gets a huge variance, not an error.
RIDGE = 1e-9
MOST_STEPS = 40


@dataclass(frozen=True, eq=False)
class PathModel:
    """Arrows `sources[e] -> targets[e]` among `size` variables. Each of `blocks` is free to rotate."""

    size: int
    sources: np.ndarray
    targets: np.ndarray
    blocks: tuple[tuple[int, ...], ...]  # every hidden variable is in one

    def free_parameters(self) -> int:
        return len(self.sources) + self.size - sum(len(block) * (len(block) + 1) // 2 for block in self.blocks)

    def invert(self, paths: np.ndarray) -> np.ndarray:
        """The inverse of I - B. Most variables cause nothing, and only the others need solving for."""
        causes = self._causes
        effects = np.eye(self.size)
        effects[:, causes] -= (paths[:, causes] - effects[:, causes]) @ np.linalg.inv(paths[causes[:, None], causes])
        return effects

    @cached_property
    def _causes(self) -> np.ndarray:
        return np.unique(self.sources)

    def regress(self, joint: np.ndarray) -> np.ndarray:
        """The parameters (weights, then noise variances) that best fit a covariance of all variables."""
        sources, targets = self.sources, self.targets
        weights = joint[targets, sources] / joint[sources, sources]
        for target in np.flatnonzero(np.bincount(targets, minlength=1) > 1):
            edges = np.flatnonzero(targets == target)
            parents = sources[edges]
            among = joint[parents[:, None], parents] + RIDGE * np.eye(len(parents))
            weights[edges] = np.linalg.solve(among, joint[parents, target])
        explained = np.bincount(targets, weights * joint[targets, sources], self.size)
        return np.concatenate([weights, np.maximum(np.diag(joint) - explained, SMALLEST_VARIANCE)])


class PathFit:
    """A path model at given parameters (weights, then noise variances), beside the data."""

    def __init__(self, model: PathModel, data: Correlations, parameters: np.ndarray) -> None:
        self.model, self.data, self.parameters = model, data, parameters
        self.weights, self.variances = parameters[: len(model.sources)], parameters[len(model.sources) :]
        self.columns = p = len(data.names)
        paths = np.eye(model.size)
        paths[model.targets, model.sources] = -self.weights
        self.effects = model.invert(paths)  # [i, j]: the total effect of j's noise on i
        self.joint = (self.effects * self.variances) @ self.effects.T
        root, failed = dpotrf(self.joint[:p, :p] + np.diag(data.noise), lower=True)
        if failed:
            self.deviance = np.inf
            return
        self.whitener = dtrtri(root, lower=True)[0]
        self.white_residual = self.whitener @ data.covariance @ self.whitener.T - np.eye(p)
        discrepancy = 2 * np.log(root.diagonal()).sum() - data.log_determinant + self.white_residual.trace()
        self.deviance = float(max(data.rows * discrepancy, 0.0))

    @property
    def df(self) -> int:
        return self.columns * (self.columns + 1) // 2 - self.data.unseen_pairs - self.model.free_parameters()

    def test(self) -> Test:
        """Of exact fit, with Bartlett's correction for rows that are few beside the columns."""
        hidden = self.model.size - self.columns
        shrink = max(1 - (2 * self.columns + 11 + 4 * hidden) / (6 * self.data.rows), 0.1)
        return Test.chi_square(shrink * self.deviance, self.df)

    @cached_property
    def _vectors(self) -> np.ndarray:
        """Rows: each variable's whitened u (the effects of its noise), then each one's v (its covariances)."""
        return np.concatenate([self.effects[: self.columns].T, self.joint[:, : self.columns]]) @ self.whitener.T

    @cached_property
    def _gram(self) -> np.ndarray:
        return self._vectors @ self._vectors.T

    @cached_property
    def _residual_effects(self) -> np.ndarray:
        return self._vectors[: self.model.size] @ self.white_residual

    @cached_property
    def _directions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        model, own = self.model, np.arange(self.model.size)
        scale = np.concatenate([np.ones(len(model.sources)), np.full(model.size, 0.5)])
        return np.concatenate([model.targets, own]), np.concatenate([model.size + model.sources, own]), scale

    def _information_with(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        own_u, own_v, scale = self._directions
        by_u, by_v = self._gram[u], self._gram[v]
        products = by_u.take(own_u, 1) * by_v.take(own_v, 1) + by_u.take(own_v, 1) * by_v.take(own_u, 1)
        return self.data.rows * scale * products

    @cached_property
    def gradient(self) -> np.ndarray:
        """Of the log-likelihood."""
        u, v, scale = self._directions
        return self.data.rows * scale * np.einsum("ij,ij->i", self._residual_effects[u], self._vectors[v])

    @cached_property
    def information(self) -> np.ndarray:
        u, v, scale = self._directions
        return scale[:, None] * self._information_with(u, v)

    @cached_property
    def parameter_covariance(self) -> np.ndarray:
        """The inverse information, with the hidden variables' scales and rotations held still."""
        gauges = self._gauges()
        scale = self.information.diagonal() + 1e-3 * self.data.rows
        held = self.information + self.data.rows * gauges.T @ gauges + np.diag(RIDGE * scale)
        lower = np.tril(dpotri(dpotrf(held, lower=True)[0], lower=True)[0])
        return lower + np.tril(lower, -1).T

    def _gauges(self) -> np.ndarray:
        """The directions (gauges, parameters) that only rescale a hidden variable or rotate a block."""
        model, variances = self.model, self.variances
        weights = np.zeros((model.size, model.size))
        weights[model.targets, model.sources] = self.weights

        def mixing(a: int, b: int) -> np.ndarray:
            return (model.targets == a) * weights[b, model.sources] - (model.sources == b) * weights[model.targets, a]

        gauges = []
        for block in model.blocks:
            gauges += [np.append(mixing(a, a), 2 * variances * (np.arange(model.size) == a)) for a in block]
            gauges += [
                np.append(variances[a] * mixing(a, b) - variances[b] * mixing(b, a), np.zeros(model.size))
                for a, b in combinations(block, 2)
            ]
        stacked = np.reshape(gauges, (len(gauges), len(self.parameters)))
        return stacked / np.maximum(np.linalg.norm(stacked, axis=1, keepdims=True), 1e-12)

    @cached_property
    def completed(self) -> np.ndarray:
        """The covariance of all variables given the data: the E step of EM."""
        regression = self.whitener @ self.joint[: self.columns]
        return self.joint + regression.T @ self.white_residual @ regression

    def wald(self, start: int, count: int = 1) -> float:
        """The rise in deviance expected if `count` parameters from `start` on were zero."""
        if count == 1:
            return float(self.parameters[start] ** 2 / self.parameter_covariance[start, start])
        span = slice(start, start + count)
        return float(
            self.parameters[span] @ np.linalg.solve(self.parameter_covariance[span, span], self.parameters[span])
        )

    def promising_arrows(self, most: int) -> list[tuple[int, int, float]]:
        """Absent arrows (source, target), each with its score statistic: the fall in deviance that it promises."""
        size, rows, gram = self.model.size, self.data.rows, self._gram
        own = rows * (np.outer(gram.diagonal()[:size], gram.diagonal()[size:]) + gram[:size, size:] ** 2) + 1e-9
        gradient = rows * self._residual_effects @ self._vectors[size:].T
        # Holding the other parameters still gives a lower bound, cheap enough for every pair.
        bound = gradient**2 / own
        bound[self.model.targets, self.model.sources] = bound[self.model.sources, self.model.targets] = -1
        np.fill_diagonal(bound, -1)
        best = np.argsort(-bound, axis=None, kind="stable")[: min(most, int((bound > 0).sum()))]
        targets, sources = np.unravel_index(best, bound.shape)
        cross = self._information_with(targets, size + sources)
        absorbed = cross @ self.parameter_covariance
        left = own[targets, sources] - np.einsum("ij,ij->i", absorbed, cross)
        # Where the others absorb an arrow wholly, it adds nothing.
        useful = left > 1e-5 * own[targets, sources]
        statistic = gradient[targets, sources] ** 2 / np.where(useful, left, np.inf)
        return list(zip(sources.tolist(), targets.tolist(), np.minimum(statistic, self.deviance).tolist()))

    def freed_by(self, source: int, target: int) -> np.ndarray:
        """Each arrow's Wald statistic as it would be one scoring step after this absent arrow is added."""
        u, v, gram, edges = target, self.model.size + source, self._gram, len(self.weights)
        cross = self._information_with(np.array([u]), np.array([v]))[0]
        absorbed = self.parameter_covariance @ cross
        left = max(self.data.rows * (gram[u, u] * gram[v, v] + gram[u, v] ** 2) - absorbed @ cross, 1e-9)
        weight = self.data.rows * self._residual_effects[u] @ self._vectors[v] / left
        variances = self.parameter_covariance.diagonal()[:edges] + absorbed[:edges] ** 2 / left
        return (self.weights - weight * absorbed[:edges]) ** 2 / variances

    def standardised(self, covariance: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each arrow's weight between variables of variance one, and its standard error by the delta method.

        `covariance` is that of the parameters, if not the one of normal theory.
        """
        sources, targets, variance = self.model.sources, self.model.targets, self.joint.diagonal()
        ratio = np.sqrt(variance[sources] / variance[targets])
        variance_slope = np.hstack([2 * self.effects[:, targets] * self.joint[:, sources], self.effects**2])
        log_slope = variance_slope / (2 * variance[:, None])
        slope = (self.weights * ratio)[:, None] * (log_slope[sources] - log_slope[targets])
        slope[np.arange(len(ratio)), np.arange(len(ratio))] += ratio
        errors = np.einsum("ij,ij->i", slope @ (self.parameter_covariance if covariance is None else covariance), slope)
        return self.weights * ratio, np.sqrt(np.maximum(errors, 0))


def maximise(
    model: PathModel, data: Correlations, joint: np.ndarray, useless_above: float = np.inf, tolerance: float = 0.02
) -> PathFit:
    """Damped Fisher scoring, started from a guess at the covariance of all variables.

    It stops when a step gains less than `tolerance` in deviance, or when `useless_above` is out of reach.
    """
    fit, damping, edges = PathFit(model, data, model.regress(joint)), 1e-4, len(model.sources)
    floor = np.concatenate([np.full(edges, -np.inf), np.full(model.size, SMALLEST_VARIANCE)])
    gained = np.inf
    for _ in range(MOST_STEPS):
        stuck = (fit.parameters <= floor) & (fit.gradient < 0)
        scale = fit.information.diagonal() + 1e-3 * data.rows
        held = fit.information.copy()
        held.flat[:: len(held) + 1] += scale * np.where(stuck, 1e9, damping)
        step = dpotrs(dpotrf(held.T, lower=True, clean=False, overwrite_a=True)[0], fit.gradient, lower=True)[0]
        promised = step @ fit.gradient
        if promised < tolerance and damping < 1e-2:
            break
        # Far from a model that fits, the quadratic's promise is no bound: it must also have stopped gaining.
        if damping < 1e-2 and fit.deviance - 6 * max(promised, gained) > useless_above:
            break
        trial = PathFit(model, data, np.maximum(fit.parameters + step, floor))
        if trial.deviance < fit.deviance:
            gained, fit, damping = fit.deviance - trial.deviance, trial, max(damping / 10, 1e-7)
            # Scoring converges fast near a good fit: when a step keeps its promise, little is left for the next.
            if gained < tolerance or (gained < 100 * tolerance and abs(gained - promised) < tolerance):
                break
        else:
            damping = max(damping * 30, 1e-3)
            if damping > 1e4:
                break
    return fit
