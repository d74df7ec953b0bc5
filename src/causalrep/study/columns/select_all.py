"""Answers to "select all that apply", such as 1,2,4: sets of categories, which must not be read as decimals."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from causalrep.errors import InputError
from causalrep.study.columns.cells import Cells
from causalrep.study.columns.words import types_option
from causalrep.study.table import Table

REASON = "several choices in a cell"
CHOICES = re.compile(r"[1-9]\d?(?:(?: ?[,;|] ?| )[1-9]\d?)+")


def lists_choices(cells: Cells) -> bool:
    """Whether the cells that are no numbers are lists of options. One alone may be a slip of the keyboard."""
    return len(cells.words) > 1 and all(map(CHOICES.fullmatch, cells.words.unique()))


def may_be_pairs(table: Table, name: str, numbers: np.ndarray) -> bool:
    """Whether numbers that were written with commas may be one or two options each.

    Decimals would also have equal digits (2,2), a 0, or a digit above all the options. Halves are no choices either.
    """
    column = table.frame[name]
    if pd.api.types.is_numeric_dtype(column) and table.decimal != ",":
        return False
    values = pd.unique(numbers[~np.isnan(numbers)])
    if not len(values) or values.min() < 1 or values.max() >= 100 or np.abs(values - values.round(1)).max() > 1e-9:
        return False
    first, second = np.divmod(np.rint(10 * values), 10)
    first, second, last = first[second > 0], second[second > 0], first.max()
    if not len(first) or len(first) == len(values) or (second == 5).all() or (first == second).any():
        return False
    # A measurement in tens would be an option that is never chosen second.
    if second.max() > last + 1 or values.min() >= 10 or np.mean(numbers % 1 == 0) < np.mean(numbers % 1 > 0) / 4:
        return False
    return pd.api.types.is_numeric_dtype(column) or bool(column.astype(str).str.contains(",").any())


def refuse_choices(table: Table, name: str, cells: Cells) -> None:
    """For a column that an option names, and that cannot be left out."""
    if lists_choices(cells):
        raise InputError(
            f"Column {name!r} has {REASON}, such as {cells.words.iloc[0]!r} ({table.place(cells.words.index[0])}). "
            "Give each option a yes/no column."
        )
    refuse_pairs(table, name, cells.numbers)


def refuse_pairs(table: Table, name: str, numbers: np.ndarray) -> None:
    if may_be_pairs(table, name, numbers):
        row = int(np.argmax(numbers % 1 > 0))
        raise InputError(
            f"In column {name!r}, {f'{numbers[row]:g}'.replace('.', ',')} ({table.place(row)}) may be a decimal "
            "number or two choices of a select-all question. If they are choices, leave the column out with "
            "--exclude, or give each option a yes/no column. If they are numbers, add "
            f"{types_option([name], table.names, 'continuous')}."
        )
