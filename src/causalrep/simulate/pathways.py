"""A pathway of gene programmes, planted in the counts of untreated cells, real or simulated."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from causalrep.errors import InputError
from causalrep.simulate.sources import signed


@dataclass(frozen=True)
class Pathway:
    """Programmes in a causal order, and knock-outs that each lower one. The idle ones have no target.

    >>> rng = np.random.default_rng(0)
    >>> cells = untreated_cells(rng, 300, genes=60)
    >>> screen, responded = Pathway.random(rng, cells, programmes=2, idle=1).plant(rng, cells)
    >>> sorted(set(screen["guide"])), screen.shape, responded.shape
    (['control', 'idle1', 'ko1a', 'ko1b', 'ko2a', 'ko2b'], (300, 61), (300,))
    """

    weights: np.ndarray  # [cause, effect]
    loadings: np.ndarray  # (programmes, genes) the log fold change for one unit
    targets: dict[str, int | None]

    @classmethod
    def random(
        cls,
        rng: np.random.Generator,
        cells: pd.DataFrame,
        programmes: int = 4,
        genes: int = 12,
        density: float = 0.4,
        idle: int = 4,
    ) -> Pathway:
        """Return a pathway among the well-expressed genes of `cells`. The knock-outs "ko1a" and "ko1b" hit the first.

        A programme has so many `genes` of its own and two of the others'. `density` is the probability of each arrow.
        """
        if programmes * genes > cells.shape[1]:
            raise InputError(f"{programmes} programmes of {genes} genes do not fit into {cells.shape[1]} genes.")
        expressed = np.argsort(-cells.mean().to_numpy())[: programmes * genes * 3 // 2]
        own = rng.choice(expressed, (programmes, genes), replace=False)
        loadings = np.zeros((programmes, cells.shape[1]))
        for k in range(programmes):
            members = np.r_[own[k], rng.permutation(np.delete(own, k, 0).ravel())[:2]]
            loadings[k, members] = rng.uniform(0.15, 0.35, len(members)) * np.where(
                rng.random(len(members)) < 0.25, -1, 1
            )
        shape = (programmes, programmes)
        weights = np.triu(rng.random(shape) < density, 1) * signed(rng, 0.5, 0.9, shape)
        targets = {f"ko{k + 1}{letter}": k for k in range(programmes) for letter in "ab"}
        return cls(weights, loadings, {**targets, **{f"idle{k + 1}": None for k in range(idle)}})

    def plant(
        self, rng: np.random.Generator, cells: pd.DataFrame, strength: float = 2.5, efficiency: float = 0.7
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the counts with a column "guide", in which a fifth are "control", and which cells responded.

        A knock-out lowers its programme by `strength` units, in the share `efficiency` of its cells.
        """
        guides = np.where(rng.random(len(cells)) < 0.2, "control", rng.choice(list(self.targets), len(cells)))
        is_hit = pd.Series(guides).map(self.targets).to_numpy(float)[:, None] == np.arange(len(self.weights))
        is_hit &= rng.random((len(cells), 1)) < efficiency
        levels = rng.normal(-strength * is_hit, 0.5) @ np.linalg.inv(np.eye(len(self.weights)) - self.weights)
        counts, change = cells.to_numpy(int), np.exp(levels @ self.loadings)
        # Thinning lowers a gene and added molecules raise it, so that the cells keep their own variation.
        rates = counts.sum(1, keepdims=True) * counts.sum(0) / counts.sum()
        planted = rng.binomial(counts, change.clip(max=1)) + rng.poisson(rates * (change - 1).clip(min=0))
        return pd.DataFrame(planted, cells.index, cells.columns).assign(guide=guides), is_hit.any(1)


def untreated_cells(rng: np.random.Generator, cells: int, genes: int = 200) -> pd.DataFrame:
    """Return overdispersed counts (cells, genes) of cells that differ in library size and along two states."""
    states = rng.normal(size=(cells, 2)) @ rng.normal(0, 0.2, (2, genes))
    rates = np.exp(rng.normal(0.5, 1, genes) + rng.normal(0, 0.3, (cells, 1)) + states)
    return pd.DataFrame(rng.poisson(rng.gamma(10, rates / 10)), columns=[f"gene{k + 1}" for k in range(genes)])
