"""The rotation of the latents under which the Jacobian is sparsest."""

from __future__ import annotations

from itertools import combinations

import numpy as np

STARTS, MOST_SWEEPS = 12, 12
# Whole degrees. A quarter turn only swaps two latents.
ANGLES = np.linspace(-np.pi / 4, np.pi / 4, 91)
# Before the penalised training the latents are still bent, and a share below this is as good as none.
BLUR = 0.05


def energies(moments: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """The mean squared slopes (columns, latents) on the latents `z @ rotation`.

    `moments` (columns, latents, latents) are the second moments of each column's gradient.
    """
    return (moments @ rotation * rotation).sum(1)


def random_rotations(latents: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Uniform but for the signs of the latents, which no squared slope sees."""
    return np.linalg.qr(rng.normal(size=(count, latents, latents)))[0]


def sparsest_rotation(moments: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The best of several descents on the summed logarithms of each column's shares."""
    shares = moments / (np.trace(moments, axis1=1, axis2=2) + BLUR)[:, None, None]
    found = [_descend(shares, start) for start in random_rotations(moments.shape[1], STARTS, rng)]
    return min(found, key=lambda rotation: np.log(BLUR + energies(shares, rotation)).sum())


def _descend(shares: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Turn each plane of two latents by its best angle, until none turns."""
    cos, sin = np.cos(ANGLES), np.sin(ANGLES)
    for _ in range(MOST_SWEEPS):
        before = rotation.copy()
        for plane in map(list, combinations(range(len(rotation)), 2)):
            (a, b), (_, c) = (rotation[:, plane].T @ shares @ rotation[:, plane]).transpose(1, 2, 0)[..., None]
            first = a * cos**2 + 2 * b * cos * sin + c * sin**2
            best = np.log((BLUR + first) * (BLUR + a + c - first)).sum(0).argmin()
            rotation[:, plane] = rotation[:, plane] @ [[cos[best], -sin[best]], [sin[best], cos[best]]]
        if np.allclose(rotation, before):
            break
    return rotation
