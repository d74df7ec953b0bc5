"""Files that may hold several modalities of the same cells: MuData, Zarr, 10x's matrices, and AnnData with `obsm`."""

from __future__ import annotations

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from causalrep import limits
from causalrep.errors import InputError, import_extra, listing
from causalrep.study.files.annotated import from_anndata, read_h5ad
from causalrep.study.table import Table, choose_array

SUFFIXES = (".h5mu", ".zarr", ".h5", ".mtx", ".mtx.gz")
# Where Cell Ranger puts its calls of each cell's guides, beside the matrix.
GUIDE_CALLS = Path("crispr_analysis", "protospacer_calls_per_cell.csv")


def is_container(data: Any) -> bool:
    if not isinstance(data, str | os.PathLike):
        return type(data).__name__ == "MuData"
    path = Path(data).expanduser()
    is_named = path.name.lower().endswith(SUFFIXES) and os.path.exists(path)  # noqa: PTH110 (it never raises)
    return is_named or (os.path.isdir(path) and any(path.glob("matrix.mtx*")))  # noqa: PTH112


def read_modalities(data: Any, array: str | None) -> dict[str, Table]:
    """Return the tables that `--array` lists, or else all of a MuData's. There are none if `data` has no such parts.

    An entry is a modality (`rna`), one of its layers (`rna/counts`), or a matrix of an AnnData (`X`, `obsm/protein`).
    """
    entries = [entry.strip() for entry in array.split(",")] if array else []
    is_h5ad = isinstance(data, str | os.PathLike) and Path(data).suffix.lower() == ".h5ad"
    if not is_container(data):
        if len(entries) < 2 or not (is_h5ad or hasattr(data, "obs_names")):
            return {}
        if not is_h5ad:
            return {entry.removeprefix("obsm/"): from_anndata(data, entry) for entry in entries}
        with limits.reading(path := Path(data).expanduser()):
            return {entry.removeprefix("obsm/"): read_h5ad(path, entry) for entry in entries}
    parts, usual = _opened(data)
    if "" in parts:
        return read_modalities(parts[""], array) or {"X": from_anndata(parts[""], array)}
    tables = {}
    for name, _, layer in (entry.partition("/") for entry in entries or usual):
        if name in tables:
            raise InputError(f"--array names the modality {name!r} twice. Choose one of its matrices.")
        table = from_anndata(parts[choose_array(name, list(parts), usual, "modalities")], layer or None)
        tables[name] = replace(table, arrays=[f"{name}/{other}" for other in table.arrays or ()])
    return tables


def read_container(data: Any, array: str | None) -> Table:
    """Return the one modality that is meant."""
    if len(tables := read_modalities(data, array)) != 1:
        raise InputError(f"The data have the modalities {listing(map(repr, tables))}. Name one with --array.")
    return next(iter(tables.values()))


def _opened(data: Any) -> tuple[dict[str, Any], list[str]]:
    """Each modality as AnnData, and those that are read unless others are named. A plain AnnData has no name."""
    if isinstance(data, str | os.PathLike):
        with limits.reading(path := Path(data).expanduser()), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # on repeated names, which are dealt with later, and on future defaults
            limits.refuse_large_file(path, path.stat().st_size, limits.MOST_FILE_BYTES)
            if path.suffix.lower() == ".h5mu":
                data = import_extra("mudata", "cells").read_h5mu(path)
            elif path.suffix.lower() == ".zarr":
                data = import_extra("mudata" if (path / "mod").is_dir() else "anndata", "cells").read_zarr(path)
            else:
                return _read_10x(path)
    if not hasattr(data, "mod"):
        return {"": data}, [""]
    return {name: _with_obs(part, data.obs) for name, part in data.mod.items()}, list(data.mod)


def _read_10x(path: Path) -> tuple[dict[str, Any], list[str]]:
    """Each type of feature is a modality, and the first is the usual one."""
    scanpy = import_extra("scanpy", "tenx")
    if path.suffix.lower() == ".h5":
        cells = scanpy.read_10x_h5(path, gex_only=False)
    else:
        prefix, path = ("", path) if path.is_dir() else (path.name.rpartition("matrix.mtx")[0], path.parent)
        cells = scanpy.read_10x_mtx(path, gex_only=False, prefix=prefix)
    if (calls := path.absolute().parent / GUIDE_CALLS).is_file():
        guides = pd.read_csv(calls, index_col="cell_barcode")["feature_call"]
        cells.obs["feature_call"] = guides.str.replace("|", "+").reindex(cells.obs_names)
    if "feature_types" not in cells.var:  # before Cell Ranger 3
        return {"": cells}, [""]
    types = cells.var["feature_types"]
    return {kind: cells[:, (types == kind).to_numpy()].copy() for kind in types.unique()}, [types.iloc[0]]


def _with_obs(part: Any, common: pd.DataFrame) -> Any:
    """A modality with the annotations of all, which hold the design. The user's object stays as it is."""
    obs = part.obs.rename_axis(None)
    more = common.drop(columns=obs.columns, errors="ignore")
    more = more if more.index.equals(obs.index) else more[~more.index.duplicated()].reindex(obs.index)
    obs = obs.assign(**{str(name): more[name].array for name in more})
    layers = {name: part.layers[name] for name in part.layers if name}
    return type(part)(part.X, obs=obs, var=part.var, layers=layers, obsm=dict(part.obsm), raw=part.raw)
