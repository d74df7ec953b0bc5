"""New rows, read as the fitted ones were."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from causalrep.errors import InputError, listing, suggestion
from causalrep.options import Options
from causalrep.study.cells import as_written, fold, read_cells
from causalrep.study.codes import looks_like_code
from causalrep.study.covariates import categories_of
from causalrep.study.measurements import refuse_infinite, refuse_stray_word
from causalrep.study.selection import design_entries, split_entries
from causalrep.study.sources import read_table
from causalrep.study.study import Column, Study
from causalrep.study.table import Table
from causalrep.study.words import rank_words


def read_like(data: object, columns: Sequence[Column], covariates: Sequence[Column], options: Options) -> Study:
    """Read these columns and covariate terms by name. Nothing is detected afresh, so one row is enough.

    >>> mood = Column("mood", "ordinal", (1.0, 2.0, 3.0), words=("low", "fair", "high"))
    >>> read_like(pd.DataFrame({"note": ["late"], "Mood": ["High"]}), [mood], [], Options()).values
    array([[3.]])
    """
    table = read_table(data, verbatim=lambda names: _design_present(options, names))
    names = list(table.frame)
    found = _find([column.name for column in columns] + [_source(term) for term in covariates], names)
    values = np.column_stack([_answers(table, found[column.name], column, options.missing) for column in columns])
    terms = [_term(table, found[_source(term)], term, covariates) for term in covariates]
    in_design = _design_present(options, names)
    return Study(
        tuple(columns),
        len(table.frame),
        values,
        covariates=tuple(covariates),
        covariate_values=np.column_stack(terms) if terms else None,
        design=table.frame[in_design].reset_index(drop=True) if in_design else pd.DataFrame(),
        notes=table.notes,
    )


def _source(term: Column) -> str:
    return term.indicates[0] if term.indicates else term.name


def _design_present(options: Options, names: Sequence[str]) -> list[str]:
    present: set[str] = set()
    for given in design_entries(options).values():
        for entry in split_entries(given, names):
            matched = [entry] if entry in names else [name for name in names if fnmatchcase(name, entry)]
            present.update(matched or [name for name in names if fold(name) == fold(entry)])
    return [name for name in names if name in present]


def _find(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Each wanted name as the new table spells it."""
    found = {name: name for name in set(wanted) & set(names)}
    spare = [name for name in names if name not in found]
    spellings: dict[str, list[str]] = {}
    for name in spare:
        spellings.setdefault(fold(name), []).append(name)
    for name in dict.fromkeys(wanted):
        if name not in found and (alike := spellings.pop(fold(name), [])):
            if len(alike) > 1:
                raise InputError(f"The column {name!r} could be {listing(map(repr, alike))}. Rename one to {name!r}.")
            found[name] = alike[0]
    if absent := [name for name in dict.fromkeys(wanted) if name not in found]:
        unused = [name for values in spellings.values() for name in values]
        hint = f" {suggestion(absent[0], unused)}" if unused else ""
        raise InputError(
            f"The new rows lack {listing(map(repr, absent))}, which the model was fitted on.{hint} "
            "Give every fitted column under its name; a measured one may be empty."
        )
    return found


def _answers(table: Table, name: str, column: Column, missing: Iterable[str]) -> np.ndarray:
    cells = read_cells(table, name, (*column.missing, *map(str, missing)))
    if column.words:
        return rank_words(table, name, cells, column.words)
    if len(cells.words):
        refuse_stray_word(table, name, cells, can_skip=True)
    refuse_infinite(table, name, cells.numbers)
    if column.levels:
        _refuse_off_scale(table, name, cells.numbers, column.levels)
    return cells.numbers


def _refuse_off_scale(table: Table, name: str, numbers: np.ndarray, levels: Sequence[float]) -> None:
    """A rare end of a scale may be absent from the fitted rows, so a neighbouring level passes."""
    low, high = levels[0], levels[-1]
    step = np.diff(levels).max(initial=0) or 1
    for value in np.unique(numbers[(numbers < low) | (numbers > high)]):
        beyond = max(low - value, value - high)
        # 0 below a scale that starts at 1, and -1 below one that starts at 0, are neighbours but mostly codes.
        is_code = looks_like_code(value) and (beyond > step or (value <= 0 and value == low - 1))
        if is_code or beyond > max(step, (high - low) / 2):
            raise InputError(
                f"Column {name!r} has {value:g} ({table.place(int(np.argmax(numbers == value)))}), but the fitted "
                f"answers run from {low:g} to {high:g}. If it means skipped, add --missing {value:g}. Otherwise "
                "correct it, or fit again with such rows included."
            )


def _term(table: Table, name: str, term: Column, covariates: Collection[Column]) -> np.ndarray:
    cells = read_cells(table, name)
    if term.indicates is None:
        if len(cells.words):
            refuse_stray_word(table, name, cells, can_skip=False)
        refuse_infinite(table, name, cells.numbers)
        return cells.numbers
    siblings = [other.indicates[1] for other in covariates if other.indicates and _source(other) == _source(term)]
    known = [term.baseline, *siblings]
    categories = categories_of(cells)
    if (unseen := categories.notna() & ~categories.isin(known)).any():
        row = int(np.argmax(unseen))
        raise InputError(
            f"Covariate {name!r} has {as_written(table, name, row)!r} ({table.place(row)}), which the fitted rows did "
            f"not have: they had {listing(known, 12)}. Correct it, empty the cell, or fit again with such rows included."
        )
    return np.where(categories.isna(), np.nan, categories == term.indicates[1])
