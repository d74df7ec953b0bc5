"""Questionnaires with the blemishes of real ones, for any values of their traits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from string import ascii_lowercase

import numpy as np
import pandas as pd


def traits(rng: np.random.Generator, rows: int, arrows: Mapping[tuple[int, int], float], count: int) -> np.ndarray:
    """Return standardised variables (rows, count). `arrows` maps (cause, effect) to a weight, and causes come first."""
    values = rng.normal(size=(rows, count))
    for effect in range(count):
        signal = sum(weight * values[:, cause] for (cause, end), weight in arrows.items() if end == effect)
        values[:, effect] = signal + np.sqrt(1 - np.var(signal)) * values[:, effect]
    return values


def responses(
    rng: np.random.Generator, z: np.ndarray, items: int = 6, instrument: int = 0, loading: float = 0.7
) -> pd.DataFrame:
    """Return continuous responses a1, a2, ..., b1, ... with small cross-loadings and many minor factors.

    No sparse graph fits them exactly.

    Args:
        rng: Draws the noise.
        z: (rows, traits), for up to 26 traits.
        items: For each trait.
        instrument: The seed of the loadings, so that several samples can share a questionnaire.
        loading: The mean loading of an item on its own trait.
    """
    fixed, k = np.random.default_rng(instrument), z.shape[1]
    own = np.repeat(np.eye(k), items, axis=0)
    loadings = own * fixed.uniform(loading - 0.1, loading + 0.1, own.shape)
    loadings += (1 - own) * fixed.normal(0, 0.05, own.shape)
    minor = fixed.normal(0, 0.09, (len(own), len(own)))
    noise = rng.normal(size=(len(z), len(own))) @ (np.eye(len(own)) + minor * (24 / len(own)) ** 0.5 / 2.2)
    names = [f"{ascii_lowercase[scale]}{item + 1}" for scale in range(k) for item in range(items)]
    return pd.DataFrame(z @ loadings.T + np.sqrt(1 - loading**2) * noise / noise.std(0), columns=names)


def rated(table: pd.DataFrame, cuts: Sequence[float] = (-1.2, -0.4, 0.4, 1.2)) -> pd.DataFrame:
    """Return the responses as answers from 1 to `len(cuts) + 1`."""
    return pd.DataFrame(np.digitize(table, cuts) + 1, columns=table.columns)


def answers(
    rng: np.random.Generator, z: np.ndarray, items: int = 6, instrument: int = 0, loading: float = 0.7
) -> pd.DataFrame:
    """Return five-point answers (rows, traits × items). The arguments are those of `responses`.

    >>> rng = np.random.default_rng(0)
    >>> answers(rng, traits(rng, 100, {(0, 1): 0.5}, 2), items=3).columns.tolist()
    ['a1', 'a2', 'a3', 'b1', 'b2', 'b3']
    """
    return rated(responses(rng, z, items, instrument, loading))
