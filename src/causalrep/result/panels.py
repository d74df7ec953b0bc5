"""A method's own parts of the report. They are plain data, so that a saved result draws without the method's code."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from causalrep.errors import InputError

Interval = tuple[float | None, float | None, float | None]  # an estimate, and its lower and upper limit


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
    """A table. With a `name` it is also the frame `result.tables[name]` and the file `name.table.csv`.

    >>> Listing(title="Fit", caption="", header=["index", "value"], rows=[["CFI", 0.97]], name="fit").frame()
      index  value
    0   CFI   0.97
    """

    title: str
    caption: str
    header: list[str]
    rows: list[list[str | float | None]]
    name: str | None = None  # lower-case letters, digits and underscores
    decimals: int | None = None  # of fractions in the report, in place of three significant digits
    salient: float | None = None  # the report greys smaller figures
    folded: bool = False  # the report shows it on a click
    kind: Literal["listing"] = "listing"

    def __post_init__(self) -> None:
        if self.name is not None and not re.fullmatch(r"[a-z0-9_]+", self.name):
            raise InputError(f"A table's name has only lower-case letters, digits and underscores, not {self.name!r}.")

    def frame(self) -> pd.DataFrame:
        """Return the table, with NaN for the figures that it lacks."""
        cells = [[float("nan") if cell is None else cell for cell in row] for row in self.rows]
        return pd.DataFrame(cells, columns=self.header)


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


@dataclass(frozen=True, kw_only=True)
class Forest:
    """A forest plot: estimates with their intervals, side by side on one scale. The summary prints it too.

    A row is its group, its label, and an (estimate, low, high) for each of `header`. Limits alone are a range.
    """

    title: str
    caption: str
    header: list[str]
    rows: list[list[str | float | None]]
    kind: Literal["forest"] = "forest"

    def lines(self) -> list[tuple[str, str, list[Interval]]]:
        """Return each row's group, label and intervals."""
        return [(str(a), str(b), [*zip(*[iter(rest)] * 3)]) for a, b, *rest in self.rows]


Panel = Heatmap | Listing | Lines | Sheet | Forest
PANELS: dict[str, type[Panel]] = {panel.kind: panel for panel in (Heatmap, Listing, Lines, Sheet, Forest)}
