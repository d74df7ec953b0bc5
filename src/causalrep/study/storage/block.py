"""A `Block`: columns of numbers that stay one matrix, sparse or in single precision as they came."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from causalrep import limits
from causalrep.parallel import parallel_map
from causalrep.study.storage.disk.by_column import ByColumn
from causalrep.study.storage.disk.matrix import Matrix, OnDisk, without_codes

if TYPE_CHECKING:
    from causalrep.study.storage.stacked import Stacked


def dense(values: Matrix | OnDisk | Stacked, dtype: type = float) -> np.ndarray:
    return np.asarray(values if isinstance(values, np.ndarray) else values.toarray(), dtype=dtype)


def stored(values: Matrix) -> np.ndarray:
    """Every value but the zeros that a sparse matrix leaves out."""
    return values if isinstance(values, np.ndarray) else values.data


def as_matrix(values: object) -> Matrix:
    """Floating-point numbers, copied only where their type or layout demands it."""
    matrix = sparse.csr_array(values) if sparse.issparse(values) else np.asarray(values)
    if not isinstance(matrix, np.ndarray):
        matrix.check_format(full_check=True)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()  # the user's own is not ours to sort
            matrix.sum_duplicates()
    if matrix.dtype in (np.float32, np.float64):
        return matrix
    numbers = stored(matrix)
    fits_single = matrix.dtype.kind != "f" and numbers.min(initial=0) >= -(2**24) and numbers.max(initial=0) <= 2**24
    return matrix.astype(np.float32 if fits_single else float)


def slabs_of(matrix: Matrix | OnDisk) -> Iterator[Matrix]:
    if isinstance(matrix, OnDisk):
        return matrix.slabs()
    rows = matrix.shape[0]
    step = max(1, limits.SLAB_VALUES * rows // max(1, matrix.size))
    return (matrix[start : start + step] for start in range(0, rows, step))


def are_counts(numbers: np.ndarray) -> np.ndarray:
    return (numbers >= 0) & (numbers == np.floor(numbers))


class Survey(NamedTuple):
    """What one pass tells of a matrix on disk."""

    low: np.ndarray
    high: np.ndarray
    nonzero: int
    only_counts: bool

    def merged(self, other: Survey) -> Survey:
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return Survey(low, high, self.nonzero + other.nonzero, self.only_counts and other.only_counts)


def _survey(matrix: OnDisk) -> Survey:
    each = (
        Survey(*_extremes(slab), int(np.count_nonzero(stored(slab))), bool(are_counts(stored(slab)).all()))
        for slab in matrix.slabs()
    )
    return reduce(Survey.merged, each)


def _extremes(matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(matrix, np.ndarray):
        return dense(np.fmin.reduce(matrix)), dense(np.fmax.reduce(matrix))
    filled = np.zeros(matrix.shape[1], dtype=int)
    np.add.at(filled, matrix.indices, 1)
    low = np.where(filled < matrix.shape[0], 0, np.nan).astype(matrix.dtype)
    high = low.copy()
    with np.errstate(invalid="ignore"):
        np.fmin.at(low, matrix.indices, matrix.data)
        np.fmax.at(high, matrix.indices, matrix.data)
    return dense(low), dense(high)


class Columns(Mapping[str, np.ndarray]):
    """Columns of numbers by name, each of which may be loaded only on use."""

    names: Collection[str]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True, eq=False)
class Block(Columns):
    """As a mapping, it gives one column at a time in double precision."""

    names: Sequence[str]
    matrix: Matrix | OnDisk  # (rows, names)
    of_cells: bool = False  # from AnnData, or sparse: many zeros are then counts of nothing, not skipped answers

    def __getitem__(self, name: str) -> np.ndarray:
        j, columns = self.position[name], self._by_column
        return columns[j] if isinstance(columns, ByColumn) else dense(columns[:, j : j + 1]).ravel()

    def __contains__(self, name: object) -> bool:
        return name in self.position

    @cached_property
    def position(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    @cached_property
    def _by_column(self) -> np.ndarray | sparse.csc_array | ByColumn:
        if isinstance(self.matrix, OnDisk):
            return ByColumn(self.matrix)
        return self.matrix if isinstance(self.matrix, np.ndarray) else self.matrix.tocsc()

    def select(self, names: Sequence[str]) -> Block:
        if list(names) == list(self.names):
            return self
        kept = np.array([self.position[name] for name in names], dtype=int)
        values = self.matrix.take(kept, axis=1) if isinstance(self.matrix, np.ndarray) else self.matrix[:, kept]
        return replace(self, names=names, matrix=values)

    def without(self, codes: Sequence[float]) -> Block:
        """The block with these values as NaN."""
        if not codes:
            return self
        if isinstance(self.matrix, OnDisk):
            return replace(self, matrix=replace(self.matrix, codes=(*self.matrix.codes, *codes)))
        return replace(self, matrix=without_codes(self.matrix, codes))

    def column(self, name: str) -> np.ndarray:
        """One column, where no other is wanted."""
        return self.select([name])[name]

    def slabs(self) -> Iterator[tuple[int, Matrix]]:
        """Consecutive rows, with the number of the first."""
        start = 0
        for slab in slabs_of(self.matrix):
            yield start, slab
            start += slab.shape[0]

    @cached_property
    def survey(self) -> Survey | None:
        """Of a matrix on disk, where every pass counts."""
        if not isinstance(self.matrix, OnDisk):
            return None
        pieces = [piece for _, piece in self.matrix.pieces()]
        return reduce(Survey.merged, parallel_map(_survey, pieces, jobs=1, here=self.matrix.is_local))

    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's lowest and highest value; NaN where it is empty."""
        return self.survey[:2] if self.survey else _extremes(self.matrix)

    def nonzero(self) -> int:
        return self.survey.nonzero if self.survey else int(np.count_nonzero(stored(self.matrix)))
