"""One pass over a study's rows: the sums that every pairwise statistic needs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from causalrep.study import Study
from causalrep.study.study import CHUNK_CELLS

ADDITIVE = ("powers", "products", "tables", "by_level", "complete", "together")
# Cubes and beyond would take most of the pass, and only serve to judge curvature and skewness. About so many rows,
# spread over the whole table, show a hundredth of the least curvature that matters.
SHAPE_ROWS = 100_000
GOLDEN = 2654435769  # 2³² over the golden ratio: its multiples spread evenly, and fall in step with no period


class Shape(NamedTuple):
    """Higher powers of the continuous columns."""

    powers: np.ndarray  # (4, c, c): [k, i, j] = Σ y_j^k where i was seen
    products: np.ndarray  # (3, c, c): [k, i, j] = Σ y_i · y_j^(k + 1)
    own_powers: np.ndarray  # (7, c): Σ y^k


@dataclass
class PairSums:
    """Sums over the rows in which both columns of a pair were seen. Covariates count as further continuous columns.

    Continuous values enter as `y = (x - origin) / unit`, so that powers of large values lose no digits. Each row counts
    by its weight, with mean one, except in `complete` and `together`.
    """

    continuous: np.ndarray  # (c,) column numbers
    ordinal: np.ndarray  # (o,) column numbers
    levels: np.ndarray  # (o, levels), padded with NaN
    origin: np.ndarray  # (c,)
    unit: np.ndarray  # (c,)
    shape: Shape
    powers: np.ndarray  # (3, c, c): [k, i, j] = Σ y_j^k where i was seen
    products: np.ndarray  # (c, c): Σ y_i · y_j
    tables: np.ndarray  # (o, levels, o, levels) counts
    by_level: np.ndarray  # (3, o, levels, c): Σ y^k within each level
    complete: np.ndarray  # the Gram matrix of a constant and all columns' raw values, over the rows without a gap
    together: np.ndarray  # (columns, columns) the rows that have both, if they are weighted; otherwise zeros
    low: np.ndarray  # (columns,) the extremes, by which columns on disk are checked in the same pass
    high: np.ndarray
    spaced: tuple[np.ndarray, ...]  # of a study on disk, the values in its `spaced_rows`, in parts

    def merged(self, other: PairSums) -> PairSums:
        added = {name: getattr(self, name) + getattr(other, name) for name in ADDITIVE}
        shape = Shape(*map(np.add, self.shape, other.shape))
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return replace(self, **added, shape=shape, low=low, high=high, spaced=self.spaced + other.spaced)


def sum_pairs(study: Study) -> PairSums:
    """Read the rows once, unless that was done as the study was read."""
    if isinstance(study.sums, PairSums):
        return study.sums
    hashed = np.arange(study.rows, dtype=np.uint32) * np.uint32(GOLDEN)
    for_shape = hashed < 2**32 * SHAPE_ROWS // max(study.rows, 1)
    to_keep = np.zeros(study.rows, bool)
    to_keep[study.spaced_rows] = study.is_on_disk
    weights = np.empty((study.rows, 0)) if study.weights is None else study.row_weights[:, None]
    by_row = [for_shape, to_keep, weights]
    with np.errstate(invalid="ignore", over="ignore"):  # an infinite value on disk is only found by this pass
        return reduce(PairSums.merged, study.each_partition(_sum, *_origins(study), by_row=by_row))


def _chunks(study: Study) -> Iterator[tuple[slice, np.ndarray]]:
    # Powers and indicators take several times a chunk's memory; smaller chunks stay in the cache.
    for chunk in study.chunks(max(1024, CHUNK_CELLS // (5 * (len(study.columns) + len(study.covariates))))):
        yield chunk.rows, np.hstack([chunk.values, chunk.covariates]) if study.covariates else chunk.values


def _is_ordinal(study: Study) -> np.ndarray:
    return np.array([*(column.kind != "continuous" for column in study.columns), *[False] * len(study.covariates)])


def _origins(study: Study) -> tuple[np.ndarray, np.ndarray]:
    """Each continuous column's origin and unit, from the first rows that have it."""
    continuous = np.flatnonzero(~_is_ordinal(study))
    origin, unit = np.full(len(continuous), np.nan), np.ones(len(continuous))
    pending = np.ones(len(continuous), bool)
    for _, values in _chunks(study):
        for k in np.flatnonzero(pending):
            if len(first := values[~np.isnan(values[:, continuous[k]]), continuous[k]]):
                origin[k], unit[k], pending[k] = first.mean(), np.ptp(first) or 1.0, False
        if not pending.any():
            break
    return origin, unit


