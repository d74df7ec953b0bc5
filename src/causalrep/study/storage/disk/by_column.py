"""The columns of a matrix that is stored by rows, for the price of one pass."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from causalrep import limits
from causalrep.study.storage.disk.matrix import OnDisk
from causalrep.study.storage.disk.scratch import Scratch


class ByColumn:
    """The pass deals the values into a file for each group of columns. One group is then held at a time."""

    def __init__(self, matrix: OnDisk) -> None:
        self.rows, columns = matrix.shape
        self.width = max(1, columns * limits.HELD_BYTES // max(32 * matrix.stored, 1))
        self.scratch, self.slabs, self.held = Scratch(), 0, (-1, sparse.csc_array((0, 0)))
        for slab in matrix.slabs():
            self.slabs += 1
            whole = sparse.csc_array(slab)
            for group, first in enumerate(range(0, columns, self.width)):
                own = whole[:, first : first + self.width]
                with self.scratch.writing(str(group)) as path, path.open("ab") as file:
                    for array in (own.data, own.indices, own.indptr, own.shape):
                        np.save(file, array)

    def __getitem__(self, column: int) -> np.ndarray:
        group, j = divmod(column, self.width)
        if self.held[0] != group:
            with (self.scratch.folder / str(group)).open("rb") as file:
                parts = [[np.load(file) for _ in range(4)] for _ in range(self.slabs)]
            slabs = [sparse.csc_array(tuple(arrays), tuple(shape)) for *arrays, shape in parts]
            self.held = group, sparse.vstack(slabs, format="csc")
        return self.held[1][:, j : j + 1].toarray().astype(float).ravel()
