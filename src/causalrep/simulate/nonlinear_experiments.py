"""Nonlinear latents under hard interventions, seen through x = tanh(Gz), with their exact score differences."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd


class Hard(NamedTuple):
    """A latent becomes a Gaussian of its own. Both numbers are in units of its usual noise."""

    target: int
    mean: float
    std: float


@dataclass(frozen=True)
class NonlinearExperiment:
    """The model of Varıcı et al. (2024): a latent is √(paᵀ A pa) plus noise. The latents are in a causal order.

    >>> rng = np.random.default_rng(0)
    >>> table, latents = NonlinearExperiment.random(rng, latents=3, columns=5).sample(rng, 100)
    >>> table.shape, latents.shape, table["env"].nunique()
    ((700, 6), (700, 3), 7)
    """

    forms: np.ndarray  # (latents, latents, latents): each latent's A
    weights: np.ndarray  # [child, parent], of a linear term
    stds: np.ndarray
    mixing: np.ndarray  # (latents, columns)
    interventions: dict[str, Hard]

    @classmethod
    def random(
        cls,
        rng: np.random.Generator,
        latents: int,
        columns: int,
        density: float = 0.5,
        changes: Sequence[tuple[float, float]] = ((0, 2), (0, 0.5)),
        linear: bool = False,
    ) -> NonlinearExperiment:
        """Return a model with an intervention on each latent for each (mean, s.d.) of `changes`, in random order."""
        parents, forms = np.tril(rng.random((latents, latents)) < density, -1), np.zeros((latents,) * 3)
        for form, own in zip(forms, parents):
            root = np.linalg.qr(rng.normal(size=(own.sum(),) * 2))[0] * rng.uniform(0.5, 1.2, own.sum())
            form[np.ix_(own, own)] = root @ root.T
        weights = parents * rng.uniform(0.5, 1, parents.shape) * rng.choice([-1, 1], parents.shape)
        hard = [Hard(target, *change) for target in range(latents) for change in changes]
        interventions = {f"env{number + 1}": hard[k] for number, k in enumerate(rng.permutation(len(hard)))}
        stds, mixing = np.sqrt(rng.uniform(0.5, 1.5, latents)), rng.normal(size=(latents, columns))
        return cls(forms * (not linear), weights * linear, stds, mixing / np.sqrt(3 * latents), interventions)

    @property
    def parents(self) -> np.ndarray:
        return self.forms.any(2) | (self.weights != 0)

    def without(self, target: int) -> NonlinearExperiment:
        """Return it with no intervention on this latent."""
        return replace(self, interventions={k: v for k, v in self.interventions.items() if v.target != target})

    def sample(self, rng: np.random.Generator, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
        """Return so many rows of the "control" and of each intervention, labelled in "env"; and their latents."""
        z = np.vstack([self._latents(rng, rows, hard) for hard in (None, *self.interventions.values())])
        table = pd.DataFrame(np.tanh(z @ self.mixing)).rename(columns=lambda j: f"x{j + 1}")
        table.insert(0, "env", np.repeat(["control", *self.interventions], rows))
        return table, z

    def score_differences(self, z: np.ndarray) -> dict[str, np.ndarray]:
        """Return each intervention's score less the control's (rows, columns), at latents `z` (rows, latents)."""
        to_columns = np.linalg.pinv(self.mixing / np.cosh(z @ self.mixing)[:, None] ** 2)
        found = {}
        for label, (k, mean, std) in self.interventions.items():
            own, length = np.eye(z.shape[1])[k], self._length(z, k)
            slope = z @ self.forms[k] / np.maximum(length, 1e-12)[:, None] + self.weights[k]
            usual = (z[:, k] - length - z @ self.weights[k])[:, None] * (own - slope)
            new = (z[:, [k]] - mean * self.stds[k]) / std**2 * own
            found[label] = np.einsum("rcl,rl->rc", to_columns, (usual - new) / self.stds[k] ** 2)
        return found

    def _length(self, z: np.ndarray, latent: int) -> np.ndarray:
        return np.sqrt(np.maximum((z @ self.forms[latent] * z).sum(1), 0))

    def _latents(self, rng: np.random.Generator, rows: int, hard: Hard | None) -> np.ndarray:
        z = np.zeros((rows, len(self.stds)))
        for k, std in enumerate(self.stds):
            noise = rng.normal(size=rows)
            if hard and hard.target == k:
                z[:, k] = std * (hard.mean + hard.std * noise)
            else:
                z[:, k] = self._length(z, k) + z @ self.weights[k] + std * noise
        return z
