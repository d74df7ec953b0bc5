"""A key by which rows can be chosen, and which no order of rows or columns and no unit changes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from causalrep.study import Study
from causalrep.study.storage.block import Matrix, dense, slabs_of
from causalrep.study.storage.stacked import Stacked


def distances(study: Study, counted: np.ndarray | None = None) -> np.ndarray:
    """Each row's sum of squared standard scores. The means and variances are those of the `counted` rows."""
    counted = np.ones(study.rows, bool) if counted is None else counted
    # Values far from zero would lose the digits of their variance. Sparse ones are not, and must stay sparse.
    first = next(_slabs(study))
    origin = np.zeros(len(study.columns)) if sparse.issparse(first) else np.nan_to_num(dense(first[:1])[0])
    seen, total, squares = sum(study.each_partition(_moments, origin, by_row=[counted]))  # type: ignore[misc]
    mean = total / np.maximum(seen, 1)
    variance = squares / np.maximum(seen, 1) - mean**2
    weights = 1 / np.where(variance > 1e-12 * mean**2, variance, np.inf)
    return np.concatenate(list(study.each_partition(_distances, origin + mean, weights)))


def _slabs(study: Study) -> Iterator[Matrix]:
    if isinstance(study.values, Stacked):
        return (chunk.values for chunk in study.chunks())
    return slabs_of(study.matrix)


def _is_sparse_without_gaps(slab: Matrix) -> bool:
    return not isinstance(slab, np.ndarray) and not np.isnan(slab.data).any()


def _moments(study: Study, counted: np.ndarray, origin: np.ndarray) -> np.ndarray:
    sums, start = np.zeros((3, len(origin))), 0
    for slab in _slabs(study):
        own = counted[start : (start := start + slab.shape[0])]
        slab = slab if own.all() else slab[own]
        if _is_sparse_without_gaps(slab):
            values, ones = slab.astype(float), np.ones(slab.shape[0])
            sums += np.full(len(origin), len(ones)), ones @ values, ones @ values**2
        else:
            values = dense(slab) - origin
            values[gaps := np.isnan(values)] = 0
            sums += len(values) - gaps.sum(0), values.sum(0), np.einsum("ij,ij->j", values, values)
    return sums


def _distances(study: Study, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
    found = []
    for slab in _slabs(study):
        if _is_sparse_without_gaps(slab):
            values = slab.astype(float)
            found.append(values**2 @ weights - 2 * (values @ (mean * weights)) + mean**2 @ weights)
        else:
            squares = (dense(slab) - mean) ** 2
            squares[np.isnan(squares)] = 0
            found.append(squares @ weights)
    return np.concatenate(found)
