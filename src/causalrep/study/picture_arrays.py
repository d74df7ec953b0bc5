"""An array of images to `Pictures`: which axis is which, and which values are black and white."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from causalrep.errors import InputError
from causalrep.study.pictures import (
    MOST_PIXELS,
    Format,
    Pictures,
    as_bytes,
    as_image,
    at_working_size,
    on_disk,
    refuse_many_pictures,
    working_size,
)

CHANNELS = (1, 3, 4)  # grey, colour, and colour with opacity
SMALLEST_SIDE = 4
VALUES_AT_ONCE = 4_000_000
# The usual ranges, narrowest first. Resampling and noise overshoot them, so a little is clipped.
RANGES, OVERSHOOT = [(0.0, 1.0), (-1.0, 1.0), (0.0, 255.0)], 0.1
LAYOUTS = "(pictures, height, width) for grey, or (pictures, height, width, 3) for colour"


def pictures_in_array(array: np.ndarray, name: str | None, like: Format | None) -> tuple[Pictures, list[str]]:
    """The pictures and notes about them. With `like`, they take that format."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"The pictures hold {array.dtype} values. Give numbers: bytes, or shades from 0 to 1.")
    if not len(array):
        raise InputError(f"The array has the shape {array.shape}, and so no pictures. Give {LAYOUTS}.")
    refuse_many_pictures(len(array))
    images, channels_first = _channels_last(array, like)
    black, white, notes = _scale(images, like)
    count, height, width, channels = images.shape
    format = like or Format(*working_size(height, width), min(channels, 3), black, white, name, channels_first)

    def converted(part: np.ndarray) -> np.ndarray:
        is_bytes = part.dtype == np.uint8 and (black, white) == (0, 255) and channels < 4
        if is_bytes:
            return part
        shades = np.clip((part.astype(np.float32) - black) / (white - black), 0, 1)
        return as_bytes(shades[..., :3] * shades[..., 3:] + 1 - shades[..., 3:] if channels == 4 else shades)

    def scaled(part: np.ndarray) -> np.ndarray:
        fits = part.shape[1:] == format.shape
        return part if fits else np.stack([at_working_size(as_image(picture), format) for picture in part])

    if images.dtype == np.uint8 and (black, white) == (0, 255) and images.shape[1:] == format.shape:
        stored = images
    else:
        stored = on_disk((scaled(converted(part)) for _, part in _parts(images)), (count, *format.shape))
    if (height, width) != format.shape[:2]:
        notes.append(f"Pictures of {width} × {height} pixels were scaled to {format.width} × {format.height}.")
    if channels > 1 and format.channels == 1:
        notes.append("Colour pictures were made grey, as the fitted ones were.")
    return Pictures(format, stored, lambda place: as_image(converted(images[place])), np.arange(count)), notes


def _channels_last(array: np.ndarray, like: Format | None) -> tuple[np.ndarray, bool]:
    """A view (pictures, height, width, channels), and whether the channels came first."""
    first = array.ndim == 4 and array.shape[1] in CHANNELS
    if array.ndim == 4 and first == (array.shape[3] in CHANNELS):
        if not first:
            raise InputError(
                f"The array has the shape {array.shape}, and neither its second axis nor its last has 1, 3 or 4 "
                f"channels. Give {LAYOUTS}. For clips of grey frames, add a last axis of length 1."
            )
        if min(array.shape[1], array.shape[3]) >= SMALLEST_SIDE and like is None:
            raise InputError(
                f"The array has the shape {array.shape}, so its channels could be first or last. Give {LAYOUTS}."
            )
        first = array.shape[1] < array.shape[3] or (
            array.shape[1] == array.shape[3] and like is not None and like.channels_first
        )
    images = array[..., None] if array.ndim == 3 else np.moveaxis(array, 1, -1) if first else array
    height, width = images.shape[1:3]
    if min(height, width) < SMALLEST_SIDE:
        raise InputError(
            f"The array has the shape {array.shape}: as pictures, they would be {width} × {height} pixels, and the "
            f"least is {SMALLEST_SIDE} a side. Give {LAYOUTS}, with the first axis even for one picture; or a table "
            "of 2 dimensions."
        )
    if height * width > MOST_PIXELS:
        raise InputError(
            f"The pictures have {width:,} × {height:,} pixels, and the limit is {MOST_PIXELS:,} in all. Scale them down."
        )
    return images, first


def _parts(images: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    step = max(1, VALUES_AT_ONCE // images[0].size)
    return ((start, np.asarray(images[start : start + step])) for start in range(0, len(images), step))


def _extremes(images: np.ndarray) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for start, part in _parts(images):
        if not (finite := np.isfinite(part).all((1, 2, 3))).all():
            raise InputError(
                f"Picture {start + int(np.argmin(finite)) + 1} (counting from 1) has a value that is NaN or infinite. "
                "Fill it in, or drop the picture."
            )
        low, high = min(low, float(part.min())), max(high, float(part.max()))
    return low, high


def _holds(black: float, white: float, low: float, high: float) -> bool:
    margin = OVERSHOOT * (white - black)
    return black - margin <= low and high <= white + margin


def _scale(images: np.ndarray, like: Format | None) -> tuple[float, float, list[str]]:
    """Black and white. New pictures keep those of the fit, so that a dark one stays dark."""
    low, high = _extremes(images)
    is_bytes = images.dtype == np.uint8 and high > 1
    if like is not None and like.black is not None and like.white is not None:
        black, white = like.black, like.white
        if images.dtype == bool or (is_bytes and white <= 255):
            return 0.0, 255.0 if is_bytes else 1.0, []
        is_shades = images.dtype.kind == "f" and white >= 255 and 0 < high <= 1
        if is_shades or not _holds(black - (white - black) / 2, white + (white - black) / 2, low, high):
            raise InputError(
                f"The new pictures' values run from {low:g} to {high:g}, but in the fitted ones black was {black:g} "
                f"and white {white:g}. Bring them to that scale."
            )
        return black, white, []
    if is_bytes or (like is not None and images.dtype == np.uint8):
        return 0.0, 255.0, []
    black, white = next((ends for ends in RANGES if _holds(*ends, low, high)), (low, max(high, low + 1)))
    return black, white, [f"In the pictures, {black:g} was taken as black and {white:g} as white."]
