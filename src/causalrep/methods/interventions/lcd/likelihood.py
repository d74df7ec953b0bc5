"""The profile likelihood of an encoder, and Newton's method on it.

Each latent has a usual *regime*, over the environments that leave it alone, and one for each environment that hits it.
Within a regime it is a regression on some other latents. With the regressions profiled out,

    -2 log L = Σ_regimes rows · log(residual variance) - 2 N log |det encoder|.

Under hard interventions the usual regime has the parents and a hit has none. Under soft ones the coordinates are the
control's noises, so the usual regime has none and a hit has the ancestors. Latents that nothing hits are noises too.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx
import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from causalrep.measure.mixing.moments import Moments

MOST_STEPS = 60
# Where the encoder absorbs all but this share of an edge's information, a score statistic would be 0/0.
LEAST_INFORMATION = 1e-3
# The exchange rests on the encoder, which then moves. The deviance has settled after three rounds.
LEFTOVER_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Design:
    hard: bool
    hits: np.ndarray  # [environment, latent]
    parents: np.ndarray  # [child, parent]

    @classmethod
    def complete(cls, hard: bool, hits: np.ndarray, order: list[int]) -> Design:
        """Every targeted latent has all untargeted ones as parents, and all before it in the order."""
        targeted, place = np.any(hits, axis=0), np.argsort(order)
        return cls(hard, hits, targeted[:, None] & (~targeted | (place[:, None] > place)))

    @property
    def targeted(self) -> np.ndarray:
        return np.any(self.hits, axis=0)

    def with_parents(self, parents: np.ndarray) -> Design:
        return replace(self, parents=parents)

    def order(self) -> list[int] | None:
        """A causal order, or None if there is a cycle."""
        dag = nx.DiGraph(self.parents.T)
        return list(nx.lexicographical_topological_sort(dag)) if nx.is_directed_acyclic_graph(dag) else None

    @cached_property
    def regimes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each regime's latent, its environments and its regressors. The usual regimes come first."""
        size, (environments, latents) = len(self.parents), np.nonzero(self.hits)
        members = np.vstack([~self.hits.T, np.eye(len(self.hits), dtype=bool)[environments]])
        nodes = np.concatenate([np.arange(size), latents])
        regresses = (np.arange(len(nodes)) < size) == self.hard
        return nodes, members, self.parents[nodes] & regresses[:, None]

    def free_entries(self) -> np.ndarray:
        """The entries of a step that change the model: not a latent's scale, nor a rotation of untargeted ones."""
        untargeted = ~self.targeted
        return ~np.eye(len(untargeted), dtype=bool) & ~np.triu(np.outer(untargeted, untargeted))

    def regime_of(self) -> np.ndarray:
        """[environment, latent]: its place among the regimes."""
        regime = np.tile(np.arange(len(self.parents)), (len(self.hits), 1))
        regime[self.hits] = len(self.parents) + np.arange(self.hits.sum())
        return regime

    def df(self) -> int:
        environments, size = self.hits.shape
        parameters = self.free_entries().sum() + 2 * len(self.regimes[0]) + self.regimes[2].sum()
        return int(environments * size * (size + 3) // 2 - parameters)


class Fit:
    """A design at a given encoder. A step E moves the encoder to (I + E) @ encoder."""

    def __init__(self, moments: Moments, design: Design, encoder: np.ndarray, pooled: tuple | None = None) -> None:
        self.moments, self.design = moments, design
        self.encoder = encoder = encoder / np.linalg.norm(encoder, axis=1, keepdims=True)
        nodes, members, regressors = design.regimes
        self.pooled = pooled or moments.pooled(members)
        self.rows, identity = self.pooled[0], np.eye(moments.size)
        self.covariances = encoder @ self.pooled[2] @ encoder.T
        self.inverses, some = np.zeros_like(self.covariances), regressors.any(1)  # of each regime's regressors
        among = regressors[some, :, None] & regressors[some, None, :]
        self.inverses[some] = among * np.linalg.inv(np.where(among, self.covariances[some], identity))
        self.projections = self.inverses @ self.covariances
        self.coefficients = self.projections[np.arange(len(nodes)), :, nodes]
        self.residuals = identity[nodes] - self.coefficients  # as sums of latents
        self.with_residual = np.einsum("rab,rb->ra", self.covariances, self.residuals)
        self.variances = np.maximum(np.einsum("ra,ra->r", self.residuals, self.with_residual), 1e-300)
        volume = 2 * moments.rows.sum() * np.linalg.slogdet(encoder)[1]
        self.deviance = float(self.rows @ np.log(self.variances) - volume - moments.saturated)

    def stepped(self, step: np.ndarray) -> Fit:
        move = np.eye(self.moments.size)
        move[self.design.free_entries()] = step
        return Fit(self.moments, self.design, move @ self.encoder, self.pooled)

    @cached_property
    def derivatives(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The deviance's gradient and Hessian in the free entries of a step, and a positive scale for each entry."""
        m, total, w, c = self.moments.size, self.moments.rows.sum(), self.residuals, self.with_residual
        weight = 2 * self.rows / self.variances

        def summed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.tensordot(weight[:, None, None] * first, second, (0, 0))

        def outer(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return first[:, :, None] * second[:, None, :]

        squares, products = outer(w, w), outer(c, c)
        partial = self.covariances - self.covariances @ self.projections - 2 * products / self.variances[:, None, None]
        hessian = (summed(squares, partial) - summed(self.inverses, products)).transpose(0, 2, 1, 3)
        cross = summed(self.projections, outer(c, w)).transpose(0, 2, 3, 1)
        hessian = (hessian - cross - cross.transpose(2, 3, 0, 1)).reshape(m * m, m * m)
        hessian[np.arange(m * m), np.arange(m * m).reshape(m, m).T.ravel()] += 2 * total
        scale = (weight[:, None] * w**2).T @ self.covariances.diagonal(0, 1, 2)
        free = self.design.free_entries()
        return ((weight[:, None] * w).T @ c)[free], hessian[np.ix_(free.ravel(), free.ravel())], scale[free]

    def solve(self, right: np.ndarray, damping: float) -> tuple[np.ndarray, float]:
        """Solve with the Hessian, damped at least this much and enough to be positive definite."""
        _, hessian, scale = self.derivatives
        while len(scale):
            root, failed = dpotrf(hessian + np.diag(damping * scale), lower=True)
            if not failed:
                return dpotrs(root, right, lower=True)[0], damping
            damping = max(4 * damping, 1e-4)
        return right, damping

    def coefficient_covariance(self) -> np.ndarray:
        """Of `coefficients[regressors]`, allowing for the uncertainty of the encoder."""
        regime, regressor = np.nonzero(self.design.regimes[2])
        slopes = self.inverses[regime, regressor, :, None] * self.with_residual[regime, None, :]
        slopes += self.residuals[regime, :, None] * self.projections[regime, regressor, None, :]
        slopes = slopes[:, self.design.free_entries()]
        own = (self.variances / self.rows)[regime, None] * self.inverses[regime[:, None], regressor[:, None], regressor]
        return own * (regime[:, None] == regime) + 2 * slopes @ self.solve(slopes.T, 1e-8)[0]

    def score_statistics(self, regimes: np.ndarray) -> np.ndarray:
        """(regimes, latents): the fall in deviance if the latent became a regressor there (Rao's score test).

        The encoder is free to move. Under weak interventions it has tilted to hide most of a missing edge.
        """
        weight = (2 * self.rows / self.variances)[regimes, None]
        partial = np.eye(self.moments.size) - self.projections[regimes].mT  # each latent less its fit by the regressors
        with_partial, with_residual = partial @ self.covariances[regimes], self.with_residual[regimes]
        cross = partial[..., None] * with_residual[:, None, None]
        cross += self.residuals[regimes, None, :, None] * with_partial[:, :, None]
        cross = (weight[..., None] * cross[:, :, self.design.free_entries()]).reshape(weight.size * len(partial.T), -1)
        absorbed = (cross * self.solve(cross.T, 1e-8)[0].T).sum(1).reshape(with_residual.shape)
        information = weight * np.maximum(with_partial.diagonal(0, 1, 2), 1e-12)
        return (weight * with_residual) ** 2 / np.maximum(information - absorbed, LEAST_INFORMATION * information) / 2

    def implied(self) -> tuple[np.ndarray, np.ndarray]:
        """The model's mean and covariance of the latents in each environment."""
        regime = self.design.regime_of()
        intercepts = np.einsum("ra,ra->r", self.residuals, self.pooled[1] @ self.encoder.T)
        effects = np.linalg.inv(self.residuals[regime])
        covariances = effects * self.variances[regime][:, None, :] @ effects.transpose(0, 2, 1)
        return np.einsum("kab,kb->ka", effects, intercepts[regime]), covariances


def maximise(moments: Moments, design: Design, encoder: np.ndarray, useless_above: float = np.inf) -> Fit:
    """Damped Newton steps from this encoder, until they gain nothing or `useless_above` is out of reach."""
    fit, damping, gained = Fit(moments, design, encoder), 1e-5, np.inf
    for _ in range(MOST_STEPS):
        gradient = fit.derivatives[0]
        step, damping = fit.solve(-gradient, damping)
        promised = -step @ gradient / 2
        if promised < 1e-4 or fit.deviance - 10 * max(promised, gained) > useless_above:
            break
        trial = fit.stepped(step * min(1, 0.5 / np.abs(step).max()))
        if trial.deviance < fit.deviance:
            fit, damping, gained = trial, damping / 8, fit.deviance - trial.deviance
            if gained < 1e-3 + 1e-6 * fit.deviance:
                break
        else:
            damping = max(8 * damping, 1e-3)
    return fit


def without_leftover(fit: Fit) -> Fit:
    """The same design, fitted where the measurement noise that is left in the moments cannot pass for misfit.

    Noise is left where it is most of the variance, as along a latent that an intervention has quietened. It ties that
    latent to its former parents, which enough rows detect. So it is exchanged for as much independent noise in each
    mechanism, which keeps the covariances invertible and changes no weight.
    """
    moments, regime = fit.moments, fit.design.regime_of()
    if moments.leftover is None:
        return fit
    for _ in range(LEFTOVER_ROUNDS):
        to_noises, added = fit.residuals[regime] @ fit.encoder, np.zeros(len(fit.rows))
        np.maximum.at(added, regime, np.einsum("kia,kab,kib->ki", to_noises, moments.leftover, to_noises))
        effects = np.linalg.inv(to_noises)
        change = effects * added[regime][:, None] @ effects.mT - moments.leftover
        exchanged = replace(
            moments, covariances=moments.covariances + change, noise=moments.noise - change, leftover=None
        )
        fit = maximise(exchanged, fit.design, fit.encoder)
    return fit
