"""The values in picture files that have a sign or more than 8 bits, which Pillow's modes do not all hold."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np
from PIL import Image, ImageFile, ImageOps
from PIL.TiffImagePlugin import BITSPERSAMPLE, PLANAR_CONFIGURATION, SAMPLEFORMAT

from causalrep.pictures.images import Format, as_bytes

SIGNED, PLANES = 2, 2  # in those tags of a TIFF
Opener = Callable[[], AbstractContextManager[ImageFile.ImageFile]]


def is_deep_grey(image: ImageFile.ImageFile) -> bool:
    return image.mode.startswith("I") or _is_signed(image)


def is_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Pillow opens such a file as RGB or RGBA, and keeps only the high byte of each value."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if _tag(image, PLANAR_CONFIGURATION) == (PLANES,) and 16 in _tag(image, BITSPERSAMPLE):
        raise ValueError("it has 16-bit colours in separate planes, and only interleaved ones are read")
    return _raw_mode(image.tile[0][3]).endswith((";16B", ";16L", ";16N")) if image.tile else False


def deep_values(opened: Opener) -> np.ndarray:
    """Upright, as (height, width, 1 or 3 channels and then the opacity from 0 to 1)."""
    with opened() as image:
        if is_deep_grey(image):
            is_signed, is_tiff = _is_signed(image), image.format == "TIFF"
            if is_signed and image.tile[0].codec_name == "libtiff":  # which has already put the bytes in native order
                _decode_as(image, _raw_mode(image.tile[0].args).replace("BS", "NS"))
            grey = _upright(image)
            if is_tiff:  # Pillow holds 8 bits as unsigned and 32 as signed, whatever the file says
                grey = grey.astype(f"{'i' if is_signed else 'u'}{grey.itemsize}")
            return np.dstack([grey, np.ones_like(grey)]).astype(np.float32)
        raw_mode, high = _raw_mode(image.tile[0][3]), _upright(image)
    with opened() as image:
        low = _low_bytes(image, raw_mode)
    opacity = high[..., 3] / 255 if high.shape[2] == 4 else np.ones(high.shape[:2])
    return np.dstack([256.0 * high[..., :3] + low, opacity]).astype(np.float32)


def _low_bytes(image: ImageFile.ImageFile, raw_mode: str) -> np.ndarray:
    """Told the opposite byte order, the decoder keeps the other byte. Grey with opacity is read as its four bytes."""
    is_little = raw_mode.endswith("L") or (raw_mode.endswith("N") and np.little_endian)
    other = "RGBA" if raw_mode.startswith("LA") else raw_mode[:-1] + "LB"[is_little]
    _decode_as(image, other)
    return _upright(image)[..., [1] if other == "RGBA" else [0, 1, 2]]


def _decode_as(image: ImageFile.ImageFile, raw_mode: str) -> None:
    image.tile = [
        tile._replace(args=raw_mode if isinstance(tile.args, str) else (raw_mode, *(tile.args or ())[1:]))
        for tile in image.tile
    ]


def resized(values: np.ndarray, format: Format) -> np.ndarray:
    """At the working size. Grey beside colour becomes colour."""
    planes = [
        Image.fromarray(np.ascontiguousarray(plane)).resize((format.width, format.height), Image.Resampling.BILINEAR)
        for plane in np.moveaxis(values, 2, 0)
    ]
    return np.dstack([np.asarray(plane) for plane in planes[:1] * (format.channels + 1 - len(planes)) + planes])


def shallow(values: np.ndarray, black: float, white: float, channels: int) -> np.ndarray:
    """Bytes (..., channels). What an opacity after the channels leaves transparent becomes white."""
    intensities = (values[..., :channels] - black) / (white - black)
    opacity = values[..., channels:]
    return as_bytes(intensities * opacity + (1 - opacity) if opacity.size else intensities)


def _upright(image: Image.Image) -> np.ndarray:
    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image)


def _raw_mode(arguments: object) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _is_signed(image: Image.Image) -> bool:
    return SIGNED in _tag(image, SAMPLEFORMAT)


def _tag(image: Image.Image, number: int) -> tuple[int, ...]:
    return tuple(np.ravel(getattr(image, "tag_v2", {}).get(number, ())))
