"""One pass over a study's rows: the sums that every pairwise statistic needs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from causalrep.study import Study
from causalrep.study.study import CHUNK_CELLS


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


def sum_pairs(study: Study) -> PairSums:
    """Read the rows once."""
    columns = [*study.columns, *study.covariates]
    is_ordinal = np.array([j < len(study.columns) and column.kind != "continuous" for j, column in enumerate(columns)])
    ordinal, continuous = np.flatnonzero(is_ordinal), np.flatnonzero(~is_ordinal)
    o, c, width = len(ordinal), len(continuous), max((len(columns[j].levels) for j in ordinal), default=2)
    levels = np.full((o, width), np.nan)
    for row, j in zip(levels, ordinal):
        row[: len(columns[j].levels)] = columns[j].levels
    sums = PairSums(
        continuous,
        ordinal,
        levels,
        np.full(c, np.nan),
        np.ones(c),
        np.zeros((4, c, c)),
        np.zeros((3, c, c)),
        np.zeros((7, c)),
        np.zeros((o, width, o, width)),
        np.zeros((3, o, width, c)),
        np.zeros((len(columns) + 1, len(columns) + 1)),
    )
    # Powers and indicators take several times a chunk's memory; smaller chunks stay in the cache.
    for chunk in study.chunks(max(1024, CHUNK_CELLS // (8 * len(columns)))):
        values = np.hstack([chunk.values, chunk.covariates])
        seen, y = _shifted(values[:, continuous], sums)
        _add_powers(sums, seen, y)
        values[:, continuous] = np.where(seen, y, np.nan)
        answers = values[:, ordinal]
        values[:, ordinal] -= levels[:, 0]
        whole = np.column_stack([np.ones(len(values)), values])[~np.isnan(values).any(1)]
        sums.complete += whole.T @ whole
        if o:
            hot = (answers[:, :, None] == levels).reshape(len(values), -1).astype(np.float32)
            sums.tables += (hot.T @ hot).reshape(sums.tables.shape)
            for k, power in enumerate([seen, y, y * y] if c else []):
                sums.by_level[k] += (hot.T @ power).reshape(o, width, c)
    return sums


def _shifted(x: np.ndarray, sums: PairSums) -> tuple[np.ndarray, np.ndarray]:
    seen = ~np.isnan(x)
    for j in np.flatnonzero(np.isnan(sums.origin) & seen.any(0)):
        first = x[seen[:, j], j]
        sums.origin[j], sums.unit[j] = first.mean(), np.ptp(first) or 1.0
    return seen.astype(float), np.where(seen, (x - sums.origin) / sums.unit, 0.0)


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
