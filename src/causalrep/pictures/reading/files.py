"""Picture files to `Pictures`. All headers are read before any pixels, so that a wrong path is named at once."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from causalrep.errors import InputError
from causalrep.pictures.images import (
    BATCH,
    MOST_PIXELS,
    Format,
    Pictures,
    as_image,
    at_working_size,
    conversion_notes,
    on_disk,
    white_of,
    working_size,
)
from causalrep.pictures.reading.deep import deep_values, is_deep_colour, is_deep_grey, resized, shallow
from causalrep.progress import report

# Pillow reads many more, some of them by running other programs.
FORMATS = ["PNG", "JPEG", "BMP", "TIFF", "WEBP"]
QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width
DEEPEST_WHITE = 65535.0
Place = Callable[[int], str]


def pictures_in_files(paths: Sequence[Path], place: Place, like: Format | None) -> tuple[Pictures, list[str]]:
    """The pictures and notes about them. With `like`, they take that format."""
    headers = np.array([_header(path, place, row) for row, path in enumerate(paths)])
    sizes, is_colour, is_deep = headers[:, :2], bool(headers[:, 2].any()), headers[:, 3].astype(bool)
    typical = sizes[np.argsort(sizes[:, 0] / sizes[:, 1], kind="stable")[len(sizes) // 2]]
    size = np.maximum(np.rint(typical * np.median(sizes.max(1)) / typical.max()), 1).astype(int).tolist()
    format = like or Format(*working_size(*size), 3 if is_colour else 1)
    notes, rows = conversion_notes(sizes, is_colour, format), range(len(paths))
    has_scale = format.is_deep or format.white > 255
    black, white = (format.black, format.white) if has_scale else (0.0, DEEPEST_WHITE)

    def values(row: int) -> np.ndarray:
        return deep_values(lambda: _opened(paths[row], place, row))

    def decoded(row: int, enough: int | None = None) -> Image.Image:
        # Without a scale, the high bytes of 16-bit colours are just what is wanted.
        if is_deep[row] and (has_scale or not headers[row, 2]):
            deep = values(row)
            if not has_scale and deep.min() < 0:
                raise InputError(
                    f"The picture {paths[row]} ({place(row)}) has negative values, and 8-bit pictures set the scale "
                    "at 0 for black. Save all the pictures in one way."
                )
            return as_image(shallow(deep, black, white, deep.shape[2] - 1))
        with _opened(paths[row], place, row) as image:
            if enough:  # a JPEG is then decoded at a fraction of its size
                image.draft(None, (enough, enough))
            return _upright_and_opaque(image)

    shape, channels = (len(paths), *format.shape), format.channels
    if like is None and is_deep.all():
        # Cameras write 12 bits into 16, so black and white are known only once all are read.
        planes = channels + int(headers[:, 4].any())
        small = (resized(values(row), format)[..., :planes] for row in rows)
        deep = on_disk(small, (*shape[:3], planes), dtype=np.dtype(np.float32))
        low, high = float(deep[..., :channels].min()), float(deep[..., :channels].max())
        black, white = (low, max(high, low + 1)) if low < 0 else (0.0, white_of(high))
        format, has_scale = Format(*format.shape, black, white, is_deep=True), True
        stored = on_disk((shallow(deep[row : row + BATCH], black, white, channels) for row in rows[::BATCH]), shape)
        notes.append(f"In the pictures, {black:g} was taken as black and {white:g} as white.")
    else:
        stored = on_disk((at_working_size(decoded(row, 2 * max(format.shape)), format) for row in rows), shape)
    return Pictures(format, stored, decoded, np.arange(len(paths))), notes


@contextmanager
def _opened(path: Path, place: Place, row: int) -> Iterator[ImageFile.ImageFile]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of sizes, which have a limit here, and of damaged metadata
            # Given a path, Pillow maps a plain TIFF, and scrambles one that is turned.
            with path.open("rb") as file, Image.open(file, formats=FORMATS) as image:
                yield image
    except MemoryError:
        raise
    except Exception as error:  # on a damaged file Pillow raises errors of every type
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        if isinstance(error, UnidentifiedImageError):
            cause = "it is not a PNG, JPEG, BMP, TIFF or WebP file"
        elif isinstance(error, Image.DecompressionBombError):
            cause = f"it has more than {MOST_PIXELS:,} pixels, which is the limit"
        raise InputError(
            f"The picture {path} ({place(row)}) cannot be read: {cause}. Replace the file, or delete its row."
        ) from error


def _header(path: Path, place: Place, row: int) -> tuple[int, int, bool, bool, bool]:
    """The height and width as shown, and whether it has colour, a sign or more than 8 bits, and opacity."""
    report(f"Looking at picture {row + 1:,}")
    with _opened(path, place, row) as image:
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        if image.mode == "F":
            raise ValueError("its pixels are fractions, which only an array file may hold")
        # A PNG's own getexif would decode the pixels, in search of metadata behind them.
        is_turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in QUARTER_TURNS
        width, height = image.size[::-1] if is_turned and image.format != "TIFF" else image.size
        is_colour = not is_deep_grey(image) and image.mode not in ("1", "L", "LA")
        return height, width, is_colour, is_deep_grey(image) or is_deep_colour(image), image.mode == "RGBA"


def _upright_and_opaque(image: Image.Image) -> Image.Image:
    """In mode L or RGB. What is transparent becomes white."""
    ImageOps.exif_transpose(image, in_place=True)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)
