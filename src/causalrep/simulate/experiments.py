"""Linear latents under interventions, seen through a random linear mixing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from causalrep.simulate.sources import as_table, signed

Kind = Literal["hard", "soft", "do", "shift"]


class Mechanisms(NamedTuple):
    weights: np.ndarray  # [child, parent]
    stds: np.ndarray  # the noises' standard deviations
    offsets: np.ndarray

    def effects(self) -> np.ndarray:
        return np.linalg.inv(np.eye(len(self.stds)) - self.weights)


@dataclass(frozen=True)
class Experiment:
    """The latents are numbered in a causal order, and the first environment is called "control".

    >>> rng = np.random.default_rng(0)
    >>> table, latents = Experiment.random(rng, latents=3, columns=5).sample(rng, 100)
    >>> table.shape, latents.shape, table["env"].nunique()
    ((400, 6), (400, 3), 4)
    """

    mixing: np.ndarray  # (columns, latents)
    mechanisms: dict[str, Mechanisms]
    targets: dict[str, tuple[int, ...]]

    @classmethod
    def random(
        cls, rng: np.random.Generator, latents: int, columns: int, density: float = 0.6, kind: Kind | None = "hard"
    ) -> Experiment:
        """Return a model with one intervention of this kind on each latent, or with the control alone."""
        present = np.tril(rng.random((latents, latents)) < density, -1)
        usual = Mechanisms(
            present * signed(rng, 0.3, 1, present.shape), rng.uniform(0.7, 1.3, latents), np.zeros(latents)
        )
        control = cls(rng.normal(size=(columns, latents)), {"control": usual}, {})
        return control.with_interventions(rng, [(i,) for i in range(latents)], kind) if kind else control

    @property
    def weights(self) -> np.ndarray:
        return self.mechanisms["control"].weights

    def with_interventions(
        self, rng: np.random.Generator, targets: Sequence[tuple[int, ...]], kind: Kind = "hard", shift: float = 0.0
    ) -> Experiment:
        """Return it with an environment for each tuple of targets. `shift` moves their means, in s.d. of the noise."""
        mechanisms, hit = dict(self.mechanisms), dict(self.targets)
        for own in targets:
            weights, stds, offsets = (part.copy() for part in self.mechanisms["control"])
            for i in own:
                offsets[i] = stds[i] * (shift or 2.0 * (kind == "shift")) * rng.uniform(0.7, 1.3)
                if kind != "shift":
                    bent = weights[i] + (weights[i] != 0) * signed(rng, 0.5, 1, (len(stds),))
                    weights[i] = bent if kind == "soft" else 0
                    stds[i] *= 0 if kind == "do" else rng.uniform(0.3, 0.6)
            name = f"e{len(mechanisms)}"
            mechanisms[name], hit[name] = Mechanisms(weights, stds, offsets), tuple(own)
        return replace(self, mechanisms=mechanisms, targets=hit)

    def covariances(self) -> np.ndarray:
        """Return the population covariances (environments, columns, columns)."""
        roots = np.array([self.mixing @ own.effects() * own.stds for own in self.mechanisms.values()])
        return roots @ roots.transpose(0, 2, 1)

    def draw_latents(self, rng: np.random.Generator, rows: int | Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's environment and the latents (rows, latents), for `rows` in each environment."""
        sizes = np.broadcast_to(rows, len(self.mechanisms))
        parts = [
            (own.offsets + own.stds * rng.standard_normal((size, len(own.stds)))) @ own.effects().T
            for own, size in zip(self.mechanisms.values(), sizes)
        ]
        return np.repeat(list(self.mechanisms), sizes), np.vstack(parts)

    def sample(
        self, rng: np.random.Generator, rows: int | Sequence[int], noise: float = 0.0
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """Return a table with the column "env", and the latents (rows, latents). `noise` is in s.d. of a column."""
        labels, latents = self.draw_latents(rng, rows)
        values = latents @ self.mixing.T
        values += noise * values.std(0) * rng.standard_normal(values.shape)
        return as_table(rng, values, env=labels), latents


def as_counts(rng: np.random.Generator, signal: np.ndarray, baseline: np.ndarray, depth: float = 5000) -> np.ndarray:
    """Return over-dispersed counts (cells, genes) with log rates `baseline + signal`, about `depth` in a cell."""
    rates = np.exp(baseline + signal)
    rates *= rng.lognormal(np.log(depth), 0.3, (len(rates), 1)) / rates.sum(1, keepdims=True)
    return rng.poisson(rates * rng.gamma(10, 0.1, rates.shape))
