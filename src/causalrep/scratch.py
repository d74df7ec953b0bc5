"""Temporary folders that go with their last user or, if that is killed, at the next run."""

from __future__ import annotations

import shutil
import tempfile
import uuid
import weakref
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from filelock import BaseFileLock

PREFIX = "causalrep-scratch-"


class ScratchFolder:
    """A private folder, by default among the temporary files. A pickled copy can use it, but does not own it.

    A lock beside it shows that it is in use. The system frees that lock however the process ends.
    """

    def __init__(self, parent: Path | None = None, prefix: str = PREFIX) -> None:
        clear_abandoned(parent, prefix)
        self.folder = Path(parent or tempfile.gettempdir(), f"{prefix}{uuid.uuid4().hex}").absolute()
        self._remove = weakref.finalize(self, _remove, _locked(Path(f"{self.folder}.lock"), wait=True))
        self.folder.mkdir(mode=0o700)

    def __getstate__(self) -> dict[str, Path]:
        return {"folder": self.folder}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._remove()


def clear_abandoned(parent: Path | None = None, prefix: str = PREFIX) -> None:
    """Remove the scratch folders of killed runs."""
    for file in (parent or Path(tempfile.gettempdir())).glob(f"{prefix}*.lock"):
        with suppress(OSError):  # it is in use, or another user's
            _remove(_locked(file, wait=False))


def _locked(file: Path, wait: bool) -> BaseFileLock:
    from filelock import FileLock  # slow to import, and `--help` needs none

    lock = FileLock(file, thread_local=False)
    lock.acquire(blocking=wait)
    return lock


def _remove(lock: BaseFileLock) -> None:
    shutil.rmtree(lock.lock_file.removesuffix(".lock"), ignore_errors=True)
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()
