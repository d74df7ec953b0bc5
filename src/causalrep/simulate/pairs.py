"""Pairs of rows with a known truth: before and after an intervention, and two views of one content."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causalrep.simulate.sources import Mixing, as_table, random_mixing, signed


def as_pairs(rng: np.random.Generator, z: np.ndarray, mixing: Mixing, noise: float = 0.0) -> pd.DataFrame:
    """Return latents (pairs, 2, latents), mixed, as a table with the column "pair" and two rows for each."""
    return as_table(rng, mixing(z.reshape(-1, z.shape[2])), noise, pair=np.arange(len(z)).repeat(2))


@dataclass(frozen=True, eq=False)
class PairedSystem:
    """Latents in a causal order. Each is a weighted sum of its parents, saturated, plus Gaussian noise.

    >>> rng = np.random.default_rng(0)
    >>> table, z, targets = PairedSystem.random(rng, latents=3).sample(rng, pairs=10)
    >>> table.shape, z.shape, targets.shape
    ((20, 4), (20, 3), (10,))
    """

    weights: np.ndarray  # [child, parent]
    mixing: Mixing

    @classmethod
    def random(
        cls, rng: np.random.Generator, latents: int, columns: int | None = None, density: float = 0.5, layers: int = 2
    ) -> PairedSystem:
        shape = (latents, latents)
        weights = signed(rng, 0.7, 1.4, shape) * (rng.random(shape) < density)
        return cls(np.tril(weights, -1), random_mixing(rng, latents, columns, layers))

    def latents(self, noises: np.ndarray, settings: np.ndarray | None = None) -> np.ndarray:
        """Return the latents at these noises (rows, latents), set to `settings` where those are not NaN."""
        z, settings = np.zeros(noises.shape), np.full(noises.shape, np.nan) if settings is None else settings
        for k, weights in enumerate(self.weights):
            usual = np.arcsinh(z) @ weights + 0.8 * noises[:, k]
            z[:, k] = np.where(np.isnan(settings[:, k]), usual, settings[:, k])
        return z

    def sample(
        self, rng: np.random.Generator, pairs: int, hit: Sequence[int] | None = None, noise: float = 0.0
    ) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """Return the table, its rows' latents, and each pair's target: one of `hit` (default: all), or -1 for none."""
        count = len(self.weights)
        noises = rng.normal(size=(pairs, count))
        targets = rng.choice([-1, *(range(count) if hit is None else hit)], pairs)
        settings = np.where(targets[:, None] == np.arange(count), rng.normal(size=(pairs, 1)), np.nan)
        z = np.stack([self.latents(noises), self.latents(noises, settings)], axis=1)
        return as_pairs(rng, z, self.mixing, noise), z.reshape(-1, count), targets


def two_views(rng: np.random.Generator, pairs: int, content: int, style: int, dependence: float = 0.0) -> np.ndarray:
    """Return latents (pairs, 2, content + style). Style depends on content by `dependence`, and differs in a pair."""
    shared = rng.normal(size=(pairs, content))
    first = dependence * shared @ rng.normal(size=(content, style)) / np.sqrt(max(content, 1))
    first += rng.normal(size=(pairs, style))
    second = first + rng.normal(size=(pairs, style)) * (rng.random((pairs, style)) < 0.7)
    return np.stack([np.hstack([shared, first]), np.hstack([shared, second])], axis=1)
