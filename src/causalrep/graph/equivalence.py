"""Markov equivalence: which arrows of a DAG every equivalent DAG shares."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import combinations
from typing import Any, Generic, TypeVar

Node = TypeVar("Node", bound=Hashable)


class Pattern(Generic[Node]):
    """A partly directed graph under construction.

    >>> sorted(Pattern.of_dag([("a", "c"), ("b", "c"), ("c", "d"), ("e", "f")]).arrows)
    [('a', 'c'), ('b', 'c'), ('c', 'd')]
    """

    def __init__(self, links: Iterable[tuple[Node, Node]]) -> None:
        self.links = list(links)
        self.arrows: set[tuple[Node, Node]] = set()
        self.shielded: set[tuple[Node, Node]] = set()
        self.neighbours: dict[Node, set[Node]] = defaultdict(set)
        for a, b in self.links:
            self.neighbours[a].add(b)
            self.neighbours[b].add(a)

    @classmethod
    def of_dag(cls, edges: Iterable[tuple[Node, Node]], shielded: Iterable[tuple[Node, Node]] = ()) -> Pattern[Node]:
        """The equivalence class: v-structures, and what follows from them.

        The absence of a link between a `shielded` pair is a convention, so no arrow may rest on it.
        """
        pattern, parents = cls(edges), defaultdict(list)
        pattern.shielded = {pair for a, b in shielded for pair in ((a, b), (b, a))}
        for parent, child in pattern.links:
            parents[child].append(parent)
        for child, its_parents in parents.items():
            for a, b in combinations(its_parents, 2):
                if pattern.are_apart(a, b):
                    pattern.arrows |= {(a, child), (b, child)}
        pattern.close()
        return pattern

    def are_apart(self, a: Node, b: Node) -> bool:
        return a != b and b not in self.neighbours[a] and (a, b) not in self.shielded

    def is_open(self, a: Node, b: Node) -> bool:
        return b in self.neighbours[a] and (a, b) not in self.arrows and (b, a) not in self.arrows

    def orient(self, a: Node, b: Node) -> None:
        """Direct the link from a to b if it is still open, with all that follows."""
        if self.is_open(a, b):
            self.arrows.add((a, b))
            self.close([a, b])

    def close(self, around: Iterable[Node] | None = None) -> None:
        """Apply Meek's four rules until none applies. Only links near the nodes `around` can be affected at first."""
        pending = list(self.neighbours if around is None else around)
        while pending:
            node = pending.pop()
            for other in self.neighbours[node]:
                for a, b in ((node, other), (other, node)):
                    if self.is_open(a, b) and self._forced(a, b):
                        self.arrows.add((a, b))
                        pending += [a, b, *(self.neighbours[a] & self.neighbours[b])]

    def _forced(self, a: Node, b: Node) -> bool:
        near, arrows = self.neighbours, self.arrows
        if any((c, a) in arrows and self.are_apart(c, b) for c in near[a]):
            return True
        into_b = [c for c in near[a] & near[b] if (c, b) in arrows]
        return (
            any((a, c) in arrows for c in into_b)
            or any(
                self.are_apart(c, d) and self.is_open(a, c) and self.is_open(a, d) for c, d in combinations(into_b, 2)
            )
            or any((d, c) in arrows and self.are_apart(d, b) for c in into_b for d in near[a])
        )

    def extension(self, earliest: Callable[[Node], Any]) -> list[tuple[Node, Node]]:
        """One DAG of the class, in which nodes that sort first by `earliest` point to the others where they may."""
        copy = Pattern(self.links)
        copy.arrows = set(self.arrows)
        for node in sorted(self.neighbours, key=earliest):
            for other in sorted(self.neighbours[node], key=earliest):
                copy.orient(node, other)
        return [(a, b) if (a, b) in copy.arrows else (b, a) for a, b in self.links]
