"""Maximum likelihood for a linear Gaussian path model with hidden variables.

Variables are numbered with the measured columns first. Every parameter moves the covariance by a matrix of the form
`u v' + v u'`, so the gradient and Fisher's information are look-ups in one Gram matrix.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs, dtrtri

from causalrep.stats.correlations import Correlations
from causalrep.stats.test import Test

# Noise variances stay above this. One that reaches it marks a variable that equals its parents' sum.
SMALLEST_VARIANCE = 1e-6
# Relative to the information's diagonal: what no data determine gets a huge variance, not an error.
RIDGE = 1e-9
# A parameter that keeps less of its information once the others may move is not identified beside them.
ABSORBED = 1e-5
MOST_STEPS = 40
NO_PAIRS = np.empty((0, 2), int)


class Restrictions(NamedTuple):
    """Fixed values and equalities: the parameters are `fixed + basis @ free`."""

    fixed: np.ndarray  # (parameters,) zero where free
    basis: np.ndarray  # (parameters, free) with at most one entry in a row, which is positive

    def nearest(self, parameters: np.ndarray) -> np.ndarray:
        """Return the closest parameters that obey."""
        return self.fixed + self.basis @ (parameters @ self.basis / (self.basis**2).sum(0))


@dataclass(frozen=True, eq=False)
class PathModel:
    """Arrows `sources[e] -> targets[e]` among `size` variables. Each of `blocks` is free to rotate.

    Its parameters are the arrows' weights, the variables' noise variances, and the covariances of its `pairs`.
    """

    size: int
    sources: np.ndarray
    targets: np.ndarray
    blocks: tuple[tuple[int, ...], ...]  # every hidden variable is in one, unless restrictions set its scale
    pairs: np.ndarray = field(default_factory=lambda: NO_PAIRS)  # (pairs, 2) the variables whose noises covary
    restrictions: Restrictions | None = None

    def free_parameters(self) -> int:
        if self.restrictions:
            return self.restrictions.basis.shape[1]
        gauges = sum(len(block) * (len(block) + 1) // 2 for block in self.blocks)
        return len(self.sources) + self.size + len(self.pairs) - gauges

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
        """The parameters that best fit a covariance of all variables."""
        sources, targets = self.sources, self.targets
        weights = joint[targets, sources] / joint[sources, sources]
        for target in np.flatnonzero(np.bincount(targets, minlength=1) > 1):
            edges = np.flatnonzero(targets == target)
            parents = sources[edges]
            among = joint[parents[:, None], parents] + RIDGE * np.eye(len(parents))
            weights[edges] = np.linalg.solve(among, joint[parents, target])
        explained = np.bincount(targets, weights * joint[targets, sources], self.size)
        parameters = [weights, np.maximum(np.diag(joint) - explained, SMALLEST_VARIANCE)]
        if len(self.pairs):
            paths = np.eye(self.size)
            paths[targets, sources] = -weights
            parameters.append((paths @ joint @ paths.T)[*self.pairs.T])
        return np.concatenate(parameters)


class ScoreTests(NamedTuple):
    """The expected change of a parameter is `score / information`, and the deviance falls by `score` times that."""

    score: np.ndarray  # (tests,)
    information: np.ndarray  # (tests,) given the model's parameters; infinite if they absorb it all
    absorbed: np.ndarray  # (tests, parameters) the regression of each score on the model's gradient


class PathFit:
    """A path model at given parameters, beside the data."""

    def __init__(self, model: PathModel, data: Correlations, parameters: np.ndarray) -> None:
        self.model, self.data, self.parameters = model, data, parameters
        edges = len(model.sources)
        self.weights, self.variances = parameters[:edges], parameters[edges : edges + model.size]
        self.columns = p = len(data.names)
        paths = np.eye(model.size)
        paths[model.targets, model.sources] = -self.weights
        self.effects = model.invert(paths)  # [i, j]: the total effect of j's noise on i
        self.joint = (self.effects @ self.noise if len(model.pairs) else self.effects * self.variances) @ self.effects.T
        root, failed = dpotrf(self.joint[:p, :p] + np.diag(data.noise), lower=True)
        if failed:
            self.deviance = np.inf
            return
        self.whitener = dtrtri(root, lower=True)[0]
        self.white_residual = self.whitener @ data.covariance @ self.whitener.T - np.eye(p)
        discrepancy = 2 * np.log(root.diagonal()).sum() - data.log_determinant + self.white_residual.trace()
        self.deviance = float(max(data.rows * discrepancy, 0.0))

    @property
    def noise(self) -> np.ndarray:
        """The covariance (variables, variables) of the noises."""
        noise, (first, second) = np.diag(self.variances), self.model.pairs.T
        noise[first, second] = noise[second, first] = self.parameters[len(self.weights) + self.model.size :]
        return noise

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
        u = np.concatenate([model.targets, own, model.pairs[:, 0]])
        v = np.concatenate([model.size + model.sources, own, model.pairs[:, 1]])
        return u, v, np.where(u == v, 0.5, 1.0)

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
    def free_information(self) -> np.ndarray:
        """Of the parameters that the restrictions leave."""
        restrictions = self.model.restrictions
        return restrictions.basis.T @ self.information @ restrictions.basis if restrictions else self.information

    @cached_property
    def parameter_covariance(self) -> np.ndarray:
        """The inverse information, with the hidden variables' scales and rotations held still."""
        held, restrictions = self.free_information, self.model.restrictions
        if not held.size:
            return np.zeros_like(self.information)
        held = held + np.diag(RIDGE * (held.diagonal() + 1e-3 * self.data.rows))
        if not restrictions:
            gauges = self._gauges()
            held += self.data.rows * gauges.T @ gauges
        lower = np.tril(dpotri(dpotrf(held, lower=True)[0], lower=True)[0])
        inverse = lower + np.tril(lower, -1).T
        return restrictions.basis @ inverse @ restrictions.basis.T if restrictions else inverse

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
        assert not len(model.pairs), "with covariances, restrictions set the scales"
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
        useful = left > ABSORBED * own[targets, sources]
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

    def score_tests(self, u: np.ndarray, v: np.ndarray) -> ScoreTests:
        """Return what freeing each of some parameters alone promises, whether it is absent, fixed or tied to others.

        A weight has its target as `u` and `size` plus its source as `v`. A covariance has its two variables.
        """
        rows, gram, scale = self.data.rows, self._gram, np.where(u == v, 0.5, 1.0)
        own = rows * scale**2 * (gram[u, u] * gram[v, v] + gram[u, v] ** 2)
        cross = scale[:, None] * self._information_with(u, v)
        absorbed = cross @ self.parameter_covariance
        left = own - np.einsum("ij,ij->i", absorbed, cross)
        score = rows * scale * (self._residual_effects @ self._vectors.T)[u, v]
        return ScoreTests(score, np.where(left > ABSORBED * own, left, np.inf), absorbed)

    def scores_under(self, errors: np.ndarray, u: np.ndarray | None = None, v: np.ndarray | None = None) -> np.ndarray:
        """Return how the gradient (draws, parameters) moves with errors (draws, columns, columns) of the covariance.

        With `u` and `v`, as in `score_tests`, it is that of those parameters in place of the model's.
        """
        if u is None or v is None:
            u, v, _ = self._directions
        vectors = self._vectors @ self.whitener
        moved = [(vectors[: self.model.size] @ error @ vectors.T)[u, v] for error in errors]
        return self.data.rows * np.where(u == v, 0.5, 1.0) * np.array(moved)

    def standardised_parameters(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the parameters among variables of variance one, and their slopes (parameters, parameters).

        A covariance becomes the correlation of its two noises.
        """
        model, variance, edges = self.model, self.joint.diagonal(), len(self.weights)
        (u, v, scale), (first, second) = self._directions, model.pairs.T
        vectors = np.hstack([self.effects, self.joint])
        log_slope = scale * vectors[:, u] * vectors[:, v] / variance[:, None]  # of each standard deviation
        noise = np.maximum(self.variances, SMALLEST_VARIANCE)
        log_noise = np.eye(model.size, len(u), edges) / (2 * noise[:, None])
        ratios = [np.sqrt(variance[model.sources] / variance[model.targets]), 1 / variance]
        ratio = np.concatenate([*ratios, (noise[first] * noise[second]) ** -0.5])
        logs = [log_slope[model.sources] - log_slope[model.targets], -2 * log_slope]
        values = self.parameters * ratio
        return values, values[:, None] * np.vstack([*logs, -log_noise[first] - log_noise[second]]) + np.diag(ratio)

    def standardised(self, covariance: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each arrow's weight between variables of variance one, and its standard error by the delta method.

        `covariance` is that of the parameters, if not the one of normal theory.
        """
        weights, slope = (part[: len(self.weights)] for part in self.standardised_parameters())
        errors = np.einsum("ij,ij->i", slope @ (self.parameter_covariance if covariance is None else covariance), slope)
        return weights, np.sqrt(np.maximum(errors, 0))


def maximise(
    model: PathModel, data: Correlations, joint: np.ndarray, useless_above: float = np.inf, tolerance: float = 0.02
) -> PathFit:
    """Return the best fit, started from a guess at the covariance of all variables. See `improve`."""
    return improve(PathFit(model, data, model.regress(joint)), useless_above, tolerance)


def improve(fit: PathFit, useless_above: float = np.inf, tolerance: float = 0.02, steps: int = MOST_STEPS) -> PathFit:
    """Damped Fisher scoring, from parameters that obey the restrictions.

    It stops when a step gains less than `tolerance` in deviance, or when `useless_above` is out of reach.
    """
    model, data, damping, gained = fit.model, fit.data, 1e-4, np.inf
    floor, basis = np.full(len(fit.parameters), -np.inf), model.restrictions.basis if model.restrictions else None
    floor[len(fit.weights) : len(fit.weights) + model.size] = SMALLEST_VARIANCE
    if basis is not None:
        floor[~basis.any(1)] = -np.inf
    for _ in range(steps):
        gradient, is_low = fit.gradient, fit.parameters <= floor
        if basis is not None:
            gradient, is_low = gradient @ basis, is_low @ basis > 0
        held = fit.free_information.copy()
        scale = held.diagonal() + 1e-3 * data.rows
        held.flat[:: len(held) + 1] += scale * np.where(is_low & (gradient < 0), 1e9, damping)
        step = dpotrs(dpotrf(held.T, lower=True, clean=False, overwrite_a=True)[0], gradient, lower=True)[0]
        promised = step @ gradient
        step = step if basis is None else basis @ step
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
