"""Confirmatory factor analysis of several groups' means and covariances, by maximum likelihood (Jöreskog 1971).

Groups meet only in the parameters that they share. So a step of Fisher scoring solves one small system for each group
and one for what is shared, and the work is linear in the groups.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from causalrep.stats.test import Test

# A fit ends when a step promises less χ² than this. One that runs longer follows an item's variance towards zero.
TOLERANCE, MOST_STEPS = 0.005, 40
# No group is the reference, so the factors' origin and unit are free. The ridge keeps a step from moving them.
RIDGE = 1e-6


class GroupMoments(NamedTuple):
    """An item that a group never saw has mean zero there, and the row and column of an identity matrix."""

    means: np.ndarray  # (groups, items)
    covariances: np.ndarray  # (groups, items, items)
    rows: np.ndarray  # (groups,) independent ones
    seen: np.ndarray  # (groups, items, items) the pairs that rows show

    @property
    def asked(self) -> np.ndarray:
        return np.einsum("gii->gi", self.seen)

    def take(self, groups: np.ndarray) -> GroupMoments:
        return GroupMoments(*(part[groups] for part in self))

    def select(self, items: np.ndarray) -> GroupMoments:
        block = np.ix_(np.arange(len(self.rows)), items, items)
        return GroupMoments(self.means[:, items], self.covariances[block], self.rows, self.seen[block])

    def chi_squares(self, means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
        """Return each group's χ² (groups,) against these moments; infinite where they are no covariances."""
        try:
            roots = np.linalg.cholesky(covariances)
        except np.linalg.LinAlgError:
            is_proper = np.linalg.eigvalsh(covariances)[:, 0] > 1e-8
            proper = np.where(is_proper[:, None, None], covariances, self.covariances)
            return np.where(is_proper, self.chi_squares(means, proper), np.inf)
        gaps = self.means - means
        trace = np.einsum("gij,gij->g", np.linalg.inv(covariances), self.covariances + gaps[:, None] * gaps[..., None])
        log_ratio = 2 * np.log(np.einsum("gii->gi", roots)).sum(1) - np.linalg.slogdet(self.covariances)[1]
        return self.rows * (trace + log_ratio - gaps.shape[1])

    def baseline(self) -> float:
        """Return the χ² of unrelated items, less its degrees of freedom."""
        logs = np.log(np.einsum("gii->gi", self.covariances)).sum(1) - np.linalg.slogdet(self.covariances)[1]
        return float(self.rows @ logs - np.triu(self.seen, 1).sum())


