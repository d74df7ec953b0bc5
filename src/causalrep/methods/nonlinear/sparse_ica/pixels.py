"""For pictures, sparsity is that of the Jacobian to the pixels: the codes are an arbitrary mixture of those."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.linalg import qr

from causalrep.pictures.images import Pictures, as_bytes
from causalrep.result.panels import Sheet

# Structural sparsity in some of the pixels implies it in all, so a hundred stand for the picture.
MOST_PIXELS, SAMPLED, MOST_READ = 100, 1000, 200
# A pixel with less than this share of the liveliest one's variance is background.
LIVELY = 0.05
STEP = 0.25  # in standard deviations of a latent: slopes are read from differences over twice this


def pivot_pixels(pictures: Pictures, seed: int) -> np.ndarray:
    """Places in a flattened picture, each varying most given those before: the pivots of a QR decomposition."""
    sample = pictures[np.sort(np.random.default_rng(seed).permutation(len(pictures))[:SAMPLED])]
    left = sample.reshape(len(sample), -1).astype(np.float32)
    lively = np.flatnonzero(left.var(0) > LIVELY * left.var(0).max())
    return lively[qr(left[:, lively] - left[:, lively].mean(0), mode="r", pivoting=True)[1][:MOST_PIXELS]]


def intensities_at(pictures: Pictures, pixels: np.ndarray) -> np.ndarray:
    return np.vstack([batch.reshape(len(batch), -1)[:, pixels] for batch in pictures.batches()]) / np.float32(255)


def slopes_of(
    draw: Callable[[np.ndarray], np.ndarray], z: np.ndarray, pixels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The Jacobian (pixels, rows, latents) at `z`, and each latent's root mean square slope as a picture."""
    slopes, maps = [], []
    for step in STEP * np.eye(z.shape[1]):
        own = (draw(z + step) - draw(z - step)) / (2 * STEP)
        slopes.append(own.reshape(len(z), -1)[:, pixels].T)
        maps.append(np.sqrt(np.square(own).mean(0)))
    return np.stack(slopes, axis=2).astype(float), np.array(maps)


def support_sheet(maps: np.ndarray, names: list[str]) -> tuple[Sheet, dict[str, np.ndarray]]:
    panel = Sheet(
        title="Where each variable acts",
        caption="The root mean square slope of every pixel on each hidden variable. Black is none.",
        rows=["slope"],
        columns=names,
        array="sheet.support",
    )
    return panel, {panel.array: as_bytes(maps / max(maps.max(), 1e-12))[None]}
