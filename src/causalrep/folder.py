"""The result files: saving and loading."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from causalrep.data_options import DATA_OPTIONS, DataOptions
from causalrep.errors import InputError
from causalrep.graph import Edge, Graph
from causalrep.outputs import Content, check_writable, finish_pending, write_folder
from causalrep.pictures.images import Format
from causalrep.printing import visible
from causalrep.report import render
from causalrep.result.cells import write_cells
from causalrep.result.integrity import blaming_edits, conforms, damaged, field_types, verify
from causalrep.result.panels import PANELS
from causalrep.result.result import Reading, Record, Scores
from causalrep.result.summary import as_text
from causalrep.result.verdict import Check, Identifiability
from causalrep.spreadsheet import read_csv, to_csv, write_csv
from causalrep.study import Column
from causalrep.study.storage.disk.scratch import release
from causalrep.study.study import CHUNK_CELLS

FORMAT = 1
# Each table's attribute, and the type of its cells when read back.
TABLES: dict[str, type | None] = {"latents": float, "rows": str, "predictions": None}
FILES = [*(f"{name}.csv" for name in TABLES), "cells.h5ad", "model.safetensors", "report.html", "result.json"]
NAMED_TABLE = "{}.table.csv"  # copies of what result.json holds, so they are never read back
# Fields of a result that are JSON as they stand.
PLAIN = ["method", "model_version", "targets", "blocks", "unplaced", "strongest", "stability", "details", "provenance"]
OPTIONAL = ["renamed", "first_written"]  # the same, but written only if they hold anything


def check_folder(folder: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, a folder that `save` would refuse, or in which it would replace an input."""
    named = [file.name for file in Path(folder).expanduser().glob(NAMED_TABLE.format("*"))]
    check_writable(folder, "discover", [*FILES, *named], inputs)


@blaming_edits
def save_record(result: Record, folder: str | os.PathLike[str]) -> None:
    check_folder(folder, result.inputs)
    model = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in result.arrays.items()})
    # A copy of the folder easily loses the hidden manifest, so the model's digest is kept here too.
    saved = _to_json(result) | {"model_sha256": sha256(model).hexdigest()}
    files: dict[str, Content] = {
        **table_files(result),
        **{NAMED_TABLE.format(name): to_csv(table) for name, table in result.tables.items()},
        "model.safetensors": model,
        "report.html": render(result).encode(),
        "result.json": json.dumps(saved, indent=1, allow_nan=False, default=_plain).encode(),
    }
    failures: list[Exception] = []
    if result.cells is not None and result.latents is not None:
        earlier = Path(folder, "cells.h5ad").expanduser().resolve()
        is_only_copy = isinstance(result.cells, Path) and result.cells.resolve() == earlier
        files["cells.h5ad"] = partial(write_cells, result) if is_only_copy else partial(_try_cells, result, failures)
    write_folder(folder, "discover", files)
    for error in failures:
        warnings.warn(visible(f"The result was saved without cells.h5ad. {error}"), stacklevel=4)


def _try_cells(result: Record, failures: list[Exception], path: Path) -> None:
    """The fit may have taken hours, and is whole without this copy of its input."""
    try:
        write_cells(result, path)
    except (InputError, MemoryError) as error:
        path.unlink(missing_ok=True)
        failures.append(error)


def table_files(scored: Record | Scores) -> dict[str, Content]:
    tables = {name: table for name in TABLES if (table := getattr(scored, name)) is not None}
    return {f"{name}.csv": partial(write_csv, _chunks(table)) for name, table in tables.items()}


def _chunks(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    step = max(CHUNK_CELLS // max(table.shape[1], 1), 1)
    for start in range(0, max(len(table), 1), step):
        yield (chunk := table.iloc[start : start + step])
        if table.shape[1]:
            release(chunk.iloc[:, 0].to_numpy())


def load_record(folder: str | os.PathLike[str], tables: bool = True) -> Record:
    """Read a result folder, and refuse files that changed since. Without `tables`, the CSV files are not read."""
    path = Path(folder).expanduser()
    try:
        finish_pending(path)
        saved = json.loads((path / "result.json").read_bytes())
        if saved["format"] > FORMAT:
            raise InputError(f"{path} has format {saved['format']}, from a later causalrep. Upgrade to open it.")
        present = {name: file for name in TABLES if tables and (file := path / f"{name}.csv").exists()}
        is_verified = verify(path, ["result.json", "model.safetensors", *(file.name for file in present.values())])
        model = (path / "model.safetensors").read_bytes()
        if saved.get("model_sha256") not in (None, sha256(model).hexdigest()):
            raise damaged(path, "model.safetensors is not the file that was saved")
        frames: dict[str, Any] = {
            name: read_csv(present[name], TABLES[name]) if name in present else None for name in TABLES
        }
        frames["cells"] = (path / "cells.h5ad").absolute() if (path / "cells.h5ad").exists() else None
        fields = _from_json(saved)
        result = Record(
            **fields, **frames, arrays=safetensors.numpy.load(model), unverified=None if is_verified else path
        )
        if not is_verified:
            _check_coherent(result, fields, path)
        return result
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Give a folder that `discover` wrote."
        ) from error
    except InputError:
        raise
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise damaged(path, f"{error!r:.160}") from error


def _check_coherent(result: Record, fields: Iterable[str], path: Path) -> None:
    """What can be told of a folder without digests."""
    for name in fields:
        if not conforms(getattr(result, name), field_types(Record)[name]):
            raise damaged(path, f"in result.json, an entry of {name!r} has the wrong type")
    graph = result.graph
    for name in {end for edge in graph for end in (edge.source, edge.target)} - {*graph.latents, *graph.columns}:
        raise damaged(path, f"in result.json, an edge names {name!r}, which is neither a latent nor a column")
    if result.latents is not None and tuple(result.latents) != graph.latents:
        raise damaged(path, "latents.csv and result.json name different latents")
    as_text(result)  # the summary reads most of the rest


def _to_json(result: Record) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "latents": result.graph.latents,
        "columns": result.graph.columns,
        "edges": [edge.to_json() for edge in result.graph],
        "identifiability": asdict(result.identifiability),
        "checks": [asdict(check) for check in result.checks],
        "biased": result.biased,
        **({"between": [edge.to_json() for edge in result.between]} if result.between else {}),
        "notes": result.notes,
        **{name: getattr(result, name) for name in PLAIN},
        **{name: value for name in OPTIONAL if (value := getattr(result, name))},
        "options": asdict(result.options) | result.settings,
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
        "checks": tuple(Check(**_tuples(check)) for check in saved["checks"]),
        "notes": tuple(saved["notes"]),
        **{name: saved[name] for name in PLAIN},
        **{name: saved.get(name, {}) for name in OPTIONAL},
        "biased": saved.get("biased", []),
        "between": tuple(map(Edge.from_json, saved.get("between", []))),
        "options": DataOptions.of({name: value for name, value in saved["options"].items() if name in DATA_OPTIONS}),
        "settings": {name: value for name, value in saved["options"].items() if name not in DATA_OPTIONS},
        "data": replace(Reading(**_tuples(data)), columns=columns, covariates=covariates, pictures=pictures),
        "panels": tuple(PANELS[panel["kind"]](**panel) for panel in saved["panels"]),
    }


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise InputError(f"The result holds a {type(value).__name__}, which JSON cannot. Give numbers, text and lists.")


def _tuples(entry: dict[str, Any]) -> dict[str, Any]:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return {key: frozen(value) for key, value in entry.items()}
