"""A result written into a copy of the AnnData that it came from, where scanpy looks for it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from causalrep.errors import InputError, import_extra
from causalrep.result.result import Result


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
    if copy.n_obs != len(result.latents):
        raise InputError(
            f"The AnnData has changed since the fit: it has {copy.n_obs} cells, not {len(result.latents)}."
        )
    copy.obsm["X_causalrep"] = result.latents.to_numpy()
    copy.varm["causalrep_loadings"] = result.loadings.reindex(copy.var_names.str.strip()).to_numpy()
    copy.uns["causalrep"] = {"method": result.method, "latents": list(result.graph.latents)}
    return copy
