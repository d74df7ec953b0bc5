"""A sheet of pictures as SVG: each picture a PNG within it, and each label text."""

from __future__ import annotations

import base64

import numpy as np
from markupsafe import Markup

from causalrep.pictures.png import png
from causalrep.report.templating import fill
from causalrep.result.panels import Sheet

SHOWN_SIDE, GAP, LETTER = 84, 4, 7


def sheet(panel: Sheet, grid: np.ndarray) -> Markup:
    height, width = (round(side * SHOWN_SIDE / max(grid.shape[2:4])) for side in grid.shape[2:4])
    return fill(
        "sheet.svg",
        panel=panel,
        cells=[[base64.b64encode(png(picture)).decode() for picture in row] for row in grid],
        height=height,
        width=width,
        across=GAP + max([width, *(LETTER * len(label) for label in panel.columns)]),
        down=GAP + max(height, 16),
        left=12 + LETTER * max(map(len, panel.rows), default=0),
        top=22,
    )
