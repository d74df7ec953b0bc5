"""An array of pictures or clips, and the arrays beside it, to a `Table`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from causalrep.errors import InputError
from causalrep.pictures.images import LAYOUTS, refuse_many_pictures
from causalrep.study.table import Table

# A wider array beside the pictures is no set of labels.
MOST_BESIDE = 100


def is_stack(value: Any) -> bool:
    return len(getattr(value, "shape", ())) > 2


def is_beside(shape: tuple[int, ...], stack: tuple[int, ...]) -> bool:
    """Whether an array of this shape has a value, or a few, for each picture or clip."""
    each = shape[2:] if len(stack) == 5 and shape[:2] == stack[:2] else shape[1:]
    return shape[:1] == stack[:1] and len(each) <= 1 and math.prod(each) <= MOST_BESIDE


def from_stack(stack: np.ndarray, name: str | None = None, beside: Mapping[str, np.ndarray] | None = None) -> Table:
    """Clips (clips, frames, ...) become rows with the columns `clip` and `frame`.

    >>> from_stack(np.zeros((2, 3, 8, 8, 1)), "video", {"size": np.ones((2, 2))}).names
    ['clip', 'frame', 'size1', 'size2']
    """
    if stack.ndim > 5 or not stack.size:
        raise InputError(f"The array has the shape {stack.shape}, which is not that of pictures. Give {LAYOUTS}.")
    leading = stack.shape[: 2 if stack.ndim == 5 else 1]
    refuse_many_pictures(rows := math.prod(leading))
    columns, notes = {}, []
    if stack.ndim == 5:
        columns = dict(zip(("clip", "frame"), np.indices(leading).reshape(2, -1) + 1))
        notes.append(f"The array holds {leading[0]:,} clips of {leading[1]:,} frames, for --time frame --series clip.")
    for label, values in (beside or {}).items():
        is_by_row = values.shape[: len(leading)] == leading
        by_row = (values if is_by_row else values.repeat(leading[-1], 0)).reshape(rows, -1)
        columns |= {label + str(j + 1) * (by_row.shape[1] > 1): column for j, column in enumerate(by_row.T)}
    return Table(
        pd.DataFrame(index=range(rows)),
        tuple(notes),
        annotations=pd.DataFrame(columns),
        images=stack.reshape(rows, *stack.shape[len(leading) :]),
        images_name=name,
    )
