"""How the nonlinear designs' latents become columns, soundly or not."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from causalrep.simulate.scenario import Broken
from causalrep.simulate.sources import random_mixing

LATENTS = 3


class Measuring(NamedTuple):
    """A random nonlinear mixing. By default it is invertible, with as many columns as latents and no noise."""

    columns: int | None = None
    noise: float = 0.0  # as a share of each column's spread
    is_folded: bool = False

    def __call__(self, rng: np.random.Generator, z: np.ndarray) -> np.ndarray:
        if self.is_folded:
            normal = rng.choice([-1, 1], z.shape[1]) / np.sqrt(z.shape[1])
            height = z @ normal
            z = z - 2 * np.minimum(height - np.quantile(height, 0.35), 0)[:, None] * normal
        x = random_mixing(rng, z.shape[1], self.columns)(z)
        return x + self.noise * x.std(0) * rng.standard_normal(x.shape)


SOUND = Measuring()
# The end of the scenario's name, the measuring, what it is, and what it breaks.
MEASURINGS: tuple[tuple[str, Measuring, str, Broken | None], ...] = (
    ("wide", Measuring(6, 0.03), "six columns with a trace of noise", None),
    ("noise-0.3", Measuring(6, 0.3), "six columns with noise of 0.3 of their spread", "noise"),
    ("noise-square", Measuring(noise=0.4), "noise of 0.4 of the columns' spread, and no column to spare", "noise"),
    ("folded", Measuring(is_folded=True), "a mixing that mirrors a third of the rows onto the rest", "nonlinearity"),
)
