"""A target with latent causes, whose mechanism holds in every domain, and latent effects, whose mechanisms do not."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from causalrep.simulate.sources import Mixing, as_table, random_mixing

# The standard deviation of a continuous target's own noise.
NOISE = 1.0


class SpuriousSample(NamedTuple):
    table: pd.DataFrame  # x1, x2, ..., "env" and "y"
    latents: np.ndarray  # (rows, latents): the causes, the effects, then the unrelated ones
    best: np.ndarray  # (rows,) the best prediction that the true causes allow


@dataclass(frozen=True, eq=False)
class SpuriousSystem:
    """The classes are 0, 1, ...; with `classes=0` the target is continuous. The domains are called e0, e1, ...

    >>> rng = np.random.default_rng(0)
    >>> system = SpuriousSystem.random(rng, causes=2, effects=1, classes=3)
    >>> training = system.sample(rng, domains=4, rows=100)
    >>> reversed_effects = system.sample(rng, domains=1, rows=100, strength=(-1.5, -1.5))
    >>> training.table.shape, reversed_effects.latents.shape
    ((400, 5), (100, 3))
    """

    weights: np.ndarray  # (causes, classes), or (causes, 1) for a continuous target
    marks: np.ndarray  # (classes, effects): where each class puts the effects; (1, effects) for a continuous target
    unrelated: int
    mix: Mixing

    @classmethod
    def random(
        cls,
        rng: np.random.Generator,
        causes: int = 2,
        effects: int = 2,
        unrelated: int = 0,
        classes: int = 2,
        columns: int | None = None,
        layers: int = 2,
    ) -> SpuriousSystem:
        """Return a system with so many latents of each kind. With `layers=0` a square mixing is a rotation."""

        def over_classes(count: int) -> np.ndarray:
            levels = np.linspace(-1, 1, classes) if classes else np.ones(1)
            return rng.permuted(np.tile(levels, (count, 1)), axis=1)

        weights = over_classes(causes) * rng.uniform(0.6, 1.2, (causes, 1)) * rng.choice([-1, 1], (causes, 1))
        mix = random_mixing(rng, causes + effects + unrelated, columns, layers)
        return cls(weights, over_classes(effects).T, unrelated, mix)

    def sample(
        self, rng: np.random.Generator, domains: int, rows: int, strength: tuple[float, float] = (0.3, 1.6)
    ) -> SpuriousSample:
        """Return `rows` of each domain, which draws means, variances and (in `strength`) how far effects follow y."""
        (causes, classes), effects = self.weights.shape, self.marks.shape[1]
        domain, shape = np.repeat(np.arange(domains), rows), (domains, causes + effects + self.unrelated)
        z = rng.standard_normal((len(domain), shape[1])) * np.exp(rng.uniform(-0.6, 0.4, shape))[domain]
        z += rng.normal(0, 0.5, shape)[domain]
        signal = z[:, :causes] @ self.weights
        if classes > 1:
            best, y = signal.argmax(1), (signal + rng.gumbel(size=signal.shape)).argmax(1)
            marks = self.marks[y]
        else:
            best, y = signal[:, 0], signal[:, 0] + rng.normal(0, NOISE, len(z))
            marks = y[:, None] * self.marks / np.sqrt((self.weights**2).sum() + NOISE**2)
        z[:, causes : causes + effects] += rng.uniform(*strength, (domains, effects))[domain] * marks
        return SpuriousSample(as_table(rng, self.mix(z), env=np.char.add("e", domain.astype(str)), y=y), z, best)
