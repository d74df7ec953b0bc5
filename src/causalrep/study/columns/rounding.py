"""How finely numbers were written down."""

from __future__ import annotations

import numpy as np

MOST_DECIMALS = 6


def decimal_step(values: np.ndarray) -> float:
    """The last decimal place that the values use; 0 if they are not rounded.

    >>> decimal_step(np.array([1.5, 20, 0.25])), decimal_step(np.array([1 / 3]))
    (0.01, 0.0)
    """
    steps = (10.0**-places for places in range(MOST_DECIMALS + 1))
    return next((step for step in steps if np.abs(values / step - np.round(values / step)).max() < 1e-3), 0.0)
