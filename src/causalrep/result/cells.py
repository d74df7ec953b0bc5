"""A result written into a copy of the AnnData that it came from, where scanpy looks for it."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalrep.errors import InputError, import_extra
from causalrep.result.result import Result
from causalrep.study import limits
from causalrep.study.disk.h5_rows import measure

LATENTS, LOADINGS = "X_causalrep", "causalrep_loadings"
# The user may have changed these since opening the file.
IN_MEMORY_WHEN_BACKED = ("obs", "var", "obsm", "varm", "obsp", "varp", "uns", "layers")


def source_of(data: object) -> Any:
    """The data if they are an AnnData or the path of one, else None."""
    if isinstance(data, str | os.PathLike):
        return Path(data).expanduser().absolute() if Path(data).suffix.lower() == ".h5ad" else None
    return data if type(data).__name__ == "AnnData" else None


def to_anndata(result: Result) -> Any:
    if result.cells is None or result.latents is None:
        raise InputError(
            "Only a result with latents that was fitted to an AnnData or an .h5ad file can be written into one."
        )
    if isinstance(result.cells, Path):
        copy = import_extra("anndata", "cells").read_h5ad(result.cells)
    else:
        copy = result.cells.to_memory(copy=True)
    copy.obsm[LATENTS], copy.varm[LOADINGS], copy.uns["causalrep"] = _additions(result, copy.n_obs, copy.var_names)
    return copy


def write_cells(result: Result, path: Path) -> None:
    """A large file is copied as it is and added to, so that its matrix is never loaded."""
    backed = getattr(result.cells, "isbacked", False) and not result.cells.is_view
    source = result.cells.filename if backed else result.cells
    if not (isinstance(source, Path) and _is_large(source)):
        to_anndata(result).write_h5ad(path, compression="lzf")
        return
    io = import_extra("anndata", "cells").io
    shutil.copyfile(source, path)
    with import_extra("h5py", "cells").File(path, "r+") as file:
        for name in IN_MEMORY_WHEN_BACKED if backed else ():
            held = getattr(result.cells, name)
            io.write_elem(file, name, held if name in ("obs", "var") else dict(held))
        cells = len(io.read_elem(file["obs"][file["obs"].attrs["_index"]]))
        added = _additions(result, cells, io.read_elem(file["var"]).index)
        for group, name, value in zip(("obsm", "varm", "uns"), (LATENTS, LOADINGS, "causalrep"), added):
            if group not in file:
                io.write_elem(file, group, {})
            io.write_elem(file[group], name, value)


def _is_large(path: Path) -> bool:
    with limits.reading(path), import_extra("h5py", "cells").File(path, "r") as file:
        matrices = [file[name] for name in ("X", "raw/X") if name in file] + list(file.get("layers", {}).values())
        return "encoding-type" in file.attrs and any(limits.is_large(*measure(matrix)) for matrix in matrices)


def _additions(result: Result, cells: int, genes: pd.Index) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    assert result.latents is not None
    if cells != len(result.latents):
        raise InputError(f"The AnnData has changed since the fit: it has {cells} cells, not {len(result.latents)}.")
    about = {"method": result.method, "latents": list(result.graph.latents)}
    return result.latents.to_numpy(), result.loadings.reindex(genes.str.strip()).to_numpy(), about
