"""AnnData, in memory or as an .h5ad file, to a `Table`: the matrix is measured and `obs` holds the design."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from causalrep.errors import InputError, import_extra, listing
from causalrep.limits import is_large, refuse_large_table
from causalrep.study.files.arrays import from_array
from causalrep.study.storage.block import Block
from causalrep.study.storage.disk.h5_rows import can_stream, measure, on_disk
from causalrep.study.storage.disk.matrix import OnDisk
from causalrep.study.table import Table, choose_array, tidy_name, with_index_as_ids


def from_anndata(data: Any, array: str | None) -> Table:
    has_x = ["X"] if data.X is not None else []
    arrays = [*has_x, *filter(None, data.layers), *(["raw"] if data.raw is not None else [])]
    if array and array.startswith("obsm/"):
        _choose(array, [*arrays, *(f"obsm/{name}" for name in data.obsm)])
        return _from_obsm(data.obsm[array.removeprefix("obsm/")], array, data.obs)
    chosen = _choose(array, arrays)
    holder = data.raw if chosen == "raw" else data
    matrix = holder.X if chosen in ("X", "raw") else data.layers[chosen]
    if not (isinstance(matrix, np.ndarray) or sparse.issparse(matrix)):
        matrix = _from_backed(matrix)
    return _table(matrix, holder.var_names, data.obs, [name for name in arrays if name != chosen])


def _from_obsm(values: Any, place: str, obs: pd.DataFrame) -> Table:
    if isinstance(values, pd.DataFrame):
        return _table(values.to_numpy(), values.columns, obs, [])
    return _table(values, (f"{place.removeprefix('obsm/')}{j + 1}" for j in range(values.shape[-1])), obs, [])


def _from_backed(matrix: Any) -> Any:
    element = getattr(matrix, "group", matrix)
    if not (hasattr(element, "file") and _stays_on_disk(element)):
        return matrix[:]
    element.file.flush()
    return on_disk(element)


def _stays_on_disk(element: Any) -> bool:
    return is_large(*measure(element)) and can_stream(element)


def read_h5ad(path: Path, array: str | None) -> Table:
    anndata, h5py = import_extra("anndata", "cells"), import_extra("h5py", "cells")
    with h5py.File(path, "r") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # on old layouts and repeated names, which are dealt with here
        places = {"X": "X", **{name: f"layers/{name}" for name in file.get("layers", ())}}
        places["raw"] = "raw.X" if "raw.X" in file else "raw/X"
        arrays = [name for name, place in places.items() if place in file]
        if array and array.startswith("obsm/"):
            _choose(array, [*arrays, *(f"obsm/{name}" for name in file.get("obsm", ()))])
            return _from_obsm(anndata.io.read_elem(file[array]), array, anndata.io.read_elem(file["obs"]))
        chosen = _choose(array, arrays)
        element = file[places[chosen]]
        if not (is_streamed := "encoding-type" in file.attrs and _stays_on_disk(element)):
            refuse_large_table(*measure(element))
        if "encoding-type" not in file.attrs:  # before anndata 0.8, a file can only be read whole
            return from_anndata(anndata.read_h5ad(path), array)
        read = anndata.io.read_elem
        genes = read(file["raw/var" if chosen == "raw" else "var"]).index
        matrix = on_disk(element) if is_streamed else read(element)
        return _table(matrix, genes, read(file["obs"]), [name for name in arrays if name != chosen])


def _choose(array: str | None, arrays: Sequence[str]) -> str:
    if not arrays:
        raise InputError("The data have no matrix X and no layers. Give AnnData with one row for each cell.")
    return choose_array(array, arrays, ["X"] if "X" in arrays else arrays, "matrices")


def _table(matrix: Any, genes: Iterable[object], obs: pd.DataFrame, other_arrays: Sequence[str]) -> Table:
    names, notes = gene_names(genes)
    if matrix.shape != (len(obs), len(names)):
        raise InputError(f"The matrix has the shape {matrix.shape}, which obs and var do not match. Save it again.")
    if isinstance(matrix, OnDisk):
        table = Table(pd.DataFrame(index=range(len(obs))), block=Block(names, matrix, of_cells=True))
    else:
        table = from_array(matrix, names)
    table = replace(table, annotations=obs, notes=notes, arrays=other_arrays)
    return with_index_as_ids(table, obs.index, "obs_names")


def gene_names(genes: Iterable[object]) -> tuple[list[str], tuple[str, ...]]:
    """Gene symbols repeat, so later ones get -1, -2, ..., as anndata would give them."""
    names = [tidy_name(gene) or f"x{j + 1}" for j, gene in enumerate(genes)]
    taken, repeats, unique = set(names), Counter[str](), {}
    for name in names:
        new = name
        while new in unique or (new != name and new in taken):
            repeats[name] += 1
            new = f"{name}-{repeats[name]}"
        unique[new] = name
    return list(unique), (f"Repeated names got -1, -2, ...: {listing(repeats)}.",) if repeats else ()
