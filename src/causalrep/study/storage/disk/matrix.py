"""`OnDisk`: a matrix made of partitions of rows, each of which can load itself in any process."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from scipy import sparse

from causalrep import limits
from causalrep.study.storage.disk.scratch import gathered

Matrix: TypeAlias = "np.ndarray | sparse.csr_array"


class Rows(Protocol):
    """Consecutive rows outside the memory. They are small when pickled."""

    @property
    def rows(self) -> int: ...

    @property
    def is_local(self) -> bool:
        """Whether it rests on temporary files, which another machine cannot see."""


class Partition(Rows, Protocol):
    def slabs(self, columns: np.ndarray) -> Iterator[Matrix]:
        """These columns of all its rows, a few megabytes at a time."""


@dataclass(frozen=True, eq=False)
class OnDisk:
    """Indexing its columns reads nothing. Indexing its rows loads them, unless they are many and in order."""

    partitions: Sequence[Partition]
    columns: np.ndarray  # those in view
    density: float | None = None  # of a sparse matrix, the share of values that are stored
    codes: tuple[float, ...] = ()  # values that are read as NaN
    picked: np.ndarray | None = None  # the ascending numbers of the rows in view; None for all

    @property
    def shape(self) -> tuple[int, int]:
        rows = sum(partition.rows for partition in self.partitions) if self.picked is None else len(self.picked)
        return rows, len(self.columns)

    @property
    def is_local(self) -> bool:
        return any(partition.is_local for partition in self.partitions)

    def __getitem__(self, index: Any) -> Any:
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        view = replace(self, columns=self.columns[columns])
        if isinstance(rows, slice) and rows == slice(None):
            return view
        rows = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        rows = rows if self.picked is None else self.picked[rows]
        if (rows[1:] < rows[:-1]).any():
            distinct, places = np.unique(rows, return_inverse=True)
            return replace(view, picked=distinct).loaded()[places]
        view = replace(view, picked=rows)
        return view if 8 * view.stored > limits.HELD_BYTES else view.loaded()

    @property
    def stored(self) -> int:
        return int(self.shape[0] * self.shape[1] * (1 if self.density is None else self.density))

    def pieces(self) -> Iterator[tuple[slice, OnDisk]]:
        """For each partition with rows in view, their places here and the matrix of them alone."""
        first = start = 0
        for partition in self.partitions:
            own = None if self.picked is None else _within(self.picked, first, partition.rows)
            first += partition.rows
            if rows := partition.rows if own is None else len(own):
                yield slice(start, start + rows), replace(self, partitions=[partition], picked=own)
                start += rows

    def slabs(self) -> Iterator[Matrix]:
        for _, piece in self.pieces():
            first = 0
            for slab in piece.partitions[0].slabs(self.columns):
                rows = slab.shape[0]
                own = slab if piece.picked is None else slab[_within(piece.picked, first, rows)]
                if own.shape[0]:
                    yield without_codes(own, self.codes)
                first += rows
                if piece.picked is not None and first > piece.picked[-1]:
                    break

    def loaded(self) -> Matrix:
        limits.refuse_large_table(*self.shape, self.stored)
        if self.density is None or 0 in self.codes or not self.shape[0]:
            return gathered(self.slabs(), self.shape)
        return sparse.vstack(list(self.slabs()), format="csr")

    def toarray(self) -> np.ndarray:
        whole = self.loaded()
        return whole if isinstance(whole, np.ndarray) else whole.toarray()


def _within(rows: np.ndarray, first: int, count: int) -> np.ndarray:
    start, stop = np.searchsorted(rows, [first, first + count])
    return rows[start:stop] - first


def without_codes(matrix: Matrix, codes: Sequence[float]) -> Matrix:
    """The matrix with these values as NaN."""
    if not codes:
        return matrix
    if isinstance(matrix, np.ndarray):
        copy = numbers = matrix.copy("K")
    elif 0 in codes:
        copy = numbers = matrix.toarray()
    else:
        copy = matrix.copy()
        numbers = copy.data
    for code in codes:
        numbers[numbers == numbers.dtype.type(code)] = np.nan
    return copy
