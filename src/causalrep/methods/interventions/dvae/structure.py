"""From a network's interventions to the latents, the target of each perturbation, and the ancestor relations."""

from __future__ import annotations

from typing import NamedTuple

import networkx as nx
import numpy as np
import torch
from scipy.special import chdtri, ndtri

from causalrep.methods.interventions.dvae.network import Autoencoder
from causalrep.nn.networks import tensor

LEVEL = 0.001  # the probability of any false target, and of any false rewiring
# A direction is a new target if this much of its length lies outside the earlier ones, beyond its own error.
NEW_TARGET = 0.5
# A perturbation also hits a second latent if it moves it by this share of the first.
SECOND_TARGET = 0.45
# In standard deviations of the child for one of the ancestor. The networks' own misfit can leave less.
LEAST_REWIRING = 0.15
# An untargeted direction is no latent if the rows tell less than this share of its variance.
LEAST_RELIABILITY = 0.3


class Structure(NamedTuple):
    directions: np.ndarray  # (network's latents, latents): those with a perturbation first
    hits: np.ndarray  # (perturbations, latents)

    @property
    def alone(self) -> np.ndarray:
        return self.hits & (self.hits.sum(1, keepdims=True) == 1)

    def ordered(self, order: list[int]) -> Structure:
        return Structure(self.directions[:, order], self.hits[:, order])


def encode(network: Autoencoder, x: np.ndarray) -> np.ndarray:
    return torch.cat([network.posterior(part)[0] for part in tensor(x).split(4096)]).numpy().astype(float)


def read_targets(network: Autoencoder, control: np.ndarray, rows: np.ndarray, keep_all: bool) -> Structure:
    """`control` has the control's latents, and `rows` the effective rows of each perturbation's contrast with it."""
    own, count = network.interventions, network.latents
    q, rewiring = (part.numpy().astype(float) for part in own.parts())
    evidence = rows * (own.shift.numpy() ** 2 + 2 * own.log_spread.numpy() ** 2 + (rewiring**2).sum(1))
    is_real, errors = evidence > chdtri(count, LEVEL / len(q)), 1 / np.sqrt(np.maximum(evidence, 1e-12))
    targets = np.empty((count, 0))
    # The axes come before their mixtures: the clearest first, but for those that lie between two others.
    for k in sorted(np.flatnonzero(is_real), key=lambda k: (_is_between(q[k], q[is_real]), -evidence[k])):
        outside = q[k] - targets @ np.linalg.lstsq(targets, q[k])[0]
        if outside @ outside > NEW_TARGET**2 + (count - targets.shape[1]) * errors[k] ** 2 or not targets.size:
            targets = np.column_stack([targets, q[k]])
    shares = np.abs(np.linalg.lstsq(targets, q.T)[0].T)
    largest = shares.max(1, keepdims=True, initial=0)
    hits = ((shares == largest) | (shares > SECOND_TARGET * largest + 2 * errors[:, None])) & is_real[:, None]
    rest = np.linalg.svd(targets)[0][:, targets.shape[1] :] if targets.size else np.eye(count)
    variances, axes = np.linalg.eigh(rest.T @ np.atleast_2d(np.cov(control.T)) @ rest)
    others = (rest @ axes)[:, (variances > LEAST_RELIABILITY) | keep_all][:, ::-1]
    return Structure(np.hstack([targets, others]), np.pad(hits, ((0, 0), (0, others.shape[1]))))


def _is_between(own: np.ndarray, others: np.ndarray) -> bool:
    """Whether it leans on two directions that are independent of each other."""
    near = others[np.abs(others @ own) > SECOND_TARGET]
    return bool((np.abs(near @ near.T) < SECOND_TARGET / 2).any())


def read_ancestry(network: Autoencoder, alone: np.ndarray, rows: np.ndarray) -> nx.DiGraph:
    """A latent is an ancestor of another if a perturbation of that other changes how it depends on the first.

    The latents are known by their perturbations (`alone`), so that every restart answers for the same ones.
    """
    q, rewiring = (part.numpy() for part in network.interventions.parts())
    targeted, graph = np.flatnonzero(alone.any(0)), nx.DiGraph()
    graph.add_nodes_from(range(alone.shape[1]))
    least = np.maximum(-ndtri(LEVEL / 2 / max(alone.sum() * len(targeted), 1)) / np.sqrt(rows), LEAST_REWIRING)
    for parent in targeted.tolist():
        direction = np.linalg.svd(q[alone[:, parent]], full_matrices=False)[2][0]
        children = np.flatnonzero(alone[np.abs(rewiring @ direction) > least].any(0)).tolist()
        graph.add_edges_from((parent, child) for child in children if child != parent)
    return graph


def without_cycles(graph: nx.DiGraph) -> tuple[nx.DiGraph, list[int]]:
    """The ancestor relations that follow from the arrows on no cycle, and the latents on a cycle."""
    loops = [part for part in nx.strongly_connected_components(graph) if len(part) > 1]
    kept = graph.copy()
    kept.remove_edges_from([edge for loop in loops for edge in graph.subgraph(loop).edges])
    return nx.transitive_closure_dag(kept), sorted(node for loop in loops for node in loop)
