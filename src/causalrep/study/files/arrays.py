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
from causalrep.limits import MOST_FILE_BYTES, refuse_large_file, refuse_large_table
from causalrep.pictures.images import SMALLEST_SIDE, on_disk, refuse_many_pictures
from causalrep.pictures.reading.stacks import from_stack, is_beside, is_stack
from causalrep.study.storage.block import Block, as_matrix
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
    if array.ndim > 2 and not is_sparse:
        return from_stack(array)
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
    """Pictures, and in every other entry one value or a few for each of them."""
    named = {str(name): value for name, value in arrays.items()}
    stacks = [name for name, value in named.items() if is_stack(value)]
    chosen = choose_array(array, stacks, stacks, "arrays of pictures")
    stack = np.asarray(named[chosen])
    beside = {name: _decoded(np.asarray(value)) for name, value in named.items() if name not in stacks}
    for name, values in beside.items():
        if not is_beside(values.shape, stack.shape):
            raise InputError(
                f"{name!r} has the shape {values.shape}, and {chosen!r} has {stack.shape}. Give each entry beside the "
                "pictures one value for each of them."
            )
    return replace(from_stack(stack, chosen, beside), arrays=[name for name in stacks if name != chosen])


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
    # A stack with fewer rows than a table is something about that table, such as a covariance for each group.
    rows = max((headers[name][0][0] for name in tables), default=0)
    stacks = [name for name, (shape, _) in headers.items() if len(shape) > 2]
    likely = [
        name for name in stacks if headers[name][0][0] >= rows and np.sort(headers[name][0][1:])[-2] >= SMALLEST_SIDE
    ]
    if array is None and not tables + stacks:
        raise InputError(f"{path} has no 2-D array of numbers. Save one, with one row for each observation.")
    kind = "arrays of pictures" if likely or not tables else "2-D arrays"
    chosen = choose_array(array, list(headers), likely or tables or stacks, kind)
    _refuse_unreadable(path, *headers[chosen])
    own = headers[chosen][0]
    beside = [
        name
        for name, (shape, _) in headers.items()
        if name != chosen and (is_beside(shape, own) if chosen in stacks else shape == own[:1])
    ]
    pickled = [name for name in beside if headers[name][1].hasobject]
    with np.load(path, allow_pickle=False) as arrays:
        read = {name: _decoded(arrays[name]) for name in beside if name not in pickled}
        if chosen in stacks:
            table = from_stack(_unpacked(path, chosen), chosen, read)
        else:
            table = replace(from_array(arrays[chosen]), annotations=pd.DataFrame(read))
    notes = (f"The pickled array {listing(pickled)} was not read; save it with .astype(str).",) if pickled else ()
    return replace(table, notes=(*table.notes, *notes), arrays=[name for name in tables + likely if name != chosen])


def _unpacked(path: Path, name: str) -> np.ndarray:
    """An array of an .npz, by way of a temporary file and not of the memory."""
    with zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as file:
        shape, is_transposed, dtype = _whole_header(file)
        if not math.prod(shape):
            return np.empty(shape, dtype)
        refuse_many_pictures(shape[0])
        refuse_large_file(path, math.prod(shape) * dtype.itemsize, MOST_FILE_BYTES)
        stack = on_disk(iter(lambda: file.read(2**20), b""), shape[::-1] if is_transposed else shape, dtype=dtype)
    return stack.T if is_transposed else stack


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    shape, _, dtype = _whole_header(file)
    return shape, dtype


def _whole_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0)(file)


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
