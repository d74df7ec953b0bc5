"""The surface that the rows lie on: its dimension, and a linear view of it that does not fold it."""

from __future__ import annotations

import numpy as np

from causalrep.study.storage.disk.scratch import rows_of

ANCHORS, MOST_ROWS = 300, 20_000
# The local spectrum must fall by this factor from one direction to the next for the rest to be curvature or noise.
CLEAR_GAP = 2.5
# Beside the first direction, anything this thin is flat. Else the end of the curvature would be the clearest fall.
FLAT = 0.015


def _local_covariances(x: np.ndarray, neighbours: int, seed: int) -> np.ndarray:
    """Around some rows, the covariance of their nearest neighbours."""
    rows = np.random.default_rng(seed).permutation(len(x))[:MOST_ROWS]
    x = rows_of(x, np.bincount(rows, minlength=len(x)) > 0)[rows.argsort().argsort()]
    distances = (x**2).sum(1) - 2 * x[:ANCHORS] @ x.T
    near = x[np.argpartition(distances, min(neighbours, len(x) - 1), axis=1)[:, :neighbours]].astype(float)
    near -= near.mean(1, keepdims=True)
    return near.transpose(0, 2, 1) @ near


def estimate_dimension(x: np.ndarray, most: int, seed: int) -> int:
    """Where the spectra of neighbourhoods fall most clearly; all of the axes (rows, axes) if they fall nowhere.

    Small neighbourhoods see past curvature and large ones past noise, so several sizes are tried.
    """
    axes, best, dimension = x.shape[1], CLEAR_GAP, min(x.shape[1], most)
    for neighbours in (
        {min(size, len(x) // 4) for size in (max(40, 2 * axes), max(200, 4 * axes), 1500)} if axes > 1 else ()
    ):
        spectra = np.linalg.eigvalsh(_local_covariances(x, neighbours, seed))[:, ::-1][
            :, : min(most + 1, neighbours // 2)
        ]
        gaps = np.exp(-np.diff(np.median(np.log(spectra / spectra[:, :1] + FLAT), axis=0)))
        # The first direction of a thin cloud stands out by chance.
        gaps = gaps / (1 + 1 / np.arange(1, len(gaps) + 1))
        if gaps.max() > best:
            best, dimension = gaps.max(), int(gaps.argmax()) + 1
    return dimension


def tangent_view(x: np.ndarray, dimension: int, seed: int) -> np.ndarray:
    """The directions (axes, dimension) closest to all the tangent planes. Principal axes can look at a fold edge-on."""
    tangents = np.linalg.eigh(_local_covariances(x, max(10 * dimension, 60), seed))[1][..., -dimension:]
    return np.linalg.eigh(np.einsum("aid,ajd->ij", tangents, tangents))[1][:, ::-1][:, :dimension]
