"""A method's own parts of the report. They are plain data, so that a saved result draws without the method's code."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Heatmap:
    """Signed values, with zero in the middle of the colour scale."""

    title: str
    caption: str
    rows: list[str]
    columns: list[str]
    array: str  # the key of the (rows, columns) values in `Findings.arrays`
    at_least: float = 0.0  # the colour scale reaches this far even if no value does
    kind: Literal["heatmap"] = "heatmap"


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A table."""

    title: str
    caption: str
    header: list[str]
    rows: list[list[str | float | None]]
    kind: Literal["listing"] = "listing"


@dataclass(frozen=True, kw_only=True)
class Lines:
    """One line a row, each on its own scale, over evenly spaced positions. A NaN breaks a line."""

    title: str
    caption: str
    rows: list[str]
    axis: str  # what the positions are
    positions: list[str]
    array: str  # the key of the (rows, positions) values in `Findings.arrays`
    kind: Literal["lines"] = "lines"


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """A grid of pictures."""

    title: str
    caption: str
    rows: list[str]
    columns: list[str]
    array: str  # the key of the bytes (rows, columns, height, width, 1 or 3 channels) in `Findings.arrays`
    kind: Literal["sheet"] = "sheet"


Panel = Heatmap | Listing | Lines | Sheet
PANELS: dict[str, type[Panel]] = {"heatmap": Heatmap, "listing": Listing, "lines": Lines, "sheet": Sheet}
