"""The command and the versions that made a result."""

from __future__ import annotations

import os
import platform
import shlex
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from causalrep.settings import flag

PACKAGES = ["causalrep", "numpy", "scipy", "pandas"]
version = cache(metadata.version)


def files_among(sources: Iterable[object]) -> tuple[Path, ...]:
    """The files that these data are read from. An AnnData may be backed by one."""
    places = (data.filename if hasattr(data, "isbacked") and hasattr(data, "filename") else data for data in sources)
    return tuple(Path(place).expanduser().absolute() for place in places if isinstance(place, str | os.PathLike))


def provenance(sources: Sequence[object], given: Mapping[str, Any]) -> dict[str, Any]:
    """Files appear by name alone: a result gets shared, and the folders above it are the user's business."""
    files = [Path(data).name if isinstance(data, str | os.PathLike) else "DATA" for data in sources]
    words = ["causalrep", "discover", *files]
    for name, value in given.items():
        # The knowledge itself is kept under "options".
        values = ["FILE"] if isinstance(value, dict) else value if isinstance(value, tuple) else [value]
        for entry in values:
            words += [flag(name if entry else f"no_{name}")] if isinstance(entry, bool) else [flag(name), str(entry)]
    versions = {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
    return {"command": shlex.join(words), "versions": versions}
