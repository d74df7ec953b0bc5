"""Lines over a shared axis, as SVG."""

from __future__ import annotations

import numpy as np
from markupsafe import Markup

from causalrep.printing import visible
from causalrep.report.templating import fill
from causalrep.report.text import shortened, width
from causalrep.result.panels import Lines

LENGTH, BAND, PADDING, TICKS, FONT, LABEL_ROOM = 900, 56, 5, 6, 11, 160


def lines(panel: Lines, values: np.ndarray) -> Markup:
    across = np.linspace(0, LENGTH, len(panel.positions))
    labels = [shortened(visible(row), FONT, LABEL_ROOM) for row in panel.rows]
    ticks = np.unique(np.linspace(0, len(across) - 1, TICKS).round().astype(int))
    return fill(
        "lines.svg",
        title=panel.title,
        axis=shortened(visible(panel.axis), FONT, LENGTH),
        bands=[(label, _path(across, row)) for label, row in zip(labels, values)],
        ticks=[(float(across[k]), shortened(visible(panel.positions[k]), FONT, LABEL_ROOM)) for k in ticks],
        left=max(LABEL_ROOM / 2, *(width(label, FONT) for label in labels)) + 16,
        right=LABEL_ROOM / 2,
        LENGTH=LENGTH,
        BAND=BAND,
        FONT=FONT,
    )


def _path(across: np.ndarray, values: np.ndarray) -> str:
    """The line fills its band. Each stretch starts with a step of no length, so that a lone point shows.

    >>> _path(np.arange(4), np.array([0, 1, np.nan, 1]))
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
