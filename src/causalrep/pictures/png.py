"""Pictures and grids of them as PNG files."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from causalrep.pictures.images import as_bytes, as_image

SHOWN_SIDE, GAP, PAPER = 64, 2, (221, 226, 232)


def png(picture: np.ndarray | Image.Image) -> bytes:
    """Of bytes (height, width, 1 or 3)."""
    file = io.BytesIO()
    (as_image(picture) if isinstance(picture, np.ndarray) else picture).save(file, "PNG")
    return file.getvalue()


def sheet_png(grid: np.ndarray, rows: Sequence[str] = (), columns: Sequence[str] = ()) -> bytes:
    """A grid (rows, columns, height, width, 1 or 3) of bytes, or of intensities from 0 to 1, with labels if given."""
    grid = grid if grid.dtype == np.uint8 else as_bytes(grid)
    zoom = max(1, SHOWN_SIDE // max(grid.shape[2:4]))
    height, width = (zoom * side + GAP for side in grid.shape[2:4])
    font = ImageFont.load_default(12)
    left, top = max((int(font.getlength(label)) + 12 for label in rows), default=0), 18 * bool(len(columns))
    width = max([width, *(int(font.getlength(label)) + 6 for label in columns)])
    sheet = Image.new("RGB", (left + grid.shape[1] * width + GAP, top + len(grid) * height + GAP), PAPER)
    for i, j in np.ndindex(grid.shape[:2]):
        cell = as_image(grid[i, j].repeat(zoom, 0).repeat(zoom, 1))
        sheet.paste(cell, (left + j * width + (width + GAP - cell.width) // 2, top + i * height + GAP))
    pen = ImageDraw.Draw(sheet)
    for i, label in enumerate(rows):
        pen.text((left - 5, top + (i + 0.5) * height), " ".join(label.split()), "black", font, "rm")
    for j, label in enumerate(columns):
        pen.text((left + (j + 0.5) * width, top / 2 + 1), " ".join(label.split()), "black", font, "mm")
    return png(sheet)


def save_sheet(
    path: str | os.PathLike[str], grid: np.ndarray, rows: Sequence[str] = (), columns: Sequence[str] = ()
) -> None:
    """Write a grid (rows, columns, height, width, 1 or 3) of bytes, or of intensities from 0 to 1, as one PNG file."""
    Path(path).expanduser().write_bytes(sheet_png(grid, rows, columns))
