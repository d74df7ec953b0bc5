"""The result files."""

from __future__ import annotations

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save as serialise

from causalrep.errors import InputError
from causalrep.result.result import Result

FORMAT = 1


def to_json(result: Result) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "method": result.method,
        "model_version": result.model_version,
        "options": asdict(result.options),
        "latents": result.graph.latents,
        "columns": result.graph.columns,
        "edges": [edge.to_json() for edge in result.graph],
        "targets": result.targets,
        "blocks": result.blocks,
        "identifiability": asdict(result.identifiability),
        "checks": [asdict(check) for check in result.checks],
        "unplaced": result.unplaced,
        "notes": result.notes,
        "details": result.details,
        "data": asdict(result.data),
    }


def save(result: Result, folder: str | os.PathLike[str]) -> None:
    path = Path(folder)
    try:
        path.mkdir(parents=True, exist_ok=True)
        (path / "result.json").write_text(json.dumps(to_json(result), indent=1, allow_nan=False))
        (path / "model.safetensors").write_bytes(
            serialise({k: np.ascontiguousarray(v) for k, v in result.model.items()})
        )
        for name, table in (("latents.csv", result.latents), ("rows.csv", result.rows)):
            (path / name).unlink(missing_ok=True)
            if table is not None:
                table.to_csv(path / name, index=False, float_format="%.6g")
    except OSError as error:
        raise InputError(
            f"Cannot write to {path}: {error.strerror}. Give --out a folder that you may write to."
        ) from error
