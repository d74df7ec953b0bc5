"""`Pictures`: images at their working size, read from disk only as they are asked for."""

from __future__ import annotations

import math
import mmap
import shutil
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
SMALLEST_SIDE, NOTICEABLE_STRETCH = 4, 1.1
BATCH, BYTE = 512, np.dtype(np.uint8)
LAYOUTS = "(pictures, height, width) for grey, or (pictures, height, width, 3) for colour"


@dataclass(frozen=True)
class Format:
    """How pictures are brought to bytes. It is settled in the fit, and new pictures follow it."""

    height: int
    width: int
    channels: int
    black: float = 0.0  # the values that count as 0 and 255 in an array, or in a file of more than 8 bits
    white: float = 255.0
    source: str | None = None  # the column of paths, or the array's name
    is_deep: bool = False  # whether files with a sign or more than 8 bits set black and white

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
    return max(SMALLEST_SIDE, round(height * scale)), max(SMALLEST_SIDE, round(width * scale))


def at_working_size(image: Image.Image, format: Format) -> np.ndarray:
    """Another aspect ratio is stretched, so that nothing is cut off and no border is invented."""
    scaled = image.resize((format.width, format.height), Image.Resampling.BILINEAR)
    return np.asarray(scaled.convert("L" if format.channels == 1 else "RGB")).reshape(format.shape)


def as_image(picture: np.ndarray) -> Image.Image:
    """From bytes (height, width, 1 or 3)."""
    return Image.fromarray(np.ascontiguousarray(picture[..., 0] if picture.shape[-1] == 1 else picture))


def as_bytes(intensities: np.ndarray) -> np.ndarray:
    """From intensities between 0 and 1."""
    return np.rint(255 * np.clip(intensities, 0, 1)).astype(np.uint8)


def white_of(highest: float) -> float:
    """The top of the smallest usual depth in bits that holds this value.

    >>> white_of(200), white_of(3000), white_of(60000)
    (255.0, 4095.0, 65535.0)
    """
    return next((2.0**bits - 1 for bits in (8, 10, 12, 14, 16) if highest < 2**bits), highest)


def conversion_notes(sizes: np.ndarray, has_colour: bool, format: Format) -> list[str]:
    """`sizes` (pictures, 2) are the originals' heights and widths."""
    notes, distinct = [], np.unique(sizes, axis=0)
    if (distinct != format.shape[:2]).any():
        given = f"{len(distinct):,} sizes" if len(distinct) > 1 else f"{distinct[0, 1]} × {distinct[0, 0]} pixels"
        stretch = np.abs(np.log(sizes[:, 0] / sizes[:, 1] * format.width / format.height))
        count = int((stretch > np.log(NOTICEABLE_STRETCH)).sum())
        stretched = (
            "" if not count else ", which stretches " + ("them" if count == len(sizes) else f"{count:,} of them")
        )
        notes.append(f"Pictures of {given} were scaled to {format.width} × {format.height}{stretched}.")
    if has_colour and format.channels == 1:
        notes.append("Colour pictures were made grey, as the fitted ones were.")
    return notes


def on_disk(
    parts: Iterable[np.ndarray | bytes],
    shape: tuple[int, ...],
    activity: str = "Reading the pictures",
    dtype: np.dtype = BYTE,
) -> np.ndarray:
    """Consecutive parts of an array, mapped from a nameless temporary file that goes with the array."""
    size = math.prod(shape) * dtype.itemsize
    with tempfile.TemporaryFile() as file:
        if size > shutil.disk_usage(tempfile.gettempdir()).free:
            raise InputError(
                f"The pictures need {size / 1e9:.1f} GB in {tempfile.gettempdir()}, which has less. Make room there, "
                "or set TMPDIR to another folder."
            )
        for part in parts:
            report(f"{activity}: {file.tell() / size:.0%}")
            file.write(part if isinstance(part, bytes) else part.tobytes())
        file.flush()
        # Not a numpy.memmap, which joblib would hand to its workers by the file's name.
        return np.frombuffer(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ), dtype).reshape(shape)


def refuse_many_pictures(count: int) -> None:
    if count > MOST_PICTURES:
        raise InputError(f"There are {count:,} pictures, and the limit is {MOST_PICTURES:,}. Give a random part.")
