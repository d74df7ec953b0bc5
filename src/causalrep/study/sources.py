"""From whatever the user passed to a `Table`."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import pandas as pd

from causalrep.errors import InputError, suggestion
from causalrep.study.delimited import read_delimited
from causalrep.study.table import Table, with_tidy_names

# Picks, from a file's column names, those to keep as written: an id of 007 is not the number 7.
Verbatim = Callable[[list[str]], Collection[str]]

# By suffix. Delimited text goes by too many suffixes to list, so it takes all the others.
READERS: dict[str, Callable[[Path, Verbatim], Table]] = {}


def read_table(data: object, verbatim: Verbatim) -> Table:
    if isinstance(data, str | os.PathLike):
        table = _read_file(Path(data).expanduser(), verbatim)
    elif isinstance(data, pd.DataFrame):
        table = Table(data)
    else:
        table = _from_array(data)
    if table.frame.empty:
        raise InputError("The table has no rows of data. Give one row for each observation and one column a measure.")
    return with_tidy_names(table)


def _read_file(path: Path, verbatim: Verbatim) -> Table:
    try:
        return READERS.get(path.suffix.lower(), read_delimited)(path, verbatim)
    except FileNotFoundError as error:
        others = [other.name for other in path.parent.glob(f"*{path.suffix}")]
        hint = suggestion(path.name, others) if others else "Check the path."
        raise InputError(f"There is no file {path}. {hint}") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a data file.") from error


def _from_array(data: object) -> Table:
    remedy = "Give a file's path, a pandas frame, or an array with one row an observation and one column a measure."
    try:
        array = np.asanyarray(data)
    except ValueError as error:
        raise InputError(f"The rows differ in length. {remedy}") from error
    if array.ndim != 2:
        raise InputError(f"The data ({type(data).__name__}) have {array.ndim} dimensions, not 2. {remedy}")
    return Table(pd.DataFrame(array, columns=[f"x{j + 1}" for j in range(array.shape[1])], copy=False))
