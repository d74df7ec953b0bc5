"""Independent sources that change with a side variable, and nonlinear mixings to hide any latents behind."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.stats import ortho_group

Mixing = Callable[[np.ndarray], np.ndarray]


def random_mixing(rng: np.random.Generator, latents: int, columns: int | None = None, layers: int = 2) -> Mixing:
    """An injective map (rows, latents) → (rows, columns): rotations with leaky rectifiers between them.

    With more columns than latents the last rectifier acts on all the columns, so the rows lie on a curved surface.
    """
    columns = columns or latents
    rotations = [
        ortho_group.rvs(latents, random_state=rng) if latents > 1 else np.ones((1, 1)) for _ in range(layers + 1)
    ]
    if columns > latents:
        rotations[-2:] = [rng.normal(size=(latents, columns)) / np.sqrt(latents), np.eye(columns)]

    def mix(z: np.ndarray) -> np.ndarray:
        for rotation in rotations[:-1]:
            z = z @ rotation
            z = np.maximum(z, 0.35 * z)
        return z @ rotations[-1]

    return mix


def as_table(rng: np.random.Generator, values: np.ndarray, noise: float = 0.0, **design: np.ndarray) -> pd.DataFrame:
    """Columns x1, x2, ..., with `noise` as a share of each one's spread, and the design columns."""
    noisy = values + noise * values.std(0) * rng.standard_normal(values.shape) if noise else values
    return pd.DataFrame(noisy).rename(columns=lambda j: f"x{j + 1}").assign(**design)


def changing_sources(rng: np.random.Generator, latents: int, domains: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's domain, and Gaussian sources (domains · rows, latents) whose means and spreads depend on it."""
    domain = np.repeat(np.arange(domains), rows)
    means, spreads = rng.normal(0, 0.8, (domains, latents)), np.exp(rng.uniform(-1, 0.6, (domains, latents)))
    return domain, means[domain] + spreads[domain] * rng.standard_normal((len(domain), latents))
