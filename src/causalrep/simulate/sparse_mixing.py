"""Independent latents of which each column mixes only some (Zheng et al. 2022)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

UNITS = 6


@dataclass(frozen=True, eq=False)
class SparseMixing:
    """Each column is a linear function of its latents, plus a small tanh network of them.

    >>> rng = np.random.default_rng(0)
    >>> table, latents = SparseMixing.random(rng, latents=3, columns=6).sample(rng, 100)
    >>> table.shape, latents.shape
    ((100, 6), (100, 3))
    """

    support: np.ndarray  # (columns, latents) which latents each column depends on
    linear: np.ndarray  # (columns, latents)
    inward: np.ndarray  # (columns, latents, units)
    bias: np.ndarray  # (columns, units)
    outward: np.ndarray  # (columns, units)

    @classmethod
    def random(
        cls, rng: np.random.Generator, latents: int = 4, columns: int = 12, parents: int = 2, bend: float = 1.0
    ) -> SparseMixing:
        """Return a mixing in which the latents take turns as a column's first parent, and its others are random."""
        ranks = rng.random((columns, latents))
        ranks[np.arange(columns), np.arange(columns) % latents] = -1
        return cls.with_support(rng, ranks.argsort(1).argsort(1) < parents, bend)

    @classmethod
    def with_support(cls, rng: np.random.Generator, support: np.ndarray, bend: float = 1.0) -> SparseMixing:
        """Return a mixing with this support (columns, latents). `bend` scales the networks: at 0 it is linear."""
        support = np.asarray(support, bool)
        linear = rng.uniform(0.6, 1.2, support.shape) * rng.choice([-1, 1], support.shape)
        inward, bias = rng.normal(size=(*support.shape, UNITS)), rng.normal(size=(len(support), UNITS))
        return cls(support, linear, inward, bias, bend * rng.normal(size=bias.shape) / UNITS**0.5)

    def mix(self, latents: np.ndarray) -> np.ndarray:
        """Return the columns (rows, columns) for latents (rows, latents)."""
        hidden = np.tanh(np.einsum("rl,clu->rcu", latents, self.inward * self.support[..., None]) + self.bias)
        return latents @ (self.linear * self.support).T + (hidden * self.outward).sum(2)

    def sample(self, rng: np.random.Generator, rows: int, noise: float = 0.0) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the table and its Gaussian latents (rows, latents). `noise` is in s.d. of each column."""
        latents = rng.normal(size=(rows, self.support.shape[1]))
        x = self.mix(latents)
        x += noise * x.std(0) * rng.normal(size=x.shape)
        return pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(x.shape[1])]), latents
