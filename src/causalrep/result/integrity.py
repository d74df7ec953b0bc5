"""Whether a folder still holds what `discover` wrote, and what to say if it does not."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from functools import cache, wraps
from hashlib import sha256
from pathlib import Path
from types import UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin, get_type_hints

from causalrep.errors import InputError
from causalrep.outputs import MANIFEST, digest, read_manifest

P = ParamSpec("P")
T = TypeVar("T")


def damaged(folder: Path, why: str) -> InputError:
    return InputError(
        f"The result in {folder} is damaged or was edited: {why}. Restore it, or run `causalrep discover` again."
    )


def verify(folder: Path, names: Iterable[str]) -> bool:
    """Refuse files that differ from their digests. False if the folder has none, as after `cp result/* copy`."""
    if (digests := _digests(folder)) is None:
        if (folder / MANIFEST).exists() and read_manifest(folder) is None:
            raise damaged(folder, f"{MANIFEST} cannot be read (without it, the folder opens unverified)")
        return False
    for name in names:
        if digest(folder / name) != digests.get(name) and _digest_as_written(folder / name) != digests.get(name):
            remedy = " (without it, the rest opens)" * name.endswith(".csv")
            raise damaged(folder, f"{name} is not the file that was saved{remedy}")
    return True


def blaming_edits(function: Callable[P, T]) -> Callable[P, T]:
    """For a function whose first argument is a result or its folder.

    Without digests, a method's own arrays and details can be checked only by using them, and may then fail in any way.
    """

    @wraps(function)
    def guarded(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return function(*arguments, **options)
        except (
            ArithmeticError,
            AssertionError,
            AttributeError,
            LookupError,
            RuntimeError,
            TypeError,
            ValueError,
        ) as error:
            folder = _unverified(arguments[0] if arguments else options.get("result"))
            if folder is None or isinstance(error, InputError):
                raise
            raise damaged(folder, f"it has no digests, and using it failed with {error!r:.160}") from error

    return guarded


def conforms(value: Any, annotation: Any) -> bool:
    """Whether a value read from JSON has this type. There a list stands for a tuple, and a whole number for a float.

    >>> conforms({"a": [1, None]}, dict[str, tuple[float | None, ...]]), conforms("ab", list[str])
    (True, False)
    """
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return any(conforms(value, part) for part in parts)
    if origin is Literal:
        return value in parts
    if origin is dict:
        return isinstance(value, dict) and all(conforms(entry, parts[1]) for entry in value.values())
    if origin in (list, tuple) and isinstance(value, list | tuple):
        each = parts[:1] * len(value) if origin is list or parts[-1] is ... else parts
        return len(each) == len(value) and all(map(conforms, value, each))
    if is_dataclass(annotation) and type(value) is annotation:
        return all(conforms(getattr(value, name), hint) for name, hint in field_types(annotation).items())
    return annotation is Any or isinstance(value, int | float if annotation is float else origin or annotation)


field_types: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def _digests(folder: Path) -> dict[str, str] | None:
    manifest = read_manifest(folder)
    return manifest.files if manifest and manifest.kind == "discover" else None


def _digest_as_written(file: Path) -> str:
    """Version control changes line endings, and editors the layout of JSON. Neither changes the result."""
    if file.suffix == ".json":
        return sha256(json.dumps(json.loads(file.read_bytes()), indent=1).encode()).hexdigest()
    whole = sha256()
    with file.open("rb") as lines:
        for line in lines:
            whole.update(line.replace(b"\r\n", b"\n"))
    return whole.hexdigest()


def _unverified(result: object) -> Path | None:
    if isinstance(result, str | os.PathLike):
        return None if _digests(folder := Path(result).expanduser()) else folder
    return getattr(result, "unverified", None)
