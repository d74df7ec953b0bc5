"""The files that `causalrep whatif` writes for pictures."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from causalrep.counterfactual import Counterfactual
from causalrep.outputs import Content
from causalrep.pictures.png import sheet_png
from causalrep.pictures.showing.sheets import row_labels

ARRAY, SHEET = FILES = ["pictures.npy", "sheet.png"]
MOST_SHOWN = 12


def picture_files(after: Counterfactual, settings: Mapping[str, str]) -> dict[str, Content]:
    """All the pictures as one array, and the first few beside what was given. Nothing for a table."""
    if after.pictures is None or after.given is None:
        return {}
    rows = np.arange(min(len(after.pictures), MOST_SHOWN))
    labels = ["given", ", ".join(f"{name} = {value}" for name, value in settings.items())]
    sheet = sheet_png(np.array([after.given[rows], after.pictures[rows]]), labels, row_labels(rows))
    return {ARRAY: partial(np.save, arr=after.pictures), SHEET: sheet}