def _sum(
    study: Study, for_shape: np.ndarray, to_keep: np.ndarray, weights: np.ndarray, origin: np.ndarray, unit: np.ndarray
) -> PairSums:
    """`weights` is (rows, 1), or (rows, 0) if there are none."""
    sums = _zeros(study, origin, unit)
    continuous, ordinal, per_unit = sums.continuous, sums.ordinal, 1 / unit
    y, waiting, summed = np.empty((0, 0)), list[np.ndarray](), 0
    with np.errstate(invalid="ignore", over="ignore"):
        for rows, values in _chunks(study):
            np.fmin(sums.low, np.fmin.reduce(values), out=sums.low)
            np.fmax(sums.high, np.fmax.reduce(values), out=sums.high)
            if y.shape != (len(values), len(continuous)):  # otherwise its memory serves again
                y = np.empty((len(values), len(continuous)), order="F")
            np.subtract(values[:, continuous] if len(ordinal) else values, origin, out=y)
            y *= per_unit
            if len(ordinal) or weights.size or np.isnan(total := y.sum(0)).any():
                _add(sums, y, values[:, ordinal], weights[rows])
            else:
                _add_without_gaps(sums, y, total)
            if to_keep[rows].any():
                sums.spaced += (values[np.flatnonzero(to_keep[rows]), : len(study.columns)],)
            waiting.append(y.T.compress(for_shape[rows], axis=1).T)
            if sum(map(len, waiting)) >= min(len(y), 1000) or rows.stop == study.rows:
                span = slice(summed, rows.stop)
                _add_shape(sums.shape, np.concatenate(waiting), weights[span][for_shape[span]])
                waiting, summed = [], rows.stop
    return sums


def _zeros(study: Study, origin: np.ndarray, unit: np.ndarray) -> PairSums:
    is_ordinal = _is_ordinal(study)
    ordinal, continuous = np.flatnonzero(is_ordinal), np.flatnonzero(~is_ordinal)
    o, c, width = len(ordinal), len(continuous), max((len(study.columns[j].levels) for j in ordinal), default=2)
    levels = np.full((o, width), np.nan)
    for row, j in zip(levels, ordinal):
        row[: len(study.columns[j].levels)] = study.columns[j].levels
    shape = Shape(np.zeros((4, c, c)), np.zeros((3, c, c)), np.zeros((7, c)))
    sizes = [(3, c, c), (c, c), (o, width, o, width), (3, o, width, c), (o + c + 1, o + c + 1), (o + c, o + c)]
    zeros, (low, high) = dict(zip(ADDITIVE, map(np.zeros, sizes))), np.full((2, o + c), np.nan)
    return PairSums(continuous, ordinal, levels, origin, unit, shape, **zeros, low=low, high=high, spaced=())


def _add_without_gaps(sums: PairSums, y: np.ndarray, total: np.ndarray) -> None:
    """Continuous rows without a gap need no masks, and one Gram matrix."""
    gram = y.T @ y
    sums.products += gram
    sums.powers += np.array([np.full(len(total), len(y)), total, gram.diagonal()])[:, None]
    sums.complete[0, 0] += len(y)
    sums.complete[0, 1:] += total
    sums.complete[1:, 0] += total
    sums.complete[1:, 1:] += gram


def _weighted(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values * weights if weights.size else values


def _add(sums: PairSums, y: np.ndarray, answers: np.ndarray, weights: np.ndarray) -> None:
    values = np.ones((len(y), len(sums.complete)), order="F")
    values[:, 1 + sums.continuous], values[:, 1 + sums.ordinal] = y, answers - sums.levels[:, 0]
    whole = values[~np.isnan(values).any(1)]
    sums.complete += whole.T @ whole
    if weights.size:
        present = (~np.isnan(values[:, 1:])).astype(np.float32)
        sums.together += len(y) if len(whole) == len(y) else present.T @ present
    gaps = np.isnan(y)
    seen, y = (~gaps).astype(float), np.where(gaps, 0.0, y)
    powers = [_weighted(power, weights) for power in (seen, y, y * y)]
    sums.products += y.T @ powers[1]
    for k, power in enumerate(powers):
        sums.powers[k] += seen.T @ power if gaps.any() else power.sum(0)
    if len(sums.ordinal):
        hot = (answers[:, :, None] == sums.levels).reshape(len(y), -1).astype(np.float32)
        rooted = _weighted(hot, np.sqrt(weights))  # a product with itself takes half the time
        sums.tables += (rooted.T @ rooted).reshape(sums.tables.shape)
        for k, power in enumerate(powers if y.shape[1] else []):
            sums.by_level[k] += (hot.T @ power).reshape(sums.by_level.shape[1:])


def _add_shape(shape: Shape, y: np.ndarray, weights: np.ndarray) -> None:
    seen = ~np.isnan(y)
    complete = seen.all()
    y = y if complete else np.where(seen, y, 0.0)
    square = y * y
    cube = square * y
    for k, power in enumerate(_weighted(power, weights) for power in (seen, y, square, cube)):
        total = power.sum(0)
        shape.own_powers[k] += total
        shape.powers[k] += total if complete else seen.T.astype(float) @ power
        if k:
            shape.products[k - 1] += y.T @ power
            shape.own_powers[k + 3] += np.einsum("ij,ij->j", power, cube)
