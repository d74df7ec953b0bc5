"""`Pictures`: images at their working size, read from disk only as they are asked for."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from causalrep.errors import InputError
from causalrep.progress import report

LONGEST_SIDE = 64  # of the working size: what a small network learns in minutes on a CPU
MOST_PICTURES = 500_000  # 6 GB of temporary file at the largest working size
MOST_PIXELS = 50_000_000  # in one original, which is held whole while it is scaled down
BATCH = 512


@dataclass(frozen=True)
class Format:
    """How pictures are brought to bytes. It is settled in the fit, and new pictures follow it."""

    height: int
    width: int
    channels: int
    black: float | None = None  # the values that count as 0 and 255 in an array or a deep file
    white: float | None = None
    source: str | None = None  # the column of paths, or the array's name
    channels_first: bool = False

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels


@dataclass(frozen=True, eq=False)
class Pictures:
    """`pictures[rows]` is uint8 (rows, height, width, channels)."""

    format: Format
    stored: np.ndarray  # at the working size; mapped from a file unless the caller had it in memory anyway
    originals: Callable[[int], Image.Image]  # by place in `stored`, at full size, in mode L or RGB
    places: np.ndarray  # each row's place in `stored`

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.format.shape

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return np.array(self.stored[self.places[rows]])

    def original(self, row: int) -> Image.Image:
        return self.originals(int(self.places[row]))

    def take(self, rows: np.ndarray) -> Pictures:
        return replace(self, places=self.places[rows])

    def batches(self, size: int = BATCH) -> Iterator[np.ndarray]:
        return (self[start : start + size] for start in range(0, len(self), size))


def working_size(height: int, width: int) -> tuple[int, int]:
    """
    >>> working_size(480, 640), working_size(28, 28)
    ((48, 64), (28, 28))
    """
    scale = min(1.0, LONGEST_SIDE / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def at_working_size(image: Image.Image, format: Format) -> np.ndarray:
    """Another aspect ratio is stretched, so that nothing is cut off and no border is invented."""
    scaled = image.resize((format.width, format.height), Image.Resampling.BILINEAR)
    return np.asarray(scaled.convert("L" if format.channels == 1 else "RGB")).reshape(format.shape)


def as_image(picture: np.ndarray) -> Image.Image:
    """From bytes (height, width, 1 or 3)."""
    return Image.fromarray(np.ascontiguousarray(picture[..., 0] if picture.shape[-1] == 1 else picture))


def as_bytes(shades: np.ndarray) -> np.ndarray:
    """From shades between 0 and 1."""
    return np.rint(255 * np.clip(shades, 0, 1)).astype(np.uint8)


def on_disk(parts: Iterable[np.ndarray], shape: tuple[int, ...], activity: str = "Reading pictures") -> np.ndarray:
    """Consecutive parts of an array of bytes, mapped from a nameless temporary file that goes with the array."""
    with tempfile.TemporaryFile() as file:
        for part in parts:
            report(f"{activity}: {file.tell() // int(np.prod(shape[1:])):,} of {shape[0]:,}")
            try:
                file.write(part.tobytes())
                file.flush()
            except OSError as error:
                raise InputError(
                    f"The pictures need {np.prod(shape) / 1e9:.1f} GB in {tempfile.gettempdir()}: {error.strerror}. "
                    "Make room there, or set TMPDIR to another folder."
                ) from error
        # A plain view, since joblib would hand a memmap to its workers by the file's name.
        return np.frombuffer(memoryview(np.memmap(file, np.uint8, "r", shape=shape)), np.uint8).reshape(shape)


def refuse_many_pictures(count: int) -> None:
    if count > MOST_PICTURES:
        raise InputError(f"There are {count:,} pictures, and the limit is {MOST_PICTURES:,}. Give a random part.")
