"""Each environment's mean and covariance, in coordinates in which the control is white."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, digamma

from causalrep.errors import InputError
from causalrep.stats.design_effect import contrasts, product_effects, products
from causalrep.study.design.environments import Environments

# Keeps the likelihood finite where an intervention clamps a latent to a constant.
JITTER = 1e-5
# An environment with fewer rows than this for each dimension borrows the rest from the control's covariance.
ROWS_A_DIMENSION = 3
# A share of variance that is the error of arithmetic.
NO_VARIANCE = 1e-12
# The probability of taking any unchanged environment for a changed one.
LEVEL = 0.002


class Replication(NamedTuple):
    """What the independent units say of each environment's difference from the control."""

    shrinkage: np.ndarray  # of its mean, which units blur more than its covariance
    of_mean: np.ndarray  # whether the difference holds across the units
    of_covariance: np.ndarray


@dataclass(frozen=True, eq=False)
class Moments:
    """The means and covariances of m coordinates by environment, with their errors. Environment 0 is the control."""

    rows: np.ndarray  # (environments,): as many independent rows would tell as much
    means: np.ndarray  # (environments, m)
    covariances: np.ndarray  # (environments, m, m), less the measurement noise
    noise: np.ndarray  # (environments, m, m), what was taken out
    tails: float = 1.0  # by how much the rows' kurtosis inflates a test of covariances
    replication: Replication | None = None  # where rows share units
    leftover: np.ndarray | None = None  # (environments, m, m): noise that is still in `covariances`, if any is

    @property
    def size(self) -> int:
        return self.means.shape[1]

    @cached_property
    def second(self) -> np.ndarray:
        return self.covariances + self.means[:, :, None] * self.means[:, None, :]

    @cached_property
    def saturated(self) -> float:
        return float(self.rows @ np.linalg.slogdet(self.covariances)[1])

    def mapped(self, encoder: np.ndarray) -> Moments:
        """The moments of `encoder @ y`."""
        covariances, noise = (encoder @ matrices @ encoder.T for matrices in (self.covariances, self.noise))
        leftover = None if self.leftover is None else encoder @ self.leftover @ encoder.T
        return replace(self, means=self.means @ encoder.T, covariances=covariances, noise=noise, leftover=leftover)

    def subset(self, kept: np.ndarray) -> Moments:
        replication = self.replication and Replication(*(part[kept] for part in self.replication))
        parts = self.rows[kept], self.means[kept], self.covariances[kept], self.noise[kept]
        return Moments(*parts, self.tails, replication, None if self.leftover is None else self.leftover[kept])

    def counting_units(self, white: np.ndarray, groups: np.ndarray, units: np.ndarray) -> Moments:
        """With the effective rows of the covariances, and means shrunk to the error that so many rows would have.

        The size of a shift is a free parameter, so this changes only its weight as evidence.
        """
        white, units, groups = white[groups >= 0], units[groups >= 0], groups[groups >= 0]
        centred = white - np.array([white[groups == k].mean(0) for k in range(len(self.rows))])[groups]
        means, covariances = contrasts(white, groups, units), contrasts(centred, groups, units, products)
        effects = np.maximum(covariances.effects, product_effects(centred[groups == 0], units[groups == 0]).mean())
        shrinkage = np.sqrt(np.minimum(effects / means.effects, 1))
        replication = Replication(shrinkage, means.stand_out, covariances.stand_out)
        return replace(self, rows=self.rows / effects, means=self.means * shrinkage[:, None], replication=replication)

    def unshrunk(self) -> Moments:
        """With the means as they were measured."""
        return replace(self, means=self.means / self.replication.shrinkage[:, None]) if self.replication else self

    def pooled(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows, means and covariances of the unions of environments in `members` (unions, environments)."""
        weights = members * self.rows
        rows = weights.sum(1)
        means = weights @ self.means / rows[:, None]
        second = np.tensordot(weights, self.second, 1) / rows[:, None, None]
        return rows, means, second - means[:, :, None] * means[:, None, :]

    def small_sample_excess(self) -> np.ndarray:
        """By how much each environment's deviance exceeds its degrees of freedom on average, for want of rows."""
        m, rows = self.size, np.maximum(self.rows, ROWS_A_DIMENSION * self.size)
        expected = -rows * (digamma((rows[:, None] - 1 - np.arange(m)) / 2) - np.log(rows[:, None] / 2)).sum(1)
        return expected - m * (m + 3) / 2

    @cached_property
    def changes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each environment's χ² against the control: of its mean (m df), and of its covariance (m(m + 1)/2 df)."""
        measured, m = self.covariances + self.noise, self.size
        rows = self.rows + self.rows[0]
        share = (self.rows / rows)[:, None, None]
        within = share * measured + (1 - share) * measured[0]
        shifts = self.means - self.means[0]
        distance = np.einsum("ki,ki->k", shifts, np.linalg.solve(within, shifts[..., None])[..., 0])
        of_means = rows * np.log1p(self.rows * self.rows[0] / rows**2 * distance)
        own = np.linalg.slogdet(measured)[1]
        of_covariances = rows * np.linalg.slogdet(within)[1] - self.rows * own - self.rows[0] * own[0]
        df, excess = m * (m + 1) / 2, self.small_sample_excess()
        return of_means, of_covariances * df / (df + excess + excess[0]) / self.tails

    def changed(self) -> tuple[np.ndarray, np.ndarray]:
        """Which environments differ from the control in their means, and which in their covariances."""
        level, m = LEVEL / len(self.rows), self.size
        means, covariances = self.changes[0] > chdtri(m, level), self.changes[1] > chdtri(m * (m + 1) / 2, level)
        if self.replication:
            return means & self.replication.of_mean, covariances & self.replication.of_covariance
        return means, covariances


class Whitened(NamedTuple):
    """The moments of `whitener @ (scores - centre)`, which is standard in the control once its noise is taken out."""

    moments: Moments
    whitener: np.ndarray  # (m, m)
    centre: np.ndarray  # (m,)


def environment_moments(
    scores: np.ndarray,
    groups: Environments,
    noise: np.ndarray | None,
    units: np.ndarray | None,
    unadjusted: np.ndarray | None = None,
) -> Whitened:
    """Return `group_moments` of the rows that have scores, with errors that count the independent units.

    Args:
        scores: (rows, m), NaN in a row without measurements.
        groups: The environments, the control first.
        noise: The covariance (environments, m, m) of the scores' measurement error, or None.
        units: Each row's unit, or None where rows are independent.
        unadjusted: The scores with the units' own offsets left in, if those were adjusted for.
    """
    members = np.where(np.isnan(scores).any(1), -1, groups.groups)
    for group in np.flatnonzero(np.bincount(members + 1, minlength=len(groups.names) + 1)[1:] < 2):
        raise InputError(f"The environment {groups.names[group]!r} has next to no measurements. Take its rows out.")
    moments, whitener, centre = group_moments(scores, members, noise)
    if units is not None:
        white = ((scores if unadjusted is None else unadjusted) - centre) @ whitener.T
        moments = moments.counting_units(white, members, units)
    return Whitened(moments, whitener, centre)


def group_moments(scores: np.ndarray, groups: np.ndarray, noise: np.ndarray | None = None) -> Whitened:
    """Return the moments of independent rows (rows, m) in groups numbered from the control's 0; -1 is left out."""
    m = scores.shape[1]
    noise = np.zeros((groups.max() + 1, m, m)) if noise is None else noise
    parts = [scores[groups == group] for group in range(len(noise))]
    rows, means = np.array([len(part) for part in parts], float), np.array([part.mean(0) for part in parts])
    covariances = np.array([(part - mean).T @ (part - mean) / len(part) for part, mean in zip(parts, means)])
    within = np.tensordot(rows / rows.sum(), covariances, 1)
    _refuse_constants(within, np.cov(means.T, aweights=rows, bias=True))
    own = np.minimum(rows / (ROWS_A_DIMENSION * m), 1)[:, None, None]
    control = own[0] * covariances[0] + (1 - own[0]) * within + JITTER * within
    covariances = own * covariances + (1 - own) * control + JITTER * control
    removed, leftover = np.swapaxes([_removable(*pair) for pair in zip(covariances, noise)], 0, 1)
    whitener = np.linalg.inv(np.linalg.cholesky(covariances[0] - removed[0]))
    moments = Moments(rows, means - means[0], covariances - removed, removed, _tails(parts, means, covariances))
    moments = replace(moments, leftover=leftover if leftover.any() else None)
    return Whitened(moments.mapped(whitener), whitener, means[0])


def _refuse_constants(within: np.ndarray, between: np.ndarray) -> None:
    if np.linalg.eigvalsh(within)[0] <= NO_VARIANCE * np.trace(within + between):
        raise InputError(
            "A combination of the columns differs between the environments and is constant within each, as an offset "
            "that belongs to an environment's batch is. It cannot be told from the interventions: take the offset "
            "out, or leave out the columns that have it with --exclude."
        )


def _removable(covariance: np.ndarray, noise: np.ndarray) -> list[np.ndarray]:
    """The noise up to half the variance in any direction, so that more than sampling error is left; and the rest."""
    root = np.linalg.cholesky(covariance)
    shares, directions = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, noise).T))
    return [(root @ directions * np.clip(part, 0, 0.5)) @ (root @ directions).T for part in (shares, shares - 0.5)]


def _tails(parts: list[np.ndarray], means: np.ndarray, covariances: np.ndarray) -> float:
    """From Mardia's kurtosis of the control, which is 1 for Gaussian rows."""
    m = len(means[0])
    white = np.linalg.solve(np.linalg.cholesky(covariances[0]), (parts[0] - means[0]).T)
    return max(float((((white**2).sum(0) ** 2).mean() - m) / (m * (m + 1))), 1.0)
