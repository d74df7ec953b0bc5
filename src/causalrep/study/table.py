"""A `Table`: named columns as they came, before any is given a meaning."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import pandas as pd

from causalrep.errors import InputError


@dataclass(frozen=True)
class Table:
    """What every reader returns."""

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    decimal: str | None = None  # the decimal mark, where the file as a whole shows it
    place: Callable[[int], str] = lambda row: f"row {row + 1}"  # how a message points to a row
    unnamed: Collection[str] = ()  # the names given to columns that had none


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
            if not table.frame.iloc[:, j].dropna().astype(str).str.strip().any():
                continue
            name = f"column_{j + 1}"
            while name in names:
                name += "_"
            names[j] = name
            unnamed.append(name)
        kept.append(j)
    frame = table.frame.copy(deep=False) if len(kept) == len(names) else table.frame.iloc[:, kept]
    frame.columns = pd.Index([names[j] for j in kept], dtype=object)
    return replace(table, frame=frame, unnamed=unnamed)
