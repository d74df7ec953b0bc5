"""What either measurement model says of a block of rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Scored(NamedTuple):
    scores: np.ndarray  # (rows, factors)
    measured: np.ndarray  # (rows,): whether the row has any measurement
    errors: np.ndarray  # (rows, factors, factors): the sampling covariance of the scores
    gradient: np.ndarray | None = None  # (rows, columns): of each cell's log likelihood, by its linear predictor
    weights: np.ndarray | None = None  # (rows, columns): the variance of that gradient
