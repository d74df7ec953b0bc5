"""A method's panels as SVG. They are drawn from templates, since a plotting library adds 0.6 s to every run."""

from __future__ import annotations

import base64
import math
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from causalrep.pictures.png import png
from causalrep.report.nodes import BOLD
from causalrep.report.templating import fill
from causalrep.report.text import shortened, width
from causalrep.result.panels import Forest, Heatmap, Lines, Sheet
from causalrep.result.wording import interval_in_words

FONT, LABEL_PITCH, LABEL_ROOM = 10, 13, 240
MOST_SHAPES = 3600  # about 50 kB of paths
STEPS = 16  # levels on each side of zero
BLANK = 2 * STEPS + 1  # the level of a missing value
# Red, white and blue, which colour-blind readers tell apart; then grey.
ANCHORS = np.array([[165, 42, 36], [232, 150, 122], [255, 255, 255], [128, 175, 212], [29, 78, 137]])
RAMP = np.column_stack([np.interp(np.linspace(0, 4, BLANK), range(5), channel) for channel in ANCHORS.T])
PALETTE = np.vstack([RAMP, [190, 190, 190]]).round().astype(np.uint8)
LENGTH, BAND, PADDING, TICKS, LINES_FONT, LINES_ROOM = 900, 56, 5, 6, 11, 160
SHOWN_SIDE, GAP = 84, 4  # of a sheet's pictures
FOREST_LENGTH, MOST_EFFECTS = 170, 200


class Axis(NamedTuple):
    cell: float
    length: float
    every: int  # one name in this many has room
    labels: list[tuple[float, str]]
    room: float  # for the longest label


def chart(panel: Heatmap | Lines | Sheet, values: np.ndarray) -> Markup:
    """Return the panel drawn from its array."""
    if panel.kind == "heatmap":
        return _heatmap(panel, values)
    return _lines(panel, values) if panel.kind == "lines" else _sheet(panel, values)


