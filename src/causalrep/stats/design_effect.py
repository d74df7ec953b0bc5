"""How much less rows tell when they share units: Kish's (1965) design effects, from cluster-robust variances.

A design effect is a statistic's variance over what it would be in independent rows. `units` and `groups` number each
row's unit and environment.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import fdtrc, ndtri, stdtrit

TINY = 1e-12
ROWS_AT_ONCE = 8192
# A change that the rows show must also stand out from the differences between units, which are often few.
# Means and covariances are tested apart, and share a level of 1%.
UNIT_LEVEL = 0.005


def typical_size(units: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean, over rows, of the size of their unit: the design effect if a unit's rows were all the same.

    With `weights`, it is the effect beyond theirs (Gabler, Häder and Lahiri 1999).
    """
    alone = max(len(units), 1) if weights is None else weights @ weights
    return float((np.bincount(units, weights).astype(float) ** 2).sum() / alone)


def design_effect(terms: np.ndarray, units: np.ndarray) -> float:
    """Of the means of `terms` (rows,) or (rows, k), pooled. It is at least 1.

    >>> twice = np.repeat(np.random.default_rng(0).normal(size=500), 2)
    >>> round(design_effect(twice, np.arange(1000) // 2), 1)
    2.0
    """
    terms = terms.reshape(len(terms), -1) - terms.mean(0)
    # The mean has absorbed this share of the variance between units.
    kept = 1 - typical_size(units) / len(units)
    return max(float((_sums(terms, units) ** 2).sum() / max(kept * (terms**2).sum(), TINY)), 1.0)


