"""Temporary storage on disk, which goes when its last user does."""

from __future__ import annotations

import math
import mmap
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from causalrep import limits
from causalrep.errors import InputError
from causalrep.scratch import ScratchFolder

BLOCK_ROWS = 8192


class Scratch(ScratchFolder):
    """A temporary folder that says what to do when the disk is full."""

    def __init__(self) -> None:
        with _explained():
            super().__init__()

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        with _explained():
            yield self.folder / name


class _Mapped(mmap.mmap):
    """Marks the mappings that are ours to release."""


def gathered(parts: Iterable[np.ndarray], shape: tuple[int, int], dtype: DTypeLike = float) -> np.ndarray:
    """These rows, one part below another: in memory or, if they are many, mapped from a temporary file."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= limits.HELD_BYTES:
        whole, start = np.empty(shape, dtype), 0
        for part in parts:
            whole[start : start + len(part)] = part
            start += len(part)
        return whole
    with tempfile.TemporaryFile(buffering=0) as file:
        for part in parts:
            with _explained(), open(file.fileno(), "wb", closefd=False) as sink:
                sink.write(np.ascontiguousarray(part, dtype).data)
        return np.ndarray(shape, dtype, _Mapped(file.fileno(), size))


def blocks_of(array: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Consecutive rows. Those of a `gathered` array leave the memory again."""
    for start in range(0, max(len(array), 1), BLOCK_ROWS):
        yield (rows := slice(start, start + BLOCK_ROWS)), array[rows]
        release(array)


def rows_of(array: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`array[mask]`, which stays on disk if it is large."""
    if not is_mapped(array):
        return array[mask]
    if mask.all():
        return array
    parts = (block[mask[rows]] for rows, block in blocks_of(array))
    return gathered(parts, (int(mask.sum()), array.shape[1]), array.dtype)


def is_mapped(array: object) -> bool:
    return _mapping(array) is not None


def release(array: object) -> None:
    """Give back the memory that reading a `gathered` array has taken. Its values stay."""
    if (mapping := _mapping(array)) is not None and hasattr(mapping, "madvise"):
        mapping.madvise(mmap.MADV_DONTNEED)


def _mapping(array: Any) -> _Mapped | None:
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, _Mapped) else None


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write temporary files to {tempfile.gettempdir()}: {error.strerror or error}. "
            "Set TMPDIR to a folder with more room."
        ) from error
