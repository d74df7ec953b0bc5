"""A `Block`: columns of numbers that stay one matrix, sparse or in single precision as they came."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    from causalrep.study.stacked import Stacked

Matrix: TypeAlias = "np.ndarray | sparse.csr_array"

# Values looked at in one step, so that temporary arrays stay in the cache.
SLAB_VALUES = 500_000


def dense(values: Matrix | Stacked) -> np.ndarray:
    return np.asarray(values if isinstance(values, np.ndarray) else values.toarray(), dtype=float)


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


@dataclass(frozen=True, eq=False)
class Block(Mapping[str, np.ndarray]):
    """As a mapping, it gives one column at a time in double precision."""

    names: Sequence[str]
    matrix: Matrix  # (rows, names)
    of_cells: bool = False  # from AnnData, or sparse: many zeros are then counts of nothing, not skipped answers

    def __getitem__(self, name: str) -> np.ndarray:
        j = self.position[name]
        return dense(self._by_column[:, j : j + 1]).ravel()

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, name: object) -> bool:
        return name in self.position

    @cached_property
    def position(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    @cached_property
    def _by_column(self) -> np.ndarray | sparse.csc_array:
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
        values = self.matrix.toarray() if 0 in codes and not isinstance(self.matrix, np.ndarray) else self.matrix.copy()
        for code in codes:
            stored(values)[stored(values) == values.dtype.type(code)] = np.nan
        return replace(self, matrix=values)

    def slabs(self) -> Iterator[tuple[int, Matrix]]:
        """Consecutive rows, with the number of the first."""
        rows = self.matrix.shape[0]
        step = max(1, SLAB_VALUES * rows // max(1, self.matrix.size))
        return ((start, self.matrix[start : start + step]) for start in range(0, rows, step))

    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's lowest and highest value; NaN where it is empty."""
        if isinstance(self.matrix, np.ndarray):
            return dense(np.fmin.reduce(self.matrix)), dense(np.fmax.reduce(self.matrix))
        filled = np.zeros(len(self), dtype=int)
        np.add.at(filled, self.matrix.indices, 1)
        low = np.where(filled < self.matrix.shape[0], 0, np.nan).astype(self.matrix.dtype)
        high = low.copy()
        with np.errstate(invalid="ignore"):
            np.fmin.at(low, self.matrix.indices, self.matrix.data)
            np.fmax.at(high, self.matrix.indices, self.matrix.data)
        return dense(low), dense(high)
