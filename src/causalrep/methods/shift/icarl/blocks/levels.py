"""An effect that takes a few levels, such as a marker that is there or not, shows its direction by its clusters.

That is far more exact than the small differences between domains that first point to it.
"""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from causalrep.methods.shift.icarl.invariance import Sample

LEVELS, ROUNDS = (2, 3, 4, 6), 25
# Nats a row: what clusters must gain over a Gaussian, and more levels over fewer. Chance gives coordinates / rows.
CLEAR_GAIN = 0.1
# A direction that turns further from its start than this cosine has found the clusters of something else.
NEAR = 0.5
BANDS = 8  # of a continuous target


def sharpened(sample: Sample, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The directions (coordinates, effects), each turned to any clusters nearby, and how many those are, or 0.

    The sample's coordinates are white given domain and target.
    """
    groups = sample.cells(BANDS)
    turned, counts = directions.copy(), np.zeros(directions.shape[1], int)
    for j, start in enumerate(directions.T):
        best = CLEAR_GAIN + sample.latents.shape[1] * max(LEVELS) / len(groups)
        for levels in LEVELS:
            gain, direction = _clustered(sample.latents, groups, start, levels)
            is_new = np.abs(direction @ np.delete(turned, j, axis=1)).max(initial=0) < 1 - NEAR**2
            if gain > best and abs(direction @ start) > NEAR and is_new:
                best, turned[:, j], counts[j] = gain + CLEAR_GAIN, direction, levels
    return turned, counts


def _clustered(z: np.ndarray, groups: np.ndarray, direction: np.ndarray, levels: int) -> tuple[float, np.ndarray]:
    """EM for levels of one variance, whose shares differ by group. Gives the gain over a Gaussian and the direction."""
    total, values, sizes = z.T @ z / len(z), z @ direction, np.bincount(groups)
    means, variance = np.quantile(values, (np.arange(levels) + 0.5) / levels), values.var() / levels**2
    shares = np.full((levels, len(sizes)), 1 / levels)
    for _ in range(ROUNDS):
        joint = np.log(shares)[:, groups] - (values - means[:, None]) ** 2 / (2 * variance)
        # Each row counts under its likeliest level alone, so that levels which overlap gain nothing.
        gain, belongs = joint.max(0).mean() - np.log(variance) / 2 + 0.5, softmax(joint, axis=0)
        shares = np.stack([np.bincount(groups, own) + 1 for own in belongs]) / (sizes + levels)
        counts = belongs.sum(1) + 1e-9
        centres = belongs @ z / counts[:, None]
        variances, axes = np.linalg.eigh(total - (centres.T * counts) @ centres / len(z))
        direction, variance = axes[:, 0], max(variances[0], 1e-9)
        values, means = z @ direction, centres @ direction
    return float(gain), direction
