"""`Parts`: a table with columns of any type, whose rows lie in Arrow batches outside the memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from causalrep import limits
from causalrep.study.storage.disk.matrix import OnDisk, Rows
from causalrep.study.storage.disk.scratch import Scratch

# The rows from which a column's kind is guessed. Every guess is then checked against all rows.
HEAD_ROWS = 1000
# As Python objects, ten million ids would take 600 MB.
COMPACT_TEXT = dict.fromkeys([pa.string(), pa.large_string()], pd.StringDtype("pyarrow"))


class Part(Rows, Protocol):
    def batches(self, fields: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """These fields, in this order, of all its rows, a few megabytes at a time."""


@dataclass(frozen=True, eq=False)
class Parts:
    parts: Sequence[Part]
    schema: pa.Schema  # to which every batch can be cast
    fields: Mapping[str, str] = field(default_factory=dict)  # a column's name in the table -> its field
    held: dict[str, pd.Series] = field(default_factory=dict, init=False)  # the columns last loaded by `column`

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    def arrow(self, fields: Sequence[str], rows: int | None = None) -> pa.Table:
        """These fields whole, or their first rows."""
        schema = pa.schema([self.schema.field(name).with_nullable(True) for name in fields], self.schema.metadata)
        batches, seen = [], 0
        for batch in (batch for part in self.parts for batch in part.batches(fields)):
            batches.append(batch if batch.schema.equals(schema) else _cast(batch, schema))
            seen += len(batch)
            if rows is not None and seen >= rows:
                break
        return pa.Table.from_batches(batches, schema)[:rows]

    def frame(self, fields: Sequence[str], rows: int | None = None) -> pd.DataFrame:
        if not fields:
            return pd.DataFrame(index=range(min(rows or self.rows, self.rows)))
        frame = self.arrow(fields, rows).to_pandas(split_blocks=True, types_mapper=COMPACT_TEXT.get)
        frame.index = pd.RangeIndex(len(frame))
        return frame if rows is None else frame.copy()  # a view would keep the whole batch

    def columns(self, names: Sequence[str]) -> pd.DataFrame:
        """These columns whole."""
        frame = self.frame([self.fields[name] for name in names])
        frame.columns = pd.Index(names, dtype=object)
        return frame

    def column(self, name: str) -> pd.Series:
        """Its neighbours are loaded with it, as far as there is room: to open a wide file takes long."""
        if name not in self.held:
            self.held.clear()
            names, room = list(self.fields), max(limits.HELD_BYTES // (32 * self.rows), 1)
            self.held.update(self.columns(names[names.index(name) :][:room]).items())
        return self.held[name]

    def is_numeric(self, name: str) -> bool:
        kind = self.schema.field(self.fields[name]).type
        return bool(pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64()))

    def matrix(
        self, names: Sequence[str], codes: Mapping[str, Sequence[float]], converted: Converted | None = None
    ) -> OnDisk:
        """These columns as numbers: the `converted` ones as they were saved, and the others with `codes` as NaN."""
        sources = [
            Source(self.fields[name], tuple(codes.get(name, ())), converted.files.get(name) if converted else None)
            for name in names
        ]
        scratch = converted.scratch if converted and any(source.file for source in sources) else None
        starts = np.cumsum([0, *(part.rows for part in self.parts)]).tolist()
        numbers = [Numbers(part, start, sources, scratch) for part, start in zip(self.parts, starts)]
        return OnDisk(numbers, np.arange(len(names)))

    def named(self, names: Sequence[str], kept: Sequence[int]) -> Parts:
        fields = list(self.fields.values())
        return replace(self, fields={names[j]: fields[j] for j in kept})


def _cast(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    columns = [column.cast(kind, safe=False) for column, kind in zip(batch.columns, schema.types)]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


class Converted:
    """Columns that were text, saved as numbers: how a cell is read can depend on its whole column."""

    def __init__(self) -> None:
        self.scratch, self.files = Scratch(), dict[str, str]()

    def save(self, name: str, numbers: np.ndarray) -> None:
        with np.errstate(over="ignore"):
            single = numbers.astype(np.float32)
        with self.scratch.writing(self.files.setdefault(name, f"{len(self.files)}.npy")) as path:
            np.save(path, single if np.array_equal(single, numbers, equal_nan=True) else numbers)


@dataclass(frozen=True)
class Source:
    field: str
    codes: tuple[float, ...]
    file: str | None


@dataclass(frozen=True, eq=False)
class Numbers:
    """A part as a partition of a matrix."""

    part: Part
    start: int
    sources: Sequence[Source]
    scratch: Scratch | None

    @property
    def rows(self) -> int:
        return self.part.rows

    @property
    def is_local(self) -> bool:
        return self.part.is_local or self.scratch is not None

    def slabs(self, columns: np.ndarray) -> Iterator[np.ndarray]:
        sources, start = [self.sources[j] for j in columns], self.start
        fields = [source.field for source in sources if not source.file] or [self.sources[0].field]
        for batch in self.part.batches(fields):
            slab, arrays = np.empty((len(sources), len(batch))), iter(batch.columns)
            for numbers, source in zip(slab, sources):
                if self.scratch and source.file:
                    numbers[:] = np.load(self.scratch.folder / source.file, "r")[start : start + len(batch)]
                    continue
                numbers[:] = given = next(arrays).to_numpy(zero_copy_only=False)
                if source.codes:
                    codes = np.array(source.codes).astype(np.float32 if given.dtype == np.float32 else float)
                    numbers[np.isin(numbers, codes)] = np.nan
            start += len(batch)
            yield slab.T
