"""Where this user keeps backbones. A result gets shared, so it names a folder without saying where that is."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from causalrep.errors import InputError


def remember(folder: Path, digest: str) -> None:
    with suppress(OSError):  # then `recall` asks for the folder
        _note(digest).parent.mkdir(parents=True, exist_ok=True)
        _note(digest).write_bytes(os.fsencode(folder.resolve()))


def recall(name: str, digest: str) -> Path:
    """The folder in which these files were last used or, failing that, the folder of this name."""
    with suppress(OSError):
        if (folder := Path(os.fsdecode(_note(digest).read_bytes()))).is_dir():
            return folder
    if Path(name).is_dir():
        return Path(name)
    raise InputError(f"This result needs the backbone in the folder {name}. Say where that is with --backbone DIR.")


def _note(digest: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "causalrep", "backbones", digest)
