"""Writing a folder of files: all of them or none, and never over a file that causalrep did not write."""

from __future__ import annotations

import json
import os
import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import file_digest
from pathlib import Path

from causalrep.errors import InputError, listing

# Records which command wrote the folder, and each file's digest. A file that has changed since is the user's.
MANIFEST = ".causalrep.json"
# A file as its bytes, as a path to move, or as a function that writes it to the path given.
Content = bytes | Path | Callable[[Path], object]


def check_writable(folder: str | os.PathLike[str], kind: str, names: Collection[str]) -> list[str]:
    """Refuse a folder in which files of these names would destroy something. Return the files to be replaced."""
    path = Path(folder).expanduser()
    with _explained(path):
        existing = next(place for place in (path, *path.absolute().parents) if place.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(f"{existing} is not a folder that you may write to. Give --out another.")
        recorded = _manifest(path)
        if recorded.get("kind", kind) != kind:
            raise InputError(f"{path} holds the output of `causalrep {recorded['kind']}`. Give --out another folder.")
        digests = recorded.get("files", {})
        ours = [file.name for file in path.glob("*") if file.name in digests and _digest(file) == digests[file.name]]
    if foreign := [name for name in names if os.path.lexists(path / name) and name not in ours]:
        raise InputError(
            f"{path} holds {listing(foreign)}, which causalrep did not write or which changed since. "
            "Move that away, or give --out another folder."
        )
    return ours


def check_keeps(folder: str | os.PathLike[str], names: Collection[str], inputs: Iterable[Path]) -> None:
    """Refuse to write over, or clear away, a file that this very run reads."""
    written = {os.path.realpath(Path(folder).expanduser() / name) for name in names}
    for file in inputs:
        if os.path.realpath(file.expanduser()) in written:
            raise InputError(
                f"The files written to {folder} would replace the input {file}. Give --out another folder."
            )


def write_folder(folder: str | os.PathLike[str], kind: str, files: Mapping[str, Content]) -> None:
    """Put these files in the folder, in place of an earlier output of the same kind."""
    path = Path(folder).expanduser()
    replaced = check_writable(path, kind, files)
    with _explained(path):
        path.absolute().parent.mkdir(parents=True, exist_ok=True)
        staging = (path if path.exists() else path.absolute().parent) / f".causalrep-{uuid.uuid4().hex}"
        try:
            new = staging / "new"
            new.mkdir(parents=True)
            for name, content in files.items():
                if isinstance(content, Path):
                    shutil.move(content, new / name)
                elif callable(content):
                    content(new / name)
                else:
                    (new / name).write_bytes(content)
            (new / MANIFEST).write_text(json.dumps({"kind": kind, "files": {n: _digest(new / n) for n in files}}))
            if path.exists():
                old = [name for name in (*replaced, MANIFEST) if (path / name).exists()]
                _move_all([(path / n, staging / n) for n in old] + [(new / n, path / n) for n in (MANIFEST, *files)])
            else:
                new.rename(path)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.rename(source)
        raise


def _manifest(folder: Path) -> dict:
    try:
        return dict(json.loads((folder / MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def _digest(file: Path) -> str | None:
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror or error}. Give --out another folder.") from error
