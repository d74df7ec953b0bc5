"""Measured linear systems whose mechanisms change across environments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from causalrep.simulate.experiments import Mechanisms
from causalrep.simulate.linear import Noise, gaussian
from causalrep.simulate.sources import signed

Change = Literal["noise", "weights", "both"]


@dataclass(frozen=True)
class ShiftingSystem:
    """The columns x1, x2, ... stand in a causal order, and the environments are called e0, e1, ...

    >>> rng = np.random.default_rng(0)
    >>> system = ShiftingSystem.random(rng, columns=3, density=1).with_changes(rng, [["x1"], ["x1", "x3"]])
    >>> system.sample(rng, 100).shape, sorted(system.parents("x3"))
    ((300, 4), ['x1', 'x2'])
    """

    mechanisms: tuple[Mechanisms, ...]  # one for each environment

    @classmethod
    def of(cls, weights: np.ndarray) -> ShiftingSystem:
        """Return one environment, with these weights [child, parent] and unit noises."""
        return cls((Mechanisms(np.array(weights, float), np.ones(len(weights)), np.zeros(len(weights))),))

    @classmethod
    def random(cls, rng: np.random.Generator, columns: int, density: float = 0.3) -> ShiftingSystem:
        """Return one environment, in which each pair of columns is joined with probability `density`."""
        present = np.tril(rng.random((columns, columns)) < density, -1)
        return cls.of(present * signed(rng, 0.5, 1, present.shape))

    @property
    def weights(self) -> np.ndarray:
        return self.mechanisms[0].weights

    @property
    def names(self) -> list[str]:
        return [f"x{j + 1}" for j in range(len(self.weights))]

    def parents(self, column: str) -> dict[str, float]:
        """Return each parent's weight in the first environment."""
        return {name: float(w) for name, w in zip(self.names, self.weights[self.names.index(column)]) if w}

    def with_changes(
        self, rng: np.random.Generator, changing: Sequence[Sequence[str]], kind: Change = "noise"
    ) -> ShiftingSystem:
        """Return it with a further environment for each list of columns, whose noises or weights are redrawn."""
        added = []
        for columns in changing:
            weights, stds, offsets = (part.copy() for part in self.mechanisms[0])
            hit = [self.names.index(column) for column in columns]
            if kind != "weights":
                stds[hit], offsets[hit] = rng.uniform(0.5, 2.5, len(hit)), signed(rng, 0.5, 2, (len(hit),))
            if kind != "noise":
                weights[hit] *= rng.uniform(0.2, 2, weights[hit].shape)
            added.append(Mechanisms(weights, stds, offsets))
        return replace(self, mechanisms=(*self.mechanisms, *added))

    def sample(
        self, rng: np.random.Generator, rows: int | Sequence[int], noise: Noise = gaussian, binary: str | None = None
    ) -> pd.DataFrame:
        """Return `rows` of each environment, named in "env". The `binary` column is 0 or 1, by a logistic model."""
        sizes, parts = np.broadcast_to(rows, len(self.mechanisms)), []
        for own, size in zip(self.mechanisms, sizes):
            values = own.offsets + own.stds * noise(rng, (size, len(own.stds)))
            for j, name in enumerate(self.names):
                signal = values[:, :j] @ own.weights[j, :j]
                if name == binary:
                    values[:, j] = signal + own.offsets[j] + rng.logistic(size=size) > 0
                else:
                    values[:, j] += signal
            parts.append(values)
        labels = np.repeat([f"e{k}" for k in range(len(sizes))], sizes)
        return pd.DataFrame(np.vstack(parts), columns=self.names).assign(env=labels)
