"""From whatever the user passed to a `Table`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from causalrep.errors import InputError, suggestion
from causalrep.study import limits
from causalrep.study.annotated import from_anndata, read_h5ad
from causalrep.study.arrays import from_array, from_mapping, read_npy, read_npz
from causalrep.study.delimited import read_delimited
from causalrep.study.packages import read_package_file
from causalrep.study.picture_paths import from_folder, from_paths, names_picture
from causalrep.study.stacks import is_stack
from causalrep.study.table import Table, Verbatim, with_index_as_ids, with_tidy_names
from causalrep.study.workbooks import read_workbook


def read_table(data: Any, verbatim: Verbatim, array: str | None) -> Table:
    if names_picture(data) or (isinstance(data, list | tuple) and data and all(map(names_picture, data))):
        table = from_paths(data if isinstance(data, list | tuple) else [data])
    elif isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        pictures = from_folder(path) if os.path.isdir(path) else None  # noqa: PTH112 (it never raises)
        table = pictures or replace(_read_file(path, verbatim, array), folder=path.parent)
    elif isinstance(data, pd.DataFrame):
        table = _from_frame(data)
    elif isinstance(data, Mapping) and any(map(is_stack, data.values())):
        table = from_mapping(data, array)
    elif hasattr(data, "obs_names"):
        table = from_anndata(data, array)
    elif hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):  # polars and Arrow
        table = _from_frame(pa.table(data).to_pandas())
    else:
        table = from_array(data)
    if table.images is None and not (table.rows and table.measurable):
        raise InputError("The table has no rows of data. Give one row for each observation and one column a measure.")
    return with_tidy_names(table)


def _from_frame(frame: pd.DataFrame) -> Table:
    limits.refuse_large_table(*frame.shape)
    is_default = frame.index.names == [None] and frame.index.equals(pd.RangeIndex(len(frame)))
    return Table(frame) if is_default else with_index_as_ids(Table(frame), frame.index, "index")


def _read_file(path: Path, verbatim: Verbatim, array: str | None) -> Table:
    try:
        path.open("rb").close()
    except FileNotFoundError as error:
        others = [other.name for other in path.parent.glob(f"*{path.suffix}")]
        hint = suggestion(path.name, others) if others else "Check the path."
        raise InputError(f"There is no file {path}. {hint}") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a data file.") from error
    try:
        return _read_by_suffix(path, verbatim, array)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # on a damaged file these libraries raise errors of every type
        cause = " ".join(str(error).split())[:120].rstrip(".") or type(error).__name__
        raise InputError(
            f"{path} cannot be read as a {path.suffix or 'text'} file ({cause}). It may be damaged, or of another "
            "format than its name says: save it again, or correct the name's ending."
        ) from error


def _read_by_suffix(path: Path, verbatim: Verbatim, array: str | None) -> Table:
    size = path.stat().st_size
    limits.refuse_large_file(path, size, limits.MOST_FILE_BYTES)
    match path.suffix.lower():
        case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
            limits.refuse_large_file(path, size, limits.MOST_WORKBOOK_BYTES)
            return read_workbook(path, verbatim, array)
        case ".parquet" | ".pq":
            return _read_parquet(path)
        case ".sav" | ".zsav" | ".dta":
            return read_package_file(path)
        case ".npy":
            return read_npy(path)
        case ".npz":
            return read_npz(path, array)
        case ".h5ad":
            return read_h5ad(path, array)
        case _:  # delimited text goes by too many suffixes to list
            limits.refuse_large_file(path, size, limits.MOST_TEXT_BYTES)
            return read_delimited(path, verbatim)


def _read_parquet(path: Path) -> Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        limits.refuse_large_table(file.metadata.num_rows, file.metadata.num_columns)
        return _from_frame(file.read().to_pandas())
