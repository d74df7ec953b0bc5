"""Ways to break a linear model, which several designs share."""

from __future__ import annotations

import numpy as np


def bent(values: np.ndarray, strength: float) -> np.ndarray:
    """From the identity at 0 to a U at 1, which for a standard normal has variance 1 and no linear part."""
    return np.sqrt(1 - strength**2) * values + strength * (np.abs(values) - 0.8) / 0.6


def saturated(values: np.ndarray, strength: float) -> np.ndarray:
    """Each column as read by a sensor that levels off at about 1 / strength standard deviations."""
    return np.tanh(strength * (values - values.mean(0)) / values.std(0)) / strength


def noisy(rng: np.random.Generator, values: np.ndarray, share: float) -> np.ndarray:
    return values + share * np.asarray(values).std(0) * rng.standard_normal(values.shape)


def attainable(columns: np.ndarray, latents: np.ndarray) -> dict[str, float]:
    """Each latent's multiple correlation with the columns."""
    x, z = columns - columns.mean(0), latents - latents.mean(0)
    shares = (x @ np.linalg.lstsq(x, z)[0]).std(0) / z.std(0)
    return {f"H{k + 1}": float(share) for k, share in enumerate(shares)}
