"""The result files: saving and loading."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from causalrep.errors import InputError
from causalrep.graph import Edge, Graph
from causalrep.options import Options
from causalrep.outputs import Content, check_keeps, check_writable, write_folder
from causalrep.result.cells import write_cells
from causalrep.result.panels import PANELS
from causalrep.result.result import Reading, Result, Scores
from causalrep.result.verdict import Check, Identifiability
from causalrep.spreadsheet import read_csv, write_csv
from causalrep.study import Column
from causalrep.study.disk.scratch import release
from causalrep.study.pictures import Format
from causalrep.study.study import CHUNK_CELLS

FORMAT = 1
# Each table's attribute, and the type of its cells when read back.
TABLES: dict[str, type | None] = {"latents": float, "rows": str, "predictions": None}
FILES = [*(f"{name}.csv" for name in TABLES), "cells.h5ad", "model.safetensors", "report.html", "result.json"]
# Fields of a result that are JSON as they stand.
PLAIN = ["method", "model_version", "targets", "blocks", "unplaced", "strongest", "stability", "details", "provenance"]


def check_folder(folder: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, a folder that `save` would refuse, or in which it would replace an input."""
    check_keeps(folder, FILES, inputs)
    check_writable(folder, "discover", FILES)


def save(result: Result, folder: str | os.PathLike[str]) -> None:
    from causalrep.report import render

    check_folder(folder)
    arrays = {name: np.ascontiguousarray(array) for name, array in result.model.items()}
    files: dict[str, Content] = {
        **table_files(result),
        "model.safetensors": safetensors.numpy.save(arrays),
        "report.html": render(result).encode(),
        "result.json": json.dumps(_to_json(result), indent=1, allow_nan=False).encode(),
    }
    if result.cells is not None and result.latents is not None:
        files["cells.h5ad"] = partial(write_cells, result)
    write_folder(folder, "discover", files)


def table_files(scored: Result | Scores) -> dict[str, Content]:
    tables = {name: table for name in TABLES if (table := getattr(scored, name)) is not None}
    return {f"{name}.csv": partial(write_csv, _chunks(table)) for name, table in tables.items()}


def _chunks(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    step = max(CHUNK_CELLS // max(table.shape[1], 1), 1)
    for start in range(0, max(len(table), 1), step):
        yield (chunk := table.iloc[start : start + step])
        if table.shape[1]:
            release(chunk.iloc[:, 0].to_numpy())


def load(folder: str | os.PathLike[str], tables: bool = True) -> Result:
    """Read a result folder. Without `tables`, only `result.json` and the model are read."""
    path = Path(folder).expanduser()
    try:
        saved = json.loads((path / "result.json").read_bytes())
        if saved["format"] > FORMAT:
            raise InputError(f"{path} has format {saved['format']}, from a later causalrep. Upgrade to open it.")
        present = {name: file for name in TABLES if tables and (file := path / f"{name}.csv").exists()}
        frames: dict[str, Any] = {
            name: read_csv(present[name], TABLES[name]) if name in present else None for name in TABLES
        }
        frames["cells"] = (path / "cells.h5ad").absolute() if (path / "cells.h5ad").exists() else None
        return Result(
            **_from_json(saved), **frames, model=safetensors.numpy.load((path / "model.safetensors").read_bytes())
        )
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Give a folder that `discover` wrote."
        ) from error
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(f"The result in {path} is damaged ({error!r}). Run `causalrep discover` again.") from error


def _to_json(result: Result) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "latents": result.graph.latents,
        "columns": result.graph.columns,
        "edges": [edge.to_json() for edge in result.graph],
        "identifiability": asdict(result.identifiability),
        "checks": [asdict(check) for check in result.checks],
        "notes": result.notes,
        **{name: getattr(result, name) for name in PLAIN},
        "options": asdict(result.options),
        "data": asdict(result.data),
        "panels": [asdict(panel) for panel in result.panels],
    }


def _from_json(saved: dict[str, Any]) -> dict[str, Any]:
    data = saved["data"]
    columns, covariates = (tuple(Column(**_tuples(entry)) for entry in data[key]) for key in ("columns", "covariates"))
    pictures = Format(**data["pictures"]) if data.get("pictures") else None
    return {
        "graph": Graph(tuple(saved["latents"]), tuple(saved["columns"]), tuple(map(Edge.from_json, saved["edges"]))),
        "identifiability": Identifiability(**saved["identifiability"]),
        "checks": tuple(Check(**check) for check in saved["checks"]),
        "notes": tuple(saved["notes"]),
        **{name: saved[name] for name in PLAIN},
        "options": Options.of(saved["options"]),
        "data": replace(Reading(**_tuples(data)), columns=columns, covariates=covariates, pictures=pictures),
        "panels": tuple(PANELS[panel["kind"]](**panel) for panel in saved["panels"]),
    }


def _tuples(entry: dict[str, Any]) -> dict[str, Any]:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return {key: frozen(value) for key, value in entry.items()}