def _heatmap(panel: Heatmap, values: np.ndarray) -> Markup:
    """Shapes while it is small, and an embedded image past that."""
    rows, columns = _axis(panel.rows, 24, 1300), _axis(panel.columns, 44, 900)
    if panel.rows == panel.columns and columns.cell < 36:
        rows = columns = _axis(panel.rows, 24, 900)
    limit = _round_up(float(np.abs(values[np.isfinite(values)]).max(initial=panel.at_least)))
    scaled = np.rint(np.clip(values / limit, -1, 1) * STEPS) + STEPS
    levels = np.where(np.isnan(values), BLANK, scaled).astype(np.uint8)
    small, has_room = values.size <= MOST_SHAPES, columns.cell >= 36 and rows.cell >= 16 and limit < 100
    cells = np.argwhere(np.isfinite(values) & has_room)
    return fill(
        "heatmap.svg",
        title=panel.title,
        rows=rows,
        columns=columns,
        limit=limit,
        colours=[f"#{bytes(colour).hex()}" for colour in PALETTE],
        paths=_paths(levels) if small else {},
        image=None if small else _embedded(PALETTE[levels]),
        numbers=[(i, j, round(float(values[i, j]), 2) + 0.0, abs(values[i, j]) > 0.7 * limit) for i, j in cells],
        has_blanks=bool((levels == BLANK).any()),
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
    labels = [((k + 0.5) * cell, shortened(names[k], FONT, LABEL_ROOM)) for k in range(0, len(names), every)]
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


def _paths(levels: np.ndarray) -> dict[int, str]:
    """One path of unit squares for each level but white."""
    used = (int(level) for level in np.unique(levels) if level != STEPS)
    return {level: "".join(f"M{j} {i}h1v1h-1z" for i, j in np.argwhere(levels == level).tolist()) for level in used}


def _embedded(picture: np.ndarray) -> str:
    return f"data:image/png;base64,{base64.b64encode(png(picture)).decode()}"


def _lines(panel: Lines, values: np.ndarray) -> Markup:
    across = np.linspace(0, LENGTH, len(panel.positions))
    labels = [shortened(row, LINES_FONT, LINES_ROOM) for row in panel.rows]
    ticks = np.unique(np.linspace(0, len(across) - 1, TICKS).round().astype(int))
    return fill(
        "lines.svg",
        title=panel.title,
        axis=shortened(panel.axis, LINES_FONT, LENGTH),
        bands=[(label, _trace(across, row)) for label, row in zip(labels, values)],
        ticks=[(float(across[k]), shortened(panel.positions[k], LINES_FONT, LINES_ROOM)) for k in ticks],
        left=max(LINES_ROOM / 2, *(width(label, LINES_FONT) for label in labels)) + 16,
        right=LINES_ROOM / 2,
        LENGTH=LENGTH,
        BAND=BAND,
        FONT=LINES_FONT,
    )


def _trace(across: np.ndarray, values: np.ndarray) -> str:
    """The line fills its band. Each stretch starts with a step of no length, so that a lone point shows.

    >>> _trace(np.arange(4), np.array([0, 1, np.nan, 1]))
    'M0.0 51.0h0L1.0 5.0M3.0 5.0h0'
    """
    known = np.isfinite(values)
    if not known.any():
        return ""
    low, high = values[known].min(), values[known].max()
    down = BAND / 2 - (BAND - 2 * PADDING) * (values - (low + high) / 2) / (high - low or 1)
    joined = np.append(False, known[:-1])
    return "".join(
        f"L{x:.1f} {y:.1f}" if goes_on else f"M{x:.1f} {y:.1f}h0"
        for x, y, goes_on in zip(across[known], down[known], joined[known])
    )


def forest(panel: Forest) -> Markup:
    """Return the plot. An interval that excludes zero is blue, and a range is a bar without a dot."""
    rows = panel.lines()[:MOST_EFFECTS]
    values = [0.0, *(value for *_, own in rows for interval in own for value in interval if value is not None)]
    least = max(max(values) - min(values), 0.1) / 4
    unit = next(step for k in (1, 2, 5, 10) if (step := k * 10.0 ** math.floor(math.log10(least))) >= least)
    first, last = math.floor(min(values) / unit), max(math.ceil(max(values) / unit), 1)

    def across(value: float | None) -> float | None:
        return None if value is None else FOREST_LENGTH * (value / unit - first) / (last - first)

    lines = []
    for k, (group, label, own) in enumerate(rows):
        texts = [interval_in_words(*interval).replace("-", "−") for interval in own]
        marks = [(*map(across, one), (one[1] or 0) * (one[2] or 0) > 0, text) for one, text in zip(own, texts)]
        heading = None if k and rows[k - 1][0] == group else shortened(group, LINES_FONT, LABEL_ROOM)
        lines.append((heading, shortened(label, LINES_FONT, LINES_ROOM), marks))
    indent = 20 + max(width(heading or "", LINES_FONT * BOLD) for heading, _, _ in lines)
    return fill(
        "forest.svg",
        title=panel.title,
        header=panel.header,
        lines=lines,
        ticks=[(across(k * unit), f"{k * unit:g}".replace("-", "−")) for k in range(first, last + 1)],
        indent=indent,
        left=indent + 24 + max(width(label, LINES_FONT) for _, label, _ in lines),
        step=FOREST_LENGTH + 36 + max(width(str(mark[-1]), LINES_FONT) for *_, marks in lines for mark in marks),
        length=FOREST_LENGTH,
        FONT=LINES_FONT,
    )


def _sheet(panel: Sheet, grid: np.ndarray) -> Markup:
    tall, wide = (round(side * SHOWN_SIDE / max(grid.shape[2:4])) for side in grid.shape[2:4])
    return fill(
        "sheet.svg",
        panel=panel,
        cells=[[_embedded(picture) for picture in row] for row in grid],
        height=tall,
        width=wide,
        across=GAP + max([wide, *(width(label, 12) for label in panel.columns)]),
        down=GAP + max(tall, 16),
        left=12 + max((width(label, 12) for label in panel.rows), default=0),
        top=22,
    )
