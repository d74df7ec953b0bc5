"""Where columns go once they are numbers: into one array or, for a table on disk, nowhere that takes memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from causalrep.study.columns.cells import numeric_codes, read_cells
from causalrep.study.storage.block import Columns, Matrix, dense
from causalrep.study.storage.disk.matrix import OnDisk
from causalrep.study.storage.disk.parts import Converted
from causalrep.study.table import Table


class Store(Columns):
    names: dict[str, int]  # each one's place

    def __init__(self, room: int, rows: int) -> None:
        self.numbers = np.empty((room, rows))  # transposed, because every check runs down a column
        self.names = {}

    def add(self, name: str, numbers: np.ndarray, as_given: bool = True) -> None:
        """`as_given` says that numbers in the table stand for themselves."""
        self.numbers[self.names.setdefault(name, len(self.names))] = numbers

    def matrix(self, names: Sequence[str]) -> Matrix | OnDisk:
        """`names` are all that were added."""
        return self.numbers[: len(names)].T

    def __getitem__(self, name: str) -> np.ndarray:
        return self.numbers[self.names[name]]


class DiskStore(Store):
    """Its matrix may have further numeric columns of the table, which were never added."""

    def __init__(self, table: Table, missing: Sequence[object]) -> None:
        assert table.parts is not None
        self.table, self.parts, self.missing = table, table.parts, tuple(map(str, missing))
        self.names, self.converted = {}, Converted()

    def add(self, name: str, numbers: np.ndarray, as_given: bool = True) -> None:
        self.names[name] = len(self.names)
        if not (as_given and self.parts.is_numeric(name)):
            self.converted.save(name, numbers)

    def matrix(self, names: Sequence[str]) -> OnDisk:
        return self.parts.matrix(names, dict.fromkeys(names, numeric_codes(self.missing)), self.converted)

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self.converted.files:
            return dense(np.load(self.converted.scratch.folder / self.converted.files[name]))
        return read_cells(self.table.having(name), name, self.missing).numbers


class Some(Columns):
    """Some columns of a store."""

    def __init__(self, store: Mapping[str, np.ndarray], names: Sequence[str]) -> None:
        self.store, self.names = store, names

    def __getitem__(self, name: str) -> np.ndarray:
        return self.store[name]
