"""A heatmap panel as SVG: shapes while it is small, and an embedded image past that."""

from __future__ import annotations

import base64
import math
import struct
import zlib
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from causalrep.printing import visible
from causalrep.report.templating import fill
from causalrep.report.text import shortened, width
from causalrep.result.panels import Heatmap

FONT, LABEL_PITCH, LABEL_ROOM = 10, 13, 240
MOST_SHAPES = 3600  # about 50 kB of paths
STEPS = 16  # shades on each side of zero
BLANK = 2 * STEPS + 1  # the shade of a missing value
# Red, white and blue, which colour-blind readers tell apart; then grey.
ANCHORS = np.array([[165, 42, 36], [232, 150, 122], [255, 255, 255], [128, 175, 212], [29, 78, 137]])
SHADES = np.column_stack([np.interp(np.linspace(0, 4, BLANK), range(5), channel) for channel in ANCHORS.T])
PALETTE = np.vstack([SHADES, [190, 190, 190]]).round().astype(np.uint8)


class Axis(NamedTuple):
    cell: float
    length: float
    every: int  # one name in this many has room
    labels: list[tuple[float, str]]
    room: float  # for the longest label


def heatmap(panel: Heatmap, values: np.ndarray) -> Markup:
    """`values` is (rows, columns)."""
    rows, columns = _axis(panel.rows, 24, 1300), _axis(panel.columns, 44, 900)
    if panel.rows == panel.columns and columns.cell < 36:
        rows = columns = _axis(panel.rows, 24, 900)
    limit = _round_up(float(np.abs(values[np.isfinite(values)]).max(initial=panel.at_least)))
    scaled = np.rint(np.clip(values / limit, -1, 1) * STEPS) + STEPS
    shades = np.where(np.isnan(values), BLANK, scaled).astype(np.uint8)
    small, has_room = values.size <= MOST_SHAPES, columns.cell >= 36 and rows.cell >= 16 and limit < 100
    cells = np.argwhere(np.isfinite(values) & has_room)
    return fill(
        "heatmap.svg",
        title=panel.title,
        rows=rows,
        columns=columns,
        limit=limit,
        colours=[f"#{bytes(colour).hex()}" for colour in PALETTE],
        paths=_paths(shades) if small else {},
        image=None if small else base64.b64encode(_png(shades)).decode(),
        numbers=[(i, j, round(float(values[i, j]), 2) + 0.0, abs(values[i, j]) > 0.7 * limit) for i, j in cells],
        has_blanks=bool((shades == BLANK).any()),
    )


def extremes(panel: Heatmap, values: np.ndarray, count: int = 5) -> list[tuple[str, str, float]]:
    """The cells furthest from zero, each pair once if the matrix is symmetric."""
    size = np.abs(np.where(np.isfinite(values), values, 0))
    if panel.rows == panel.columns and np.allclose(values, values.T, atol=1e-6, equal_nan=True):
        size = np.triu(size)
    places = (divmod(int(place), size.shape[1]) for place in np.argsort(-size, axis=None)[:count])
    return [(panel.rows[i], panel.columns[j], float(values[i, j])) for i, j in places if size[i, j]]


def _axis(names: list[str], largest_cell: int, longest: int) -> Axis:
    cell = min(largest_cell, longest / len(names), max(LABEL_PITCH, 700 // len(names)))
    every = math.ceil(LABEL_PITCH / cell)
    labels = [((k + 0.5) * cell, shortened(visible(names[k]), FONT, LABEL_ROOM)) for k in range(0, len(names), every)]
    return Axis(cell, cell * len(names), every, labels, max(width(text, FONT) for _, text in labels))


def _round_up(value: float) -> float:
    """
    >>> _round_up(0.23), _round_up(0)
    (0.3, 1.0)
    """
    if not value:
        return 1.0
    unit = 10.0 ** math.floor(math.log10(value))
    return float(f"{math.ceil(value / unit - 1e-6) * unit:.1g}")


def _paths(shades: np.ndarray) -> dict[int, str]:
    """One path of unit squares for each shade but white."""
    used = (int(shade) for shade in np.unique(shades) if shade != STEPS)
    return {shade: "".join(f"M{j} {i}h1v1h-1z" for i, j in np.argwhere(shades == shade).tolist()) for shade in used}


def _png(shades: np.ndarray) -> bytes:
    """An 8-bit palette image with one pixel a cell. Each line starts with filter type 0."""
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", shades.shape[1], shades.shape[0], 8, 3, 0, 0, 0),
        b"PLTE" + PALETTE.tobytes(),
        b"IDAT" + zlib.compress(np.pad(shades, ((0, 0), (1, 0))).tobytes()),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