def product_effects(white: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each of some centred, uncorrelated columns (rows, columns), of its covariances with the others, pooled."""
    squares = white**2
    alone = squares.sum(1) @ squares - (squares**2).sum(0)
    together = -(_sums(squares, units) ** 2).sum(0)
    for block in _by_size(white, units):
        if block.shape[1] < block.shape[2]:  # the same sum, through the smaller of the two Gram matrices
            together += (block @ block.transpose(0, 2, 1) @ block * block).sum((0, 1))
        else:
            together += ((block.transpose(0, 2, 1) @ block) ** 2).sum((0, 1))
    return np.maximum(together / np.maximum((1 - typical_size(units) / len(units)) * alone, TINY), 1)


def intraclass_correlations(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each column, the correlation of two rows of one unit, by one-way analysis of variance."""
    sizes, centred = np.bincount(units), values - values.mean(0)
    rows, count = len(units), np.count_nonzero(sizes)
    between = (_sums(centred, units) ** 2 / np.maximum(sizes, 1)[:, None]).sum(0)
    within = ((centred**2).sum(0) - between) / max(rows - count, 1)
    shared = np.maximum(between - (count - 1) * within, 0) / max(rows - typical_size(units), 1)
    return shared / np.maximum(shared + within, TINY) * (rows > count)


def correlation_effects(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each column, of its correlation with an unrelated one that units share as much."""
    return 1 + (typical_size(units) - 1) * intraclass_correlations(values, units) ** 2


class Contrasts(NamedTuple):
    """Each group's means against those of group 0, whose own entries are the others' average."""

    effects: np.ndarray  # (groups,) design effects of the difference, at least 1
    df: np.ndarray  # what the units leave to estimate them
    p_values: np.ndarray  # of no difference, judged by how the units differ

    @property
    def stand_out(self) -> np.ndarray:
        return self.p_values < UNIT_LEVEL

    def inflation(self, level: float) -> float:
        """What to divide a test of this level by, so that it also allows for the few units behind the effect."""
        return float(self.effects[0] * (stdtrit(self.df[0], level / 2) / ndtri(level / 2)) ** 2)


def contrasts(
    values: np.ndarray, groups: np.ndarray, units: np.ndarray, terms: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> Contrasts:
    """For `values` (rows,) or (rows, k) on one scale, or `terms` of them. A unit in both groups is its own control.

    The variance is Bell and McCaffrey's (2002), and the test Box's (1954), which needs no more units than terms.
    """
    values = values.reshape(len(values), -1)
    parts = [_Group.of(values[rows], units[rows], terms) for rows in _members(groups)]
    found = np.array([_contrast(parts[0], part, parts) for part in parts[1:]]).reshape(-1, 3)
    return Contrasts(*np.vstack([[*found[:, :2].mean(0), 1.0] if len(found) else np.ones(3), found]).T)


class _Group(NamedTuple):
    mean: np.ndarray
    units: np.ndarray
    pulls: np.ndarray  # (units, k): how far each unit moves the mean
    independent: float  # the mean's total variance, were the rows independent
    df: float

    @classmethod
    def of(cls, values: np.ndarray, units: np.ndarray, terms: Callable[[np.ndarray], np.ndarray]) -> _Group:
        rows, (present, which, sizes) = len(values), np.unique(units, return_inverse=True, return_counts=True)
        sums, squares = np.zeros((len(present), terms(values[:1]).shape[1])), 0.0
        for start in range(0, rows, ROWS_AT_ONCE):
            part = terms(values[span := slice(start, start + ROWS_AT_ONCE)])
            seen, place = np.unique(which[span], return_inverse=True)
            sums[seen] += _sums(part, place)
            squares += (part**2).sum()
        mean = sums.sum(0) / rows
        pulls = (sums - np.outer(sizes, mean)) / rows / np.sqrt(np.maximum(1 - sizes / rows, 1 / rows))[:, None]
        # Large units count for more, so unequal ones are worth fewer.
        return cls(mean, present, pulls, (squares / rows - mean @ mean) / rows, max(rows / typical_size(which) - 1, 1))


def _contrast(first: _Group, second: _Group, everyone: list[_Group]) -> tuple[float, float, float]:
    units = np.union1d(first.units, second.units)
    pulls = np.zeros((len(units), len(first.mean)))
    pulls[np.searchsorted(units, first.units)] -= first.pulls
    pulls[np.searchsorted(units, second.units)] += second.pulls
    df = max(first.df, second.df)
    if lone := sum(len(group.units) == 1 for group in (first, second)):
        # A group of one unit varies as much as one unit of the group that has most.
        donor = max(everyone, key=lambda group: group.df)
        pulls, df = np.vstack([pulls, donor.pulls * np.sqrt(lone * (donor.df + 1))]), donor.df
    elif len(units) == len(first.units) + len(second.units):  # Welch's, were all units equally variable
        shares = 1 / (np.array([first.df, second.df]) + 1)
        df = float(shares.sum() ** 2 / (shares**2 / [first.df, second.df]).sum())
    gram = pulls.T @ pulls if len(pulls) > len(pulls.T) else pulls @ pulls.T
    variance = max(float(np.trace(gram)), TINY)
    # Few units span few directions, for which Huynh and Feldt (1976) allow.
    spanned = variance**2 / max(float((gram**2).sum()), TINY**2)
    dimensions = np.clip(((df + 1) * spanned - 2) / max(df - spanned, 1), 1, len(first.mean))
    ratio = ((second.mean - first.mean) ** 2).sum() / variance
    effect = variance / max(first.independent + second.independent, TINY)
    return max(effect, 1.0), df, float(fdtrc(dimensions, dimensions * df, ratio))


def products(values: np.ndarray) -> np.ndarray:
    """The squares and products of the columns, scaled so that no rotation changes their length."""
    first, second = np.triu_indices(values.shape[1])
    return values[:, first] * values[:, second] * np.where(first == second, 1, np.sqrt(2))


def nearly_independent(values: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    """The ascending numbers of as many rows of each unit as keep every column's design effect within one and a half."""
    if units is None:
        return np.arange(len(values))
    most = 1 + int(0.5 / max(intraclass_correlations(values, units).max(), TINY))
    return some_of_each(units, most)


def some_of_each(units: np.ndarray, most: int) -> np.ndarray:
    """The ascending numbers of at most so many rows of each unit, spread evenly through it."""
    place, sizes = pd.Series(units).groupby(units).cumcount().to_numpy(), np.bincount(units)[units]
    kept = np.minimum(sizes, most)
    return np.flatnonzero(place * kept % sizes < kept)


def _sums(terms: np.ndarray, units: np.ndarray) -> np.ndarray:
    return sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units))))) @ terms


def _members(groups: np.ndarray) -> list[np.ndarray]:
    """The rows of each group that has any."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def _by_size(values: np.ndarray, units: np.ndarray) -> Iterator[np.ndarray]:
    """The units of each size in turn, as an array (units, rows, columns)."""
    order = np.argsort(units, kind="stable")
    sizes = np.bincount(units)[units[order]]
    for size in np.unique(sizes):
        yield values[order[sizes == size]].reshape(-1, size, values.shape[1])
