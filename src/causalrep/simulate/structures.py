"""Random graphs. Latents are named H1, H2, ... and columns x1, x2, ..."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations, count

import numpy as np

from causalrep.graph import Edge, Graph


def graph_of(arrows: Iterable[tuple[str, str]], columns: Iterable[str] = ()) -> Graph:
    """Return the DAG with these arrows and any further `columns`. Names that start with H are latents.

    >>> graph_of([("H1", "x1"), ("H1", "x2")]).latents
    ('H1',)
    """
    pairs = list(arrows)
    nodes = dict.fromkeys([*columns, *(node for pair in pairs for node in pair)])
    latents = tuple(node for node in nodes if node.startswith("H"))
    return Graph(latents, tuple(node for node in nodes if node not in latents), tuple(Edge(a, b) for a, b in pairs))


def _random_arrows(rng: np.random.Generator, names: list[str], density: float) -> list[tuple[str, str]]:
    return [pair for pair in combinations(rng.permutation(names).tolist(), 2) if rng.random() < density]


def random_dag(rng: np.random.Generator, columns: int, density: float) -> Graph:
    """Return a DAG of measured variables, in which each pair is joined with probability `density`."""
    names = [f"x{j + 1}" for j in range(columns)]
    return graph_of(_random_arrows(rng, names, density), names)


def measurement_graph(rng: np.random.Generator, latents: int, items: int, density: float) -> Graph:
    """Return a DAG of latents, joined with probability `density`, each with `items` columns of its own."""
    names = [f"H{k + 1}" for k in range(latents)]
    loadings = [(name, f"x{k * items + j + 1}") for k, name in enumerate(names) for j in range(items)]
    return graph_of([*loadings, *_random_arrows(rng, names, density)])


def random_hierarchy(rng: np.random.Generator, covers: int, largest: int = 2, measured: float = 0.2) -> Graph:
    """Return a tree of covers that meets the conditions of Huang et al. (2022) and Dong et al. (2024).

    A cover of k variables has k + 1 pure children and k + 1 further neighbours. With probability `measured`,
    a measured variable mediates the edge into a cover, and likewise one is a member of a cover of several.
    """
    latent_numbers, column_numbers = count(1), count(1)
    members: list[list[str]] = []
    arrows, reach = [], []
    for place in range(covers):
        size = int(rng.integers(2, largest + 1)) if largest > 1 and rng.random() < 0.3 else 1
        cover = [f"H{next(latent_numbers)}" for _ in range(size)]
        if size > 1 and rng.random() < measured:
            cover[-1] = f"x{next(column_numbers)}"
        members.append(cover)
        reach.append(0)
        if place:
            above = int(rng.integers(place))
            parents = members[above]
            if rng.random() < measured:
                mediator = f"x{next(column_numbers)}"
                arrows += [(parent, mediator) for parent in parents]
                parents = [mediator]
            arrows += [(parent, member) for parent in parents for member in cover]
            # However large a neighbour is, it counts once: the rank phase may see no more of it.
            reach[above] += 1
            reach[place] += 1
    for cover, neighbours in zip(members, reach):
        for _ in range(max(2 * len(cover) + 2 - neighbours, 0)):
            child = f"x{next(column_numbers)}"
            arrows += [(member, child) for member in cover]
    return graph_of(arrows)
