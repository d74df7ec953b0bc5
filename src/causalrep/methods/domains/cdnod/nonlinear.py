"""The nonlinear path: the paper's search by tests of conditional independence, with the domain as a node."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import combinations

import networkx as nx
import numpy as np

from causalrep.graph.rules import Rules
from causalrep.methods.domains.cdnod.orientation import DOMAIN, Link, Structure
from causalrep.methods.domains.cdnod.sample import Sample
from causalrep.stats.conditional_independence import conditional_independence, invariance

# A link must pass this level given every set tried, so far fewer than this share of absent links survive.
TEST_LEVEL = 0.005
# Beyond this many columns a smooth regression needs more rows than a domain has.
MOST_GIVEN = 3
MOST_COLUMNS = 20

Triple = tuple[int, int, int]


class ConstraintSearch:
    def __init__(self, sample: Sample, seed: int) -> None:
        self.sample, self.seed, self.columns = sample, seed, range(len(sample.names))
        self.p_value = cache(self._p_value)

    def _p_value(self, a: int, b: int, given: tuple[int, ...]) -> float:
        """For a < b. Two columns are always compared within domains: the domain is no effect, so it opens no path."""
        values, groups, z = self.sample.values, self.sample.groups, self.sample.values[:, list(given)]
        if a == DOMAIN:
            return invariance(values[:, b], groups, z, self.seed).p_value
        if self.sample.times is not None:
            z = np.column_stack([z, self.sample.times])
        return conditional_independence(values[:, a], values[:, b], z, groups, self.seed).p_value

    def best(self, rules: Rules | None) -> Structure:
        skeleton = self._skeleton(rules)
        colliders, unsure = self._colliders(skeleton)
        order = _causal_order(skeleton, colliders, rules)
        parents = {b: [a for a in skeleton[b] if a != DOMAIN and order.index(a) < order.index(b)] for b in self.columns}
        if rules:
            parents = {b: [a for a in its if not rules.forbidden[a, b]] for b, its in parents.items()}
        # Where the tests contradict each other, no graph agrees with them all. No arrow may rest on such a pair.
        for a, middle, b in _unshielded(skeleton):
            is_collider = (a == DOMAIN or a in parents[middle]) and b in parents[middle]
            if is_collider != ((a, middle, b) in colliders):
                unsure.append((a, b))
        unsure += [(a, b) for a, b in skeleton.edges if a != DOMAIN and a not in parents[b] and b not in parents[a]]
        return Structure(parents, set(skeleton[DOMAIN]), unsure)

    def _skeleton(self, rules: Rules | None) -> nx.Graph:
        """PC-stable (Colombo and Maathuis 2014): the result does not depend on the order of the tests."""
        skeleton = nx.complete_graph([DOMAIN, *self.columns])
        pairs = list(combinations(self.columns, 2))
        skeleton.remove_edges_from((a, b) for a, b in pairs if rules and rules.forbidden[a, b] & rules.forbidden[b, a])
        required = {pair for pair in pairs if rules and rules.linked[pair]}
        for size in range(MOST_GIVEN + 1):
            apart = [
                (a, b)
                for a, b in map(sorted, skeleton.edges)
                if (a, b) not in required
                and any(self.p_value(a, b, given) > TEST_LEVEL for given in _sets(skeleton, a, b, size))
            ]
            skeleton.remove_edges_from(apart)
        return skeleton

    def _colliders(self, skeleton: nx.Graph) -> tuple[list[Triple], list[Link]]:
        """A collider lies in no set that separates its ends, and another middle in all (Ramsey et al. 2006)."""
        colliders, unsure = [], []
        for a, middle, b in _unshielded(skeleton):
            tried = (given for size in range(MOST_GIVEN + 1) for given in _sets(skeleton, a, b, size))
            inside = {middle in given for given in tried if self.p_value(a, b, given) > TEST_LEVEL}
            if inside == {False}:
                colliders.append((a, middle, b))
            elif inside != {True}:
                unsure.append((a, b))
        return colliders, unsure


def _sets(skeleton: nx.Graph, a: int, b: int, size: int) -> list[tuple[int, ...]]:
    sides = [sorted(set(skeleton[end]) - {a, b, DOMAIN}) for end in (a, b) if end != DOMAIN]
    return sorted({given for side in sides for given in combinations(side, size)})


def _unshielded(skeleton: nx.Graph) -> Iterator[Triple]:
    for middle in sorted(set(skeleton) - {DOMAIN}):
        for a, b in combinations(sorted(skeleton[middle]), 2):
            if not skeleton.has_edge(a, b):
                yield a, middle, b


def _causal_order(skeleton: nx.Graph, colliders: list[Triple], rules: Rules | None) -> list[int]:
    """Take off sinks (Dor and Tarsi 1992), each time the one that goes least against the knowledge, then the tests."""
    arrows = {(end, middle) for a, middle, b in colliders for end in (a, b)}
    left, order = skeleton.copy(), []

    def objections(sink: int) -> tuple[int, int, int, int]:
        near = sorted(left[sink])
        barred = [a for a in near if rules and a != DOMAIN and rules.forbidden[a, sink]]
        invented = sum(not left.has_edge(a, b) and (a, sink, b) not in colliders for a, b in combinations(near, 2))
        required = sum(bool(rules and rules.linked[a, sink]) for a in barred)
        return required, len(barred), invented + sum((sink, a) in arrows for a in near), -sink

    while len(left) > 1:
        order.append(min(set(left) - {DOMAIN}, key=objections))
        left.remove_node(order[-1])
    return order[::-1]
