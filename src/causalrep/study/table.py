"""A `Table`: named columns as they came, before any is given a meaning."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalrep import limits
from causalrep.errors import InputError, listing, suggestion
from causalrep.study.storage.block import Block, dense
from causalrep.study.storage.disk.parts import Parts

# Picks, from a file's column names, those to keep as written: an id of 007 is not the number 7.
Verbatim = Callable[[list[str]], Collection[str]]


@dataclass(frozen=True)
class Table:
    """What every reader returns."""

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    decimal: str | None = None  # the decimal mark, where the file as a whole shows it
    place: Callable[[int], str] = lambda row: f"row {row + 1}"  # how a message points to a row
    unnamed: Collection[str] = ()  # the names given to columns that had none
    block: Block | None = None  # the measurable columns of a matrix source, which are not in `frame`
    annotations: pd.DataFrame = field(default_factory=pd.DataFrame)  # columns for the design, never measured
    ids: Sequence[str] = ()  # the annotations that name the rows, unless --id does
    labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)  # column -> code, number or text -> label
    nominal: Collection[str] = ()  # the columns of numbers that the file marks as categories with no order
    skips: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # column -> the file's own missing codes
    arrays: Sequence[str] | None = None  # what else --array could choose; None where the source has no parts
    images: np.ndarray | None = None  # an array with a picture for each row, in place of measurable columns
    images_name: str | None = None
    folder: Path | None = None  # of the file, from which the paths in its cells start
    parts: Parts | None = None  # all rows of a table that stays on disk; `frame` then has only the first

    @property
    def rows(self) -> int:
        return len(self.frame) if self.parts is None else self.parts.rows

    @property
    def measurable(self) -> list[str]:
        return list(self.frame.columns if self.block is None else self.block.names)

    @property
    def names(self) -> list[str]:
        return [*self.annotations.columns, *self.measurable]

    def is_index(self, name: str) -> bool:
        return name in self.unnamed and name == self.frame.columns[0]

    def framing(self, names: Iterable[str]) -> Table:
        """The table with these columns as its frame, wherever they were. It serves to read them as cells."""
        wanted = list(dict.fromkeys(names))
        frame = self.frame if self.parts is None else self.parts.columns([n for n in wanted if n in self.frame])
        parts = [
            source[[name for name in wanted if name in source]].reset_index(drop=True)
            for source in (frame, self.annotations)
        ]
        if self.block is not None and (taken := [name for name in wanted if name in self.block]):
            values = dense(self.block.select(taken).matrix).astype(self.block.matrix[:1].dtype, copy=False)
            parts.append(pd.DataFrame(values, columns=pd.Index(taken)))
        return replace(self, frame=pd.concat(parts, axis=1)[wanted], block=None, annotations=pd.DataFrame(), parts=None)

    def having(self, *names: str) -> Table:
        """A table with all rows of at least these measurable columns in its frame."""
        if self.parts is None:
            return self
        limits.refuse_large_table(self.rows, len(names))
        frame = self.parts.columns(names) if len(names) != 1 else self.parts.column(*names).to_frame()
        return replace(self, frame=frame, parts=None)


def choose_array(asked: str | None, known: Sequence[str], likely: Sequence[str], what: str) -> str:
    """The sheet, array or layer that --array names or, without it, the only likely one."""
    if asked is None and len(likely) > 1:
        raise InputError(f"The data have several {what}: {listing(map(repr, likely), 12)}. Name one with --array.")
    if asked is not None and asked not in known:
        raise InputError(f"--array {asked!r} is not in the data. {suggestion(asked, known)}")
    return likely[0] if asked is None else asked


def with_index_as_ids(table: Table, index: pd.Index, default_name: str) -> Table:
    """The table with each level of this index as an annotation that names the rows."""
    taken = {tidy_name(name) for name in table.names}
    ids = {}
    for level, label in enumerate(index.names):
        name = free_name(tidy_name(label) or default_name, taken)
        taken.add(name)
        ids[name] = index.get_level_values(level)
    annotations = pd.concat([pd.DataFrame(ids), table.annotations.reset_index(drop=True)], axis=1)
    return replace(table, annotations=annotations, ids=list(ids))


def free_name(name: str, taken: Collection[str]) -> str:
    """The name, with as many underscores after it as set it apart."""
    while name in taken:
        name += "_"
    return name


def tidy_name(label: object) -> str:
    """A column label as text without padding; empty where there is none."""
    name = "_".join(map(str, label)) if isinstance(label, tuple) else "" if label is None else str(label)
    return "" if name.startswith("Unnamed: ") else " ".join(name.split())  # pandas writes "Unnamed: 0" for none


def with_tidy_names(table: Table) -> Table:
    """The table with unique text names. A nameless column is named by its position, or dropped if empty."""
    names = [tidy_name(label) for label in table.frame.columns]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            first, second, *_ = (j + 1 for j, other in enumerate(names) if other == name)
            raise InputError(f"Columns {first} and {second} are both named {name!r}. Rename or delete one of them.")
    kept, unnamed = [], []
    for j, name in enumerate(names):
        if not name:
            if _is_empty(table, j):
                continue
            names[j] = free_name(f"column_{j + 1}", names)
            unnamed.append(names[j])
        kept.append(j)
    frame = table.frame.copy(deep=False) if len(kept) == len(names) else table.frame.iloc[:, kept]
    frame.columns = pd.Index([names[j] for j in kept], dtype=object)
    parts = table.parts and table.parts.named(names, kept)
    return _with_tidy_annotations(replace(table, frame=frame, unnamed=unnamed, parts=parts))


def _is_empty(table: Table, j: int) -> bool:
    if any(map(str.strip, map(str, table.frame.iloc[:, j].dropna()))):
        return False
    if table.parts is None:
        return True
    return _is_empty(Table(table.parts.frame([list(table.parts.fields.values())[j]])), 0)


def _with_tidy_annotations(table: Table) -> Table:
    taken, names, notes = set(table.measurable), [], []
    for given in map(tidy_name, table.annotations.columns):
        names.append(free_name(given or "annotation", taken))
        taken.add(names[-1])
        if given and names[-1] != given:
            notes.append(f"The annotation {given!r} is called {names[-1]!r}, since another column has its name.")
    return replace(table, annotations=table.annotations.set_axis(names, axis=1), notes=(*table.notes, *notes))
