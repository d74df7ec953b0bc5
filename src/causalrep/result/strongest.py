"""For a dense mixing, the few columns to name for each latent."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

STRONGEST = 12


def strongest_columns(loadings: np.ndarray, precision: np.ndarray, columns: Sequence[str]) -> list[dict[str, float]]:
    """For each latent, the columns that tell most about it, with their loadings."""
    ranks = np.argsort(-(loadings**2) * precision[:, None], axis=0, kind="stable")[:STRONGEST].T
    return [{columns[j]: float(own[j]) for j in top} for own, top in zip(loadings.T, ranks)]
