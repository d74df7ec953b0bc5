"""Domains that share some latents but no rows (Sturma et al. 2023)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from causalrep.simulate.sources import signed

# Skewed laws with different shapes.
LAWS = (
    stats.halfnorm(),
    stats.gamma(3),
    stats.beta(1.5, 2.5),
    stats.lognorm(0.8),
    stats.expon(),
    stats.gumbel_r(),
    stats.chi2(1),
    stats.triang(0.0),
    stats.laplace_asymmetric(0.7),
    stats.beta(0.5, 1),
    stats.beta(0.5, 2.5),
    stats.laplace_asymmetric(0.45),
)


@dataclass(frozen=True, eq=False)
class UnpairedDomains:
    """Each domain's columns are `mixing` times the shared latents followed by its own.

    >>> rng = np.random.default_rng(0)
    >>> tables, latents = UnpairedDomains.random(rng, shared=2, columns=6).sample(rng, 100)
    >>> [table.shape for table in tables], latents.shape
    ([(100, 6), (100, 6)], (200, 2))
    """

    parents: np.ndarray  # (shared, shared) weights [child, parent]
    mixings: Sequence[np.ndarray]  # (columns, shared + own) for each domain
    laws: Sequence[Sequence[Any]]  # for each domain, its noises as frozen scipy distributions
    noise: float = 0.0  # the standard deviation of every column's Gaussian error

    @classmethod
    def random(
        cls,
        rng: np.random.Generator,
        shared: int = 3,
        own: Sequence[int] = (2, 2),
        columns: int = 10,
        *,
        density: float = 0.6,
        noise: float = 0.0,
        laws: Sequence[Any] = LAWS,
    ) -> UnpairedDomains:
        """Return a domain for each count in `own`. In each, column k is a partial pure child of shared latent k."""
        if shared + sum(own) > len(laws) or shared + max(own) > columns:
            raise ValueError(f"Every latent needs one of the {len(laws)} laws, and a column in each of its domains.")

        parents = np.tril(signed(rng, 0.3, 1, (shared, shared)) * (rng.random((shared, shared)) < density), -1)
        mixings = [signed(rng, 0.3, 1, (columns, shared + count)) for count in own]
        for mixing in mixings:
            mixing[:shared, :shared] *= np.eye(shared)
        ends = shared + np.cumsum(own)
        return cls(parents, mixings, [[*laws[:shared], *laws[end - n : end]] for n, end in zip(own, ends)], noise)

    def sample(self, rng: np.random.Generator, rows: int) -> tuple[list[pd.DataFrame], np.ndarray]:
        """Return each domain's table, with columns a1, a2, ..., b1, ...; and the shared latents (all rows, shared)."""
        tables, latents, shared = [], [], len(self.parents)
        for letter, mixing, laws in zip(ascii_lowercase, self.mixings, self.laws):
            values = np.column_stack([(law.rvs(rows, random_state=rng) - law.mean()) / law.std() for law in laws])
            values[:, :shared] = values[:, :shared] @ np.linalg.inv(np.eye(shared) - self.parents).T
            measured = values @ mixing.T + self.noise * rng.standard_normal((rows, len(mixing)))
            tables.append(pd.DataFrame(measured, columns=[f"{letter}{j + 1}" for j in range(len(mixing))]))
            latents.append(values[:, :shared])
        return tables, np.vstack(latents)
