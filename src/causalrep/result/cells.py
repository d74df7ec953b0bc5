"""A result written into a copy of the AnnData that it came from, where scanpy looks for it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalrep import limits
from causalrep.errors import InputError, import_extra
from causalrep.result import screens
from causalrep.result.result import Record
from causalrep.result.storable import storable
from causalrep.study.files.annotated import gene_names
from causalrep.study.storage.disk.h5_rows import measure

LATENTS, LOADINGS = "X_causalrep", "causalrep_loadings"
# The user may have changed these since opening the file.
IN_MEMORY_WHEN_BACKED = ("obs", "var", "obsm", "varm", "obsp", "varp", "uns", "layers")


def source_of(data: object) -> Any:
    """The data if they are an AnnData or the path of one, else None."""
    if isinstance(data, str | os.PathLike):
        return Path(data).expanduser().absolute() if Path(data).suffix.lower() == ".h5ad" else None
    return data if type(data).__name__ == "AnnData" else None


def to_anndata(result: Record) -> Any:
    if result.cells is None or result.latents is None:
        raise InputError(
            "Only a result with latents that was fitted to an AnnData or an .h5ad file can be written into one."
        )
    if isinstance(result.cells, Path):
        with _explained():
            copy = import_extra("anndata", "cells").read_h5ad(result.cells)
    else:
        copy = result.cells.to_memory(copy=True)
    copy.obsm[LATENTS], copy.varm[LOADINGS], copy.uns["causalrep"] = _additions(result, copy.n_obs, copy.var_names)
    copy.obs = _with_responded(result, copy.obs)
    return copy


def write_cells(result: Record, path: Path) -> None:
    """A large file is copied as it is and added to, so that its matrix is never loaded."""
    backed = getattr(result.cells, "isbacked", False) and not result.cells.is_view
    source = result.cells.filename if backed else result.cells
    with _explained(), import_extra("anndata", "cells").settings.override(allow_write_nullable_strings=True):
        if isinstance(source, Path) and _is_large(source):
            shutil.copyfile(source, path)
            _add_to_file(result, path, IN_MEMORY_WHEN_BACKED if backed else ())
        else:
            _write_whole(to_anndata(result), path)


def _write_whole(copy: Any, path: Path) -> None:
    held = {name: storable(getattr(copy, name)) for name in IN_MEMORY_WHEN_BACKED}
    if copy.raw is not None:
        held["raw"] = {"X": copy.raw.X, "var": storable(copy.raw.var), "varm": storable(copy.raw.varm)}
    type(copy)(copy.X, **held).write_h5ad(path, compression="lzf")


def _add_to_file(result: Record, path: Path, in_memory: Sequence[str]) -> None:
    io = import_extra("anndata", "cells").io
    with import_extra("h5py", "cells").File(path, "r+") as file:
        for name in in_memory:
            io.write_elem(file, name, storable(getattr(result.cells, name)))
        cells = len(io.read_elem(file["obs"][file["obs"].attrs["_index"]]))
        added = _additions(result, cells, io.read_elem(file["var"]).index)
        for group, name, value in zip(("obsm", "varm", "uns"), (LATENTS, LOADINGS, "causalrep"), added):
            if group not in file:
                io.write_elem(file, group, {})
            io.write_elem(file[group], name, storable(value))
        if screens.is_screen(result):
            io.write_elem(file, "obs", storable(_with_responded(result, io.read_elem(file["obs"]))))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # anndata and HDF5 raise errors of every type
        raise InputError(
            f"The AnnData cannot be copied ({error!r:.160}). Its latents are in latents.csv, in the order of its cells."
        ) from error


def _is_large(path: Path) -> bool:
    with limits.reading(path), import_extra("h5py", "cells").File(path, "r") as file:
        matrices = [file[name] for name in ("X", "raw/X") if name in file] + list(file.get("layers", {}).values())
        return "encoding-type" in file.attrs and any(limits.is_large(*measure(matrix)) for matrix in matrices)


def _additions(result: Record, cells: int, genes: pd.Index) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    assert result.latents is not None
    if cells != len(result.latents):
        raise InputError(f"The AnnData has changed since the fit: it has {cells} cells, not {len(result.latents)}.")
    about: dict[str, Any] = {"method": result.method, "latents": list(result.graph.latents)}
    if screens.is_screen(result):
        about |= result.tables | _of_screen(result)
    return result.latents.to_numpy(), result.loadings.reindex(gene_names(genes)[0]).to_numpy(), about


def _of_screen(result: Record) -> dict[str, Any]:
    """`gene_sets` has the form that scanpy's plots take as `var_names`."""
    graph = result.graph
    links = [(edge.source, edge.target, edge.directed, edge.weight, edge.stability) for edge in graph.links()]
    types = {"from": object, "to": object, "directed": bool, "weight": float, "stability": float}
    return {
        "gene_sets": {name: [edge.target for edge in screens.genes(graph, name)] for name in graph.latents},
        "effects": screens.shifts(result),
        "links": pd.DataFrame(links, columns=list(types)).astype(types),
    }


def _with_responded(result: Record, obs: pd.DataFrame) -> pd.DataFrame:
    """A column of that name may be the user's own, and stays."""
    if not screens.is_screen(result) or result.rows is None or "responded" not in result.rows:
        return obs
    name = "causalrep_responded" if "responded" in obs else "responded"
    return obs.assign(**{name: pd.to_numeric(result.rows["responded"], errors="coerce").to_numpy(float)})