class Parameters(NamedTuple):
    """Items = intercepts + loadings · factors + residuals. The first axis of each array is the group."""

    residuals: np.ndarray  # (groups, items, items)
    factors: np.ndarray  # (groups, factors, factors) their covariances
    loadings: np.ndarray  # (groups, items, factors)
    intercepts: np.ndarray  # (groups, items)
    means: np.ndarray  # (groups, factors)

    def implied(self, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the items' means and covariances, laid out as in `GroupMoments`."""
        means = self.intercepts + np.vecdot(self.loadings, self.means[:, None])
        covariances = self.loadings @ self.factors @ self.loadings.mT + self.residuals
        return means * asked, np.where(asked[:, None] & asked[..., None], covariances, np.eye(asked.shape[1]))


@dataclass(frozen=True, eq=False)
class GroupFit:
    data: GroupMoments
    parameters: Parameters
    chi_square: float
    df: int
    has_converged: bool

    @cached_property
    def indices(self) -> dict[str, float]:
        """χ², df, p, CFI, RMSEA and SRMR, as lavaan defines them for several groups with means."""
        data, excess = self.data, max(self.chi_square - self.df, 0.0)
        means, covariances = self.parameters.implied(data.asked)
        std = np.sqrt(np.einsum("gii->gi", data.covariances))
        left, cells = (data.covariances - covariances) / std[:, None] / std[..., None], np.triu(data.seen)
        squares = (cells * left**2).sum((1, 2)) + (((data.means - means) / std) ** 2).sum(1)
        return {
            "chi_square": self.chi_square,
            "df": self.df,
            "p_value": Test.chi_square(self.chi_square, self.df).p_value,
            "cfi": 1 - excess / max(data.baseline(), excess, 1e-12),
            "rmsea": float(np.sqrt(excess / self.df / data.rows.mean())) if self.df else 0.0,
            "srmr": float(np.average(np.sqrt(squares / (cells.sum((1, 2)) + data.asked.sum(1))), weights=data.rows)),
        }


def fit_groups(
    data: GroupMoments, start: Parameters, equal_loadings: np.ndarray, equal_intercepts: np.ndarray
) -> GroupFit:
    """Return the fit in which these items have the same loadings, or intercepts, in all groups.

    Args:
        data: The groups' moments.
        start: It obeys the equalities. A loading or residual covariance that is zero there stays zero.
        equal_loadings: (items,) With none, each factor keeps its variance. Otherwise each factor needs one.
        equal_intercepts: (items,) The same for the factors' means.
    """
    layout, asked, found = _Layout(start, equal_loadings, equal_intercepts), data.asked, start
    chi_squares = data.chi_squares(*found.implied(asked))
    for _ in range(MOST_STEPS):
        gradient, information = layout.scores(data, found)
        step = _solved(gradient, information, layout.is_shared)
        if has_converged := bool((step * gradient).sum() < TOLERANCE):
            break
        lengths = np.ones(len(step))
        while True:
            moved = layout.moved(found, step * lengths[:, None])
            rise = (new := data.chi_squares(*moved.implied(asked))) - chi_squares
            is_worse = (rise.sum() if layout.is_shared.any() else rise) > 1e-6 * (1 + chi_squares.mean())
            if not is_worse.any():
                break
            lengths = np.where(is_worse, lengths / 2, lengths)
        found, chi_squares = moved, new
    is_used = np.einsum("gii->gi", information) > 0
    free = is_used[:, ~layout.is_shared].sum() + is_used[:, layout.is_shared].any(0).sum()
    free -= start.means.shape[1] * (int(equal_loadings.any()) + int(equal_intercepts.any()))
    df = max(int(np.triu(data.seen).sum() + asked.sum() - free), 0)
    return GroupFit(data, found, max(float(chi_squares.sum()), 0.0), df, has_converged)


class _Layout:
    """The free parameters of a group, in the order of `Parameters`.

    Each moves the covariances by `u v' + v u'` and the means by a multiple of `w`, where u, v and w are columns of
    [I, loadings, loadings · factors]. All derivatives are therefore entries of two small products of that basis.
    """

    def __init__(self, start: Parameters, equal_loadings: np.ndarray, equal_intercepts: np.ndarray) -> None:
        _, p, k = start.loadings.shape
        residuals, loadings = np.nonzero(np.triu(start.residuals.any(0))), np.nonzero(start.loadings.any(0))
        factors, means = np.triu_indices(k, int(not equal_loadings.any())), np.arange(k * equal_intercepts.any())
        self.places: tuple[tuple[np.ndarray, ...], ...] = (residuals, factors, loadings, (np.arange(p),), (means,))
        self.u = np.r_[residuals[0], p + factors[0], loadings[0]]
        self.v = np.r_[residuals[1], p + factors[1], p + k + loadings[1]]
        self.w, self.loaded = np.r_[loadings[0], np.arange(p), p + means], loadings[1]
        own = np.zeros(len(self.u) - len(self.loaded), bool)
        self.is_shared = np.r_[own, equal_loadings[loadings[0]], equal_intercepts, np.zeros(len(means), bool)]

    def scores(self, data: GroupMoments, at: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """Each group's gradient (groups, parameters) of the log-likelihood, and its expected information."""
        (means, covariances), u, v, w = at.implied(data.asked), self.u, self.v, self.w
        identity = np.broadcast_to(np.eye(means.shape[1]), covariances.shape)
        basis = np.concatenate([identity, at.loadings, at.loadings @ at.factors], 2) * data.asked[..., None]
        weighted, gaps = np.linalg.inv(covariances) @ basis, data.means - means
        gram = basis.mT @ weighted * np.sqrt(data.rows)[:, None, None]
        misfit = weighted.mT @ (data.covariances + gaps[:, None] * gaps[..., None] - covariances) @ weighted
        multiples = np.c_[at.means[:, self.loaded], np.ones((len(means), len(w) - len(self.loaded)))]
        size, first, last = len(self.is_shared), slice(len(u)), slice(-len(w), None)
        gradient, information = np.zeros((len(means), size)), np.zeros((len(means), size, size))
        gradient[:, first] = misfit[:, u, v]
        gradient[:, last] += np.vecdot(weighted.mT, gaps[:, None])[:, w] * multiples
        by_u, by_v = gram.take(u, 1), gram.take(v, 1)
        information[:, first, first] = by_u.take(u, 2) * by_v.take(v, 2) + by_u.take(v, 2) * by_v.take(u, 2)
        multiples = multiples * data.rows[:, None] ** 0.25
        information[:, last, last] += gram.take(w, 1).take(w, 2) * multiples[:, None] * multiples[..., None]
        return gradient * data.rows[:, None], information

    def moved(self, at: Parameters, step: np.ndarray) -> Parameters:
        changes = [np.zeros(part.shape) for part in at]
        ends = np.cumsum([len(place[0]) for place in self.places])
        for change, place, part in zip(changes, self.places, np.split(step, ends[:-1], 1)):
            np.moveaxis(change, 0, -1)[place] = part.T
        changes[:2] = [change + change.mT for change in changes[:2]]
        return Parameters(*map(np.add, at, changes))


def _solved(gradient: np.ndarray, information: np.ndarray, is_shared: np.ndarray) -> np.ndarray:
    """The step (groups, parameters), by eliminating each group's own parameters from the system of the shared ones."""
    own, shared = np.flatnonzero(~is_shared), np.flatnonzero(is_shared)
    of_own = information.take(own, 1)
    cross = of_own.take(shared, 2)
    solved = np.linalg.solve(_ridged(of_own.take(own, 2)), np.concatenate([cross, gradient[:, own, None]], 2))
    taken = np.tensordot(cross, solved, ((0, 1), (0, 1)))
    left = _ridged(information.sum(0)[np.ix_(shared, shared)]) - taken[:, :-1]
    step = np.empty(gradient.shape)
    step[:, shared] = common = np.linalg.solve(left, gradient[:, shared].sum(0) - taken[:, -1])
    step[:, own] = solved[..., -1] - solved[..., :-1] @ common
    return step


def _ridged(information: np.ndarray) -> np.ndarray:
    diagonal = np.einsum("...ii->...i", information)
    diagonal += RIDGE * (diagonal + 1)
    return information
