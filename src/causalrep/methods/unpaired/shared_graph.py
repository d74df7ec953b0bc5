"""Step 5: the arrows among the shared latents, from the rows of their pure children."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.special import ndtri

from causalrep.methods.unpaired.pure_children import Choice

# The probability of any false arrow.
EDGE_LEVEL = 0.01


class SharedGraph(NamedTuple):
    """Latents of variance one, causes first."""

    effects: np.ndarray  # (latents, shared sources): the latents are this times the sources
    weights: np.ndarray  # [child, parent]
    errors: np.ndarray
    choices: list[Choice]

    @classmethod
    def of_sources(cls, size: int) -> SharedGraph:
        """No graph: each source stands for its latent."""
        return cls(np.eye(size), np.zeros((size, size)), np.zeros((size, size)), [])


def shared_graph(choices: Sequence[Choice], mixing: np.ndarray) -> SharedGraph:
    """With a unit diagonal the rows are (I - A)^-1, and A holds the arrows. Errors come from the delta method."""
    size, choices = len(choices), sorted(choices, key=lambda choice: choice.source)
    total, covariances = map(np.array, zip(*map(_with_unit_noise, choices)))
    inverse = np.linalg.inv(total)
    weights = np.eye(size) - inverse
    errors = np.sqrt(np.maximum(inverse**2 @ np.einsum("aj,kab,bj->kj", inverse, covariances, inverse), 1e-16))
    weights[np.abs(weights) < -ndtri(EDGE_LEVEL / (size * (size - 1))) * errors] = 0
    total = np.linalg.inv(np.eye(size) - weights)
    # A latent rises with the stronger of its pure children.
    stronger = [max(mixing[list(choice.columns), choice.source], key=abs) for choice in choices]
    scale = np.sign(stronger) / np.linalg.norm(total, axis=1)
    order = list(nx.lexicographical_topological_sort(nx.DiGraph(weights.T != 0)))
    ratios, pairs = np.outer(scale, 1 / scale), np.ix_(order, order)
    return SharedGraph(
        (total * scale[:, None])[order],
        (weights * ratios)[pairs],
        (errors * np.abs(ratios))[pairs],
        [choices[k] for k in order],
    )


def _with_unit_noise(choice: Choice) -> tuple[np.ndarray, np.ndarray]:
    own = choice.direction[choice.source]
    row, jacobian = choice.direction / own, np.eye(len(choice.direction))
    jacobian[:, choice.source] -= row
    return row, jacobian @ choice.covariance @ jacobian.T / own**2
