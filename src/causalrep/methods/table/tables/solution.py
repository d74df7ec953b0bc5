"""A fitted linear model by name, and the figures that follow from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from causalrep.graph import Edge


@dataclass(frozen=True, eq=False)
class Solution:
    """A standardised solution. Its variables are the columns, then the latents."""

    columns: tuple[str, ...]
    latents: tuple[str, ...]
    correlations: np.ndarray  # (variables, variables); among columns, the observed ones
    weights: np.ndarray  # (variables, variables) [cause, effect], with the cross-loadings that no edge shows
    residuals: Mapping[tuple[str, str], float] = field(default_factory=dict)  # the correlations of those left free

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: k for k, name in enumerate((*self.columns, *self.latents))}

    def places(self, names: Sequence[str]) -> np.ndarray:
        return np.array([self._numbers[name] for name in names], int)

    def correlation(self, rows: Sequence[str], columns: Sequence[str]) -> np.ndarray:
        return self.correlations[np.ix_(self.places(rows), self.places(columns))]

    def weights_of(self, edges: Sequence[Edge]) -> np.ndarray:
        return self.weights[self.places([e.source for e in edges]), self.places([e.target for e in edges])]

    def loadings(self, items: Sequence[str]) -> np.ndarray:
        """Return the pattern (items, latents)."""
        return self.weights[len(self.columns) :, self.places(items)].T

    def partial_correlation(self, a: str, b: str, given: Sequence[str]) -> float:
        precision = np.linalg.pinv(self.correlation(names := [a, b, *given], names), hermitian=True)
        return float(np.clip(-precision[0, 1] / np.sqrt(abs(precision[0, 0] * precision[1, 1])), -1, 1))

    @cached_property
    def common(self) -> np.ndarray:
        """The covariance (columns, columns) that the latents account for."""
        p = len(self.columns)
        structure = self.correlations[p:, :p]
        return structure.T @ np.linalg.pinv(self.correlations[p:, p:], hermitian=True) @ structure

    def reliability(self, latent: str, items: Sequence[str], keys: np.ndarray) -> tuple[float, float, float]:
        """Return omega total, omega hierarchical (McDonald 1999) and alpha for the items' sum, with these signs."""
        among = np.ix_(self.places(items), self.places(items))
        variance = keys @ self.correlations[among] @ keys
        general = self.correlation([latent], items)[0] @ keys
        return keys @ self.common[among] @ keys / variance, general**2 / variance, alpha(self.correlations[among], keys)

    def total_effects(self, arrows: Sequence[Edge], pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """Return, for each (cause, effect), the sum over all paths along these arrows."""
        ends = list(dict.fromkeys(end for arrow in arrows for end in (arrow.source, arrow.target)))
        number, paths = {name: k for k, name in enumerate(ends)}, np.eye(len(ends))
        paths[[number[e.source] for e in arrows], [number[e.target] for e in arrows]] = -self.weights_of(arrows)
        return np.linalg.inv(paths)[[number[a] for a, _ in pairs], [number[b] for _, b in pairs]]


def alpha(covariance: np.ndarray, keys: np.ndarray) -> float:
    """Return Cronbach's alpha of a sum with these signs.

    >>> alpha(np.array([[1, -0.6], [-0.6, 1]]), np.array([1, -1]))
    0.75
    """
    return float(len(keys) / (len(keys) - 1) * (1 - covariance.trace() / (keys @ covariance @ keys)))
