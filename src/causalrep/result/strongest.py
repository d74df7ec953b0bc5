"""For a dense mixing, the few columns to name for each latent."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

STRONGEST = 12


def strongest_columns(loadings: np.ndarray, precision: np.ndarray, columns: Sequence[str]) -> list[dict[str, float]]:
    """For each latent, the columns that tell most about it, with their loadings, the largest first."""
    ranks = np.argsort(-(loadings**2) * precision[:, None], axis=0, kind="stable")[:STRONGEST].T
    return [by_size({columns[j]: float(own[j]) for j in top}) for own, top in zip(loadings.T, ranks)]


def by_size(loadings: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted(loadings.items(), key=lambda entry: -abs(entry[1])))
