"""How finely numbers were written down."""

from __future__ import annotations

from typing import Literal

import numpy as np

MOST_DECIMALS = 6


def decimal_step(values: np.ndarray) -> float:
    """The last decimal place that the values use; 0 if they are not rounded.

    >>> decimal_step(np.array([1.5, 20, 0.25])), decimal_step(np.array([1 / 3]))
    (0.01, 0.0)
    """
    steps = (10.0**-places for places in range(MOST_DECIMALS + 1))
    return next((step for step in steps if np.abs(values / step - np.round(values / step)).max() < 1e-3), 0.0)


def written(value: float, trim: Literal[".", "-"] = "-") -> str:
    """The shortest spelling that gives the value back, in single precision if it was stored so."""
    is_single = abs(value) < 2**24 and float(np.float32(value)) == value
    return np.format_float_positional(np.float32(value) if is_single else value, trim=trim)
