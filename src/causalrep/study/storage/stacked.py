"""Several tables with different columns as one matrix, whose empty blocks take no memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from causalrep.study.storage.block import Matrix, dense, slabs_of
from causalrep.study.storage.disk.matrix import OnDisk


@dataclass(frozen=True, eq=False)
class Stacked:
    """The parts lie along the diagonal, and every other cell is NaN. Indexing copies no values.

    >>> Stacked.of([np.ones((1, 2)), np.zeros((2, 1))])[:2].toarray()
    array([[ 1.,  1., nan],
           [nan, nan,  0.]])
    """

    parts: Sequence[Matrix | OnDisk]
    rows: np.ndarray  # those in view, numbered through all parts
    columns: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[Matrix | OnDisk]) -> Stacked:
        return cls(parts, *map(np.arange, np.sum([part.shape for part in parts], axis=0)))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def __getitem__(self, index: Any) -> Stacked:
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        view = replace(self, rows=self.rows[rows], columns=self.columns[columns])
        if isinstance(rows, slice) or not any(isinstance(part, OnDisk) for part in self.parts):
            return view
        # A few rows are loaded now, and not at every use.
        starts = np.cumsum([0, *(part.shape[0] for part in self.parts)])
        distinct, places = np.unique(view.rows, return_inverse=True)
        own = np.split(distinct, np.searchsorted(distinct, starts[1:-1]))
        parts = [part[numbers - start] for part, numbers, start in zip(self.parts, own, starts)]
        return Stacked(parts, places, view.columns)

    def slabs(self) -> Iterator[np.ndarray]:
        if (self.rows[1:] < self.rows[:-1]).any():
            yield self.toarray()
            return
        for _, columns, values in self.blocks():
            for slab in slabs_of(values):
                whole = np.full((slab.shape[0], len(self.columns)), np.nan)
                whole[:, columns] = dense(slab)
                yield whole

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray, Matrix | OnDisk]]:
        """For each part, the places of its rows and of its columns in this matrix, and its values there."""
        top = left = 0
        for part in self.parts:
            bottom, right = top + part.shape[0], left + part.shape[1]
            rows = np.flatnonzero((self.rows >= top) & (self.rows < bottom))
            columns = np.flatnonzero((self.columns >= left) & (self.columns < right))
            yield rows, columns, part[self.rows[rows] - top][:, self.columns[columns] - left]
            top, left = bottom, right

    def toarray(self) -> np.ndarray:
        whole = np.full((len(self.rows), len(self.columns)), np.nan)
        for rows, columns, values in self.blocks():
            whole[np.ix_(rows, columns)] = dense(values)
        return whole
