"""An array of images to `Pictures`: which axis is which, and which values are black and white."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from causalrep.errors import InputError
from causalrep.pictures.images import (
    LAYOUTS,
    MOST_PIXELS,
    SMALLEST_SIDE,
    Format,
    Pictures,
    as_bytes,
    as_image,
    at_working_size,
    conversion_notes,
    on_disk,
    white_of,
    working_size,
)

CHANNELS = (1, 3, 4)  # grey, colour, and colour with opacity
VALUES_AT_ONCE = 4_000_000
BYTES, UNIT_RANGE = (0.0, 255.0), (0.0, 1.0)
# The usual ranges, narrowest first. Resampling and noise overshoot them in floats, so a little is clipped. Values
# that fill less than a share of the range would keep too few intensities, and are stretched instead.
RANGES, OVERSHOOT, LEAST_SHARE = [UNIT_RANGE, (-1.0, 1.0), BYTES], 0.1, 0.2


def pictures_in_array(array: np.ndarray, like: Format | None) -> tuple[Pictures, list[str]]:
    """The pictures and notes about them. With `like`, they take that format."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"The pictures hold {array.dtype} values. Give numbers: bytes, or intensities from 0 to 1.")
    images = _channels_last(array)
    count, height, width, channels = images.shape
    black, white = _black_and_white(images) if like is None else _black_and_white_like(images, like)
    format = like or Format(*working_size(height, width), min(channels, 3), black, white)
    is_bytes = images.dtype == np.uint8 and (black, white) == BYTES and channels < 4
    opaque = max(white, _extremes(images[..., 3:])[1]) if channels == 4 and _is_deep(images) else None

    def converted(part: np.ndarray) -> np.ndarray:
        if is_bytes:
            return part
        intensities = np.clip((part.astype(float) - black) / (white - black), 0, 1)
        opacity = np.clip(part[..., 3:] / opaque, 0, 1) if opaque else intensities[..., 3:]
        return as_bytes(intensities[..., :3] * opacity + 1 - opacity if channels == 4 else intensities)

    def scaled(part: np.ndarray) -> np.ndarray:
        fits = part.shape[1:] == format.shape
        return part if fits else np.stack([at_working_size(as_image(picture), format) for picture in part])

    if is_bytes and images.shape[1:] == format.shape:
        stored = images
    else:
        stored = on_disk((scaled(converted(part)) for _, part in _parts(images)), (count, *format.shape))
    notes = conversion_notes(np.array([[height, width]]), channels > 1, format)
    if like is None and (black, white) != BYTES:
        notes.append(f"In the pictures, {black:g} was taken as black and {white:g} as white.")
    return Pictures(format, stored, lambda place: as_image(converted(images[place])), np.arange(count)), notes


def _channels_last(array: np.ndarray) -> np.ndarray:
    """A view (pictures, height, width, channels)."""
    views = [array[..., None]] if array.ndim == 3 else [array, np.moveaxis(array, 1, -1)]
    views = [view for view in views if view.shape[3] in CHANNELS]
    large = [view for view in views if min(view.shape[1:3]) >= SMALLEST_SIDE]
    if len(large) != 1:
        problem = (
            "its channels could come first or last. Drop the fourth channel."
            if large
            else f"as pictures they would have a side of under {SMALLEST_SIDE} pixels. Give a table of 2 dimensions, "
            f"or {LAYOUTS}, with the first axis even for one picture."
            if views
            else f"neither its second axis nor its last has 1, 3 or 4 channels. Give {LAYOUTS}. If these are clips "
            "of grey frames, add a last axis of length 1."
        )
        raise InputError(f"The array has the shape {array.shape}, and {problem}")
    if (pixels := large[0].shape[1] * large[0].shape[2]) > MOST_PIXELS:
        raise InputError(f"Each picture has {pixels:,} pixels, and the limit is {MOST_PIXELS:,}. Scale them down.")
    return large[0]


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


def _holds(ends: tuple[float, float], low: float, high: float, overshoot: float) -> bool:
    margin = overshoot * (ends[1] - ends[0])
    return ends[0] - margin <= low and high <= ends[1] + margin


def _is_deep(images: np.ndarray) -> bool:
    """Then the opacity may fill 16 bits where the colours fill 12."""
    return images.dtype.kind in "iu" and images.dtype.itemsize > 1


def _black_and_white(images: np.ndarray) -> tuple[float, float]:
    low, high = _extremes(images[..., :3] if _is_deep(images) else images)
    if images.dtype.kind == "u" and (high > 255 or (images.dtype == np.uint8 and high > 1)):
        return 0.0, white_of(high)
    usual = (ends for ends in RANGES if _holds(ends, low, high, OVERSHOOT if images.dtype.kind == "f" else 0))
    filled = (ends for ends in usual if high - low >= LEAST_SHARE * (ends[1] - ends[0]))
    return next(filled, (low, high if high > low else low + 1))


def _black_and_white_like(images: np.ndarray, like: Format) -> tuple[float, float]:
    """New pictures keep the scale of the fit, so that a dark one stays dark. Bytes and masks have their own."""
    (low, high), fitted = _extremes(images[..., :3] if _is_deep(images) else images), (like.black, like.white)
    if images.dtype == bool:
        return UNIT_RANGE
    is_near = _holds(fitted, low, high, overshoot=0.5)
    if images.dtype == np.uint8:
        return fitted if is_near and like.white < 255 else BYTES
    if not is_near or (images.dtype.kind == "f" and like.white >= 255 and 0 < high <= 1):
        raise InputError(
            f"The new pictures' values run from {low:g} to {high:g}, but in the fitted ones black was {like.black:g} "
            f"and white {like.white:g}. Bring them to that scale, or to bytes (uint8)."
        )
    return fitted
