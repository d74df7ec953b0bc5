"""One pass over a study's rows: the sums that every pairwise statistic needs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from causalrep.study import Study
from causalrep.study.study import CHUNK_CELLS

ADDITIVE = ("powers", "products", "own_powers", "tables", "by_level", "complete")
# From here on, products with squares and cubes are formed in single precision, twice as fast. They only serve to judge
# curvature, and their rounding is a thousandth of their sampling error.
MANY_ROWS = 500_000


@dataclass
class PairSums:
    """Sums over the rows in which both columns of a pair were seen. Covariates count as further continuous columns.

    Continuous values enter as `y = (x - origin) / unit`, so that powers of large values lose no digits.
    """

    continuous: np.ndarray  # (c,) column numbers
    ordinal: np.ndarray  # (o,) column numbers
    levels: np.ndarray  # (o, levels), padded with NaN
    origin: np.ndarray  # (c,)
    unit: np.ndarray  # (c,)
    powers: np.ndarray  # (4, c, c): [k, i, j] = Σ y_j^k where i was seen
    products: np.ndarray  # (3, c, c): [k, i, j] = Σ y_i · y_j^(k + 1)
    own_powers: np.ndarray  # (7, c): Σ y^k
    tables: np.ndarray  # (o, levels, o, levels) counts
    by_level: np.ndarray  # (3, o, levels, c): Σ y^k within each level
    complete: np.ndarray  # the Gram matrix of a constant and all columns' raw values, over the rows without a gap
    low: np.ndarray  # (columns,) the extremes, by which columns on disk are checked in the same pass
    high: np.ndarray

    def merged(self, other: PairSums) -> PairSums:
        added = {name: getattr(self, name) + getattr(other, name) for name in ADDITIVE}
        return replace(self, **added, low=np.fmin(self.low, other.low), high=np.fmax(self.high, other.high))


def sum_pairs(study: Study) -> PairSums:
    """Read the rows once, unless that was done as the study was read."""
    if isinstance(study.sums, PairSums):
        return study.sums
    with np.errstate(invalid="ignore", over="ignore"):  # an infinite value on disk is only found by this pass
        return reduce(PairSums.merged, study.each_partition(_sum, *_origins(study), study.rows >= MANY_ROWS))


def _chunks(study: Study) -> Iterator[np.ndarray]:
    # Powers and indicators take several times a chunk's memory; smaller chunks stay in the cache.
    for chunk in study.chunks(max(1024, CHUNK_CELLS // (20 * (len(study.columns) + len(study.covariates))))):
        yield np.hstack([chunk.values, chunk.covariates]) if study.covariates else chunk.values


def _is_ordinal(study: Study) -> np.ndarray:
    return np.array([*(column.kind != "continuous" for column in study.columns), *[False] * len(study.covariates)])


def _origins(study: Study) -> tuple[np.ndarray, np.ndarray]:
    """Each continuous column's origin and unit, from the first rows that have it."""
    continuous = np.flatnonzero(~_is_ordinal(study))
    origin, unit = np.full(len(continuous), np.nan), np.ones(len(continuous))
    pending = np.ones(len(continuous), bool)
    for values in _chunks(study):
        for k in np.flatnonzero(pending):
            if len(first := values[~np.isnan(values[:, continuous[k]]), continuous[k]]):
                origin[k], unit[k], pending[k] = first.mean(), np.ptp(first) or 1.0, False
        if not pending.any():
            break
    return origin, unit


def _sum(study: Study, origin: np.ndarray, unit: np.ndarray, is_long: bool) -> PairSums:
    sums = _zeros(study, origin, unit)
    continuous, ordinal, per_unit = sums.continuous, sums.ordinal, 1 / unit
    with np.errstate(invalid="ignore", over="ignore"):
        for values in _chunks(study):
            np.fmin(sums.low, np.fmin.reduce(values), out=sums.low)
            np.fmax(sums.high, np.fmax.reduce(values), out=sums.high)
            y = (values[:, continuous] if len(ordinal) else values) - origin
            y *= per_unit
            if len(ordinal) or not _added_without_gaps(sums, y, is_long):
                _add(sums, y, values[:, ordinal])
    return sums


def _zeros(study: Study, origin: np.ndarray, unit: np.ndarray) -> PairSums:
    is_ordinal = _is_ordinal(study)
    ordinal, continuous = np.flatnonzero(is_ordinal), np.flatnonzero(~is_ordinal)
    o, c, width = len(ordinal), len(continuous), max((len(study.columns[j].levels) for j in ordinal), default=2)
    levels = np.full((o, width), np.nan)
    for row, j in zip(levels, ordinal):
        row[: len(study.columns[j].levels)] = study.columns[j].levels
    shapes = [(4, c, c), (3, c, c), (7, c), (o, width, o, width), (3, o, width, c), (o + c + 1, o + c + 1)]
    return PairSums(continuous, ordinal, levels, origin, unit, *map(np.zeros, shapes), *np.full((2, o + c), np.nan))


def _added_without_gaps(sums: PairSums, y: np.ndarray, is_long: bool) -> bool:
    """Continuous rows without a gap need no masks, and their Gram matrix only once."""
    total = y.sum(0)
    if np.isnan(total).any():
        return False
    gram, square = y.T @ y, y * y
    cube = square * y
    higher = [np.vecdot(power, cube, axis=0) for power in (y, square, cube)]
    own = np.array([np.full(len(total), len(y)), total, gram.diagonal(), np.vecdot(y, square, axis=0), *higher])
    kind = np.float32 if is_long and own[4].max() < np.finfo(np.float32).max else float
    first = y.astype(kind, copy=False).T
    sums.own_powers += own
    sums.powers += own[:4, None]
    for k, product in enumerate([gram, *(first @ power.astype(kind, copy=False) for power in (square, cube))]):
        sums.products[k] += product
    sums.complete[0, 0] += len(y)
    sums.complete[0, 1:] += total
    sums.complete[1:, 0] += total
    sums.complete[1:, 1:] += gram
    return True


def _add(sums: PairSums, y: np.ndarray, answers: np.ndarray) -> None:
    values = np.ones((len(y), len(sums.complete)), order="F")
    values[:, 1 + sums.continuous], values[:, 1 + sums.ordinal] = y, answers - sums.levels[:, 0]
    whole = values[~np.isnan(values).any(1)]
    sums.complete += whole.T @ whole
    gaps = np.isnan(y)
    seen, y = (~gaps).astype(float), np.where(gaps, 0.0, y)
    _add_powers(sums, seen, y)
    if len(sums.ordinal):
        hot = (answers[:, :, None] == sums.levels).reshape(len(y), -1).astype(np.float32)
        sums.tables += (hot.T @ hot).reshape(sums.tables.shape)
        for k, power in enumerate([seen, y, y * y] if y.shape[1] else []):
            sums.by_level[k] += (hot.T @ power).reshape(sums.by_level.shape[1:])


def _add_powers(sums: PairSums, seen: np.ndarray, y: np.ndarray) -> None:
    square = y * y
    cube, complete = square * y, seen.all()
    for k, power in enumerate([seen, y, square, cube]):
        total = power.sum(0)
        sums.own_powers[k] += total
        sums.powers[k] += total if complete else seen.T @ power
        if k:
            sums.products[k - 1] += y.T @ power
            sums.own_powers[k + 3] += np.einsum("ij,ij->j", power, cube)
