"""The graphs that the search moves through: DAGs over columns and blocks of latents."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from itertools import combinations

import numpy as np

from causalrep.graph.equivalence import Pattern
from causalrep.stats.path_model import PathModel

Arrow = tuple[int, int]


class Structure:
    """Nodes below `columns` are measured. Each other node is a block of `sizes[node]` latents with the same neighbours.

    A block is one node because only its span is identified: apart, a rotation would delete a true edge at no cost.
    """

    def __init__(self, columns: int, arrows: Iterable[Arrow], sizes: Mapping[int, int]) -> None:
        self.columns, self.sizes = columns, dict(sorted(sizes.items()))
        self.arrows = sorted({(a, b) for a, b in arrows if a != b})
        self.nodes = [*range(columns), *self.sizes]
        self.parents: dict[int, set[int]] = {node: set() for node in self.nodes}
        self.children: dict[int, set[int]] = {node: set() for node in self.nodes}
        for a, b in self.arrows:
            self.parents[b].add(a)
            self.children[a].add(b)

    @property
    def key(self) -> tuple:
        return tuple(self.arrows), tuple(self.sizes.items())

    @property
    def latents(self) -> int:
        return sum(self.sizes.values())

    @property
    def unused_node(self) -> int:
        return self.nodes[-1] + 1

    def size(self, *nodes: int) -> int:
        return sum(self.sizes.get(node, 1) for node in nodes)

    def neighbours(self, node: int) -> set[int]:
        return self.parents[node] | self.children[node]

    def partners(self, latent: int) -> set[int]:
        """The other members of a latent's cover: nodes that are parents of all its children."""
        children = self.children[latent]
        if self.size(*children) < 2:
            return set()
        return set.intersection(*(self.parents[child] for child in children)) - {latent}

    @cached_property
    def order(self) -> list[int]:
        """Parents before children. Nodes on or below a cycle are missing."""
        waiting = {node: len(parents) for node, parents in self.parents.items()}
        order = [node for node in reversed(self.nodes) if not waiting[node]]
        for node in order:
            for child in sorted(self.children[node]):
                waiting[child] -= 1
                if not waiting[child]:
                    order.append(child)
        return order

    @property
    def is_acyclic(self) -> bool:
        return len(self.order) == len(self.nodes)

    @cached_property
    def slots(self) -> dict[int, list[int]]:
        """Each node's variables in the path model."""
        slots, start = {}, 0
        for node in self.nodes:
            slots[node] = list(range(start, start := start + self.sizes.get(node, 1)))
        return slots

    @cached_property
    def owners(self) -> list[int]:
        return [node for node in self.nodes for _ in self.slots[node]]

    def slots_of(self, nodes: Iterable[int]) -> list[int]:
        return [slot for node in nodes for slot in self.slots[node]]

    @cached_property
    def model(self) -> PathModel:
        """Its arrows follow `arrows`, each repeated for all pairs of slots."""
        slots = self.slots
        ends = np.array([(i, j) for a, b in self.arrows for i in slots[a] for j in slots[b]], int).reshape(-1, 2)
        return PathModel(len(self.owners), ends[:, 0], ends[:, 1], tuple(tuple(slots[node]) for node in self.sizes))

    def edit(
        self, add: Iterable[Arrow] = (), drop: Iterable[Arrow] = (), sizes: Mapping[int, int] | None = None
    ) -> Structure:
        """A changed copy. A latent given size zero goes, with its arrows."""
        resized = {**self.sizes, **(sizes or {})}
        gone = {node for node, size in resized.items() if not size}
        arrows = [(a, b) for a, b in set(self.arrows).difference(drop).union(add) if a not in gone and b not in gone]
        return Structure(self.columns, arrows, {node: size for node, size in resized.items() if size})

    def marginalise(self, latent: int) -> Structure:
        """Without this latent, and with arrows for the dependence that ran through it."""
        children = [node for node in self.order if node in self.children[latent]]
        through = [(parent, child) for parent in self.parents[latent] for child in children]
        return self.edit(add=[*through, *combinations(children, 2)], sizes={latent: 0})

    def minimal(self, kept: Container[int] = ()) -> Structure:
        """The minimal-graph operator: without latents that leave no trace in the covariance, but for the `kept`."""
        sizes = {latent: size for latent, size in self.sizes.items() if latent not in kept}
        for latent, size in sizes.items():
            below, around = self.size(*self.children[latent]), self.neighbours(latent)
            is_bottleneck = all(self.size(node) > size for node in around)
            if below <= size or (len(around) < 3 and self.size(*around) <= 2 * size and not is_bottleneck):
                return self.marginalise(latent).minimal(kept)
        for a, b in combinations(sizes, 2):
            if self.children[a] - {b} == self.children[b] - {a}:
                return self.fuse(a, b).minimal(kept)
        return self

    def fuse(self, kept: int, other: int, size: int | None = None) -> Structure:
        """One node with the neighbours of both; by default a block of both."""
        arrows = [(kept if a == other else a, kept if b == other else b) for a, b in self.arrows]
        resized = {kept: size or self.size(kept, other)} if kept in self.sizes else {}
        return self.edit(add=arrows, sizes={other: 0, **resized})

    def latents_first(self) -> Structure:
        """The equivalent DAG in which latents, then well-connected nodes, are parents wherever they may be."""
        return Structure(self.columns, Pattern.of_dag(self.arrows).extension(self.seniority), self.sizes)

    def seniority(self, node: int) -> tuple[bool, int, int]:
        return node < self.columns, -len(self.parents[node]) - len(self.children[node]), node
