"""From whatever the user passed to a `Table`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from causalrep import limits
from causalrep.data_options import DataOptions
from causalrep.errors import InputError, suggestion
from causalrep.pictures.reading.paths import from_folder, from_paths, names_picture
from causalrep.pictures.reading.stacks import is_stack
from causalrep.study.files.annotated import from_anndata, read_h5ad
from causalrep.study.files.arrays import from_array, from_mapping, read_npy, read_npz
from causalrep.study.files.containers import is_container, read_container
from causalrep.study.files.dask_frames import from_dask, is_dask_frame
from causalrep.study.files.frames import from_frame
from causalrep.study.files.long_text import read_text
from causalrep.study.files.packages import read_package_file
from causalrep.study.table import Table, Verbatim, with_tidy_names


def read_table(data: Any, verbatim: Verbatim, options: DataOptions) -> Table:
    array = options.array
    if isinstance(data, Table):
        table = data
    elif is_container(data):
        table = read_container(data, array)
    elif names_picture(data) or (isinstance(data, list | tuple) and data and all(map(names_picture, data))):
        table = from_paths(data if isinstance(data, list | tuple) else [data])
    elif isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        in_folder = _read_folder(path) if os.path.isdir(path) else None  # noqa: PTH112 (it never raises)
        table = in_folder or replace(_read_file(path, verbatim, options), folder=path.parent)
    elif isinstance(data, pd.DataFrame):
        table = from_frame(data)
    elif is_dask_frame(data):
        table = from_dask(data)
    elif isinstance(data, Mapping) and any(map(is_stack, data.values())):
        table = from_mapping(data, array)
    elif hasattr(data, "obs_names"):
        table = from_anndata(data, array)
    elif hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):  # polars and Arrow
        table = from_frame(pa.table(data).to_pandas())
    else:
        table = from_array(data)
    if table.images is None and not (table.rows and table.measurable):
        raise InputError("The table has no rows of data. Give one row for each observation and one column a measure.")
    return with_tidy_names(table)


def _read_folder(folder: Path) -> Table | None:
    from causalrep.study.files.parquet import parquet_files, read_parquet_folder

    if (pictures := from_folder(folder)) or not (files := parquet_files(folder)):
        return pictures
    with limits.reading(folder):
        return replace(read_parquet_folder(folder, files), folder=folder.parent)


def _read_file(path: Path, verbatim: Verbatim, options: DataOptions) -> Table:
    try:
        path.open("rb").close()
    except FileNotFoundError as error:
        others = [other.name for other in path.parent.glob(f"*{path.suffix}")]
        hint = suggestion(path.name, others) if others else "Check the path."
        raise InputError(f"There is no file {path}. {hint}") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a data file.") from error
    with limits.reading(path):
        return _read_by_suffix(path, verbatim, options)


def _read_by_suffix(path: Path, verbatim: Verbatim, options: DataOptions) -> Table:
    """A reader whose library is slow to load is imported only for its own files."""
    size, array = path.stat().st_size, options.array
    limits.refuse_large_file(path, size, limits.MOST_FILE_BYTES)
    match path.suffix.lower():
        case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
            from causalrep.study.files.workbooks import read_workbook

            limits.refuse_large_file(path, size, limits.MOST_WORKBOOK_BYTES)
            return read_workbook(path, verbatim, array)
        case ".parquet" | ".pq" | ".parq":
            from causalrep.study.files.parquet import read_parquet

            return read_parquet(path)
        case ".sav" | ".zsav" | ".dta":
            return read_package_file(path)
        case ".npy":
            return read_npy(path)
        case ".npz":
            return read_npz(path, array)
        case ".h5ad":
            return read_h5ad(path, array)
        case _:  # delimited text goes by too many suffixes to list
            return read_text(path, verbatim, options.encoding)
