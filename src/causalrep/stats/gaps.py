"""Filling the gaps of Gaussian rows."""

from __future__ import annotations

import numpy as np

from causalrep.study.study import CHUNK_CELLS


def fill_in(values: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Replace each NaN by its expectation given the rest of its row. Rows with as many gaps are solved together."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    filled, counts = np.where(gaps, 0.0, values), gaps.sum(1)
    pull = filled @ precision
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, -(-len(alike) * count**2 // CHUNK_CELLS)):
            where = np.nonzero(gaps[rows])[1].reshape(len(rows), count)
            among = precision[where[:, :, None], where[:, None, :]]
            filled[rows[:, None], where] = -np.linalg.solve(among, pull[rows[:, None], where][..., None])[..., 0]
    return filled
