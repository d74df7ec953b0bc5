"""Arrays, sparse matrices and NumPy's files to a `Table`. Nothing is ever unpickled."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from scipy import sparse

from causalrep.errors import InputError, listing
from causalrep.study.block import Block, as_matrix
from causalrep.study.limits import refuse_large_table
from causalrep.study.table import Table, choose_array

NUMERIC = "biuf"


def from_array(data: Any, names: Sequence[str] | None = None) -> Table:
    remedy = "Give a file's path, a frame, or an array with one row an observation and one column a measure."
    is_sparse = sparse.issparse(data)
    try:
        array = data if is_sparse else np.asanyarray(data)
    except ValueError as error:
        raise InputError(f"The rows differ in length. {remedy}") from error
    if array.dtype.names and array.ndim == 1:
        return Table(pd.DataFrame({name: _decoded(array[name]) for name in array.dtype.names}))
    if array.ndim in (3, 4) and not is_sparse:
        return Table(pd.DataFrame(index=range(len(array))), images=array)
    if array.ndim != 2:
        raise InputError(f"The data ({type(data).__name__}) have {array.ndim} dimensions, not 2. {remedy}")
    rows, columns = array.shape
    refuse_large_table(rows, columns, array.size)
    of_cells = is_sparse or names is not None
    names = names or [f"x{j + 1}" for j in range(columns)]
    if array.dtype.kind in NUMERIC and not np.ma.isMaskedArray(array):
        return Table(pd.DataFrame(index=range(rows)), block=Block(names, as_matrix(array), of_cells))
    if is_sparse:
        raise InputError(f"The sparse matrix holds {array.dtype} values. Give real numbers.")
    return Table(pd.DataFrame(_decoded(array), columns=pd.Index(names), copy=False))


def from_mapping(arrays: Mapping[Any, Any], array: str | None) -> Table:
    """Pictures, and beside them one value for each picture in every other entry."""
    named = {str(name): value for name, value in arrays.items()}
    stacks = [name for name, value in named.items() if is_stack(value)]
    chosen = choose_array(array, stacks, stacks, "arrays of pictures")
    table = from_array(named[chosen])
    beside = {name: np.asarray(value) for name, value in named.items() if name not in stacks}
    for name, values in beside.items():
        if values.shape != (table.rows,):
            raise InputError(
                f"{name!r} has the shape {values.shape}, and there are {table.rows:,} pictures. Give each entry beside "
                "the pictures one value for each of them."
            )
    annotations = pd.DataFrame({name: _decoded(values) for name, values in beside.items()})
    return replace(table, annotations=annotations, images_name=chosen, arrays=[n for n in stacks if n != chosen])


def is_stack(value: Any) -> bool:
    return len(getattr(value, "shape", ())) > 2


def read_npy(path: Path) -> Table:
    with path.open("rb") as file:
        shape, dtype = _header(file)
    _refuse_unreadable(path, shape, dtype)
    return from_array(np.load(path, "r" if len(shape) > 2 else None, allow_pickle=False))


def read_npz(path: Path, array: str | None) -> Table:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        headers = {name.removesuffix(".npy"): _header(archive.open(name)) for name in members}
    if {"format", "shape", "data"} <= headers.keys():  # written by scipy.sparse.save_npz
        refuse_large_table(math.prod(headers["data"][0]), 1)
        return from_array(sparse.load_npz(path))
    tables = [name for name, (shape, dtype) in headers.items() if len(shape) == 2 and dtype.kind in NUMERIC]
    stacks = [name for name, (shape, dtype) in headers.items() if len(shape) > 2 and dtype.kind in NUMERIC]
    if array is None and not tables + stacks:
        raise InputError(f"{path} has no 2-D array of numbers. Save one, with one row for each observation.")
    chosen = choose_array(array, list(headers), stacks or tables, "arrays of pictures" if stacks else "2-D arrays")
    _refuse_unreadable(path, *headers[chosen])
    beside = [name for name, (shape, _) in headers.items() if shape == headers[chosen][0][:1] and name != chosen]
    pickled = [name for name in beside if headers[name][1].hasobject]
    with np.load(path, allow_pickle=False) as arrays:
        table = from_array(arrays[chosen])
        annotations = pd.DataFrame({name: _decoded(arrays[name]) for name in beside if name not in pickled})
    notes = (f"The pickled array {listing(pickled)} was not read; save it with .astype(str).",) if pickled else ()
    others = [name for name in tables + stacks if name != chosen]
    return replace(table, annotations=annotations, notes=notes, arrays=others, images_name=chosen)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _refuse_unreadable(path: Path, shape: tuple[int, ...], dtype: np.dtype) -> None:
    if dtype.hasobject:
        raise InputError(
            f"{path} holds pickled Python objects, which could run code and are never read. "
            "Save the array again with .astype(float)."
        )
    if len(shape) <= 2:
        refuse_large_table(math.prod(shape[:1]), math.prod(shape[1:]))


def _decoded(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "S":
        return np.char.decode(array, errors="replace")
    return array.astype(array.dtype.newbyteorder("="), copy=False)
