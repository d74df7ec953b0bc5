"""The rank phase: find causal clusters and their covers from the bottom up, then refine them.

Huang et al. (2022), with the measured cover members of Dong et al. (2024). The papers let a latent's measured
descendants stand in for it. We use weighted sums of them, which keeps every test small and its power high.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np
from scipy.linalg import orth

from causalrep.stats.correlations import Correlations
from causalrep.stats.rank import against_the_rest, bartlett_test, composite_rank_test

# Low, because a cluster needs many true nulls to survive. A false cluster is undone by the likelihood search.
LEVEL = 0.002
LARGEST_COVER = 4
# Above this many sets of one size, only sets of a variable and those most correlated with it are tested.
MOST_SETS = 4000


@dataclass(frozen=True, eq=False)
class Unit:
    """A column or a block of latents, with the sums of columns (columns, sums) that stand in for it.

    `halves` have independent noise, so that a latent can stand on both sides of a rank test as a column can.
    """

    node: int
    surrogate: np.ndarray
    halves: tuple[np.ndarray, np.ndarray]

    @property
    def size(self) -> int:
        return self.surrogate.shape[1]


@dataclass(frozen=True, eq=False)
class Cluster:
    """Children, and the cover that is their only parent: units known before, and perhaps a new block."""

    children: tuple[Unit, ...]
    known: tuple[Unit, ...]
    new: Unit | None

    @property
    def cover(self) -> tuple[Unit, ...]:
        return (*self.known, self.new) if self.new else self.known

    @property
    def rank(self) -> int:
        return sum(unit.size for unit in self.cover)


def find_causal_clusters(
    data: Correlations, largest: int = LARGEST_COVER, found: Sequence[Cluster] = (), cautious: bool = False
) -> list[Cluster]:
    """Give rank-deficient sets a cover, lowest rank first, and go on with the covers in their place.

    A few children of a large cover can look deficient by chance. A `cautious` search therefore leaves small
    groups of columns until no larger group is to be had at any rank.
    """
    clusters = list(found)
    columns = np.eye(len(data.names))
    units = {j: Unit(j, column, (column, column)) for j, column in enumerate(np.hsplit(columns, len(columns)))}
    while True:
        units |= {cluster.new.node: cluster.new for cluster in clusters if cluster.new}
        placed = {child.node for cluster in clusters for child in cluster.children}
        active = _Active(data, [unit for node, unit in units.items() if node not in placed])
        rank, groups = _next_groups(active, largest, cautious)
        if not groups:
            return clusters
        clusters += [active.cover(group, rank, max(units) + 1 + k) for k, group in enumerate(groups)]


def _next_groups(active: _Active, largest: int, cautious: bool) -> tuple[int, list[tuple[int, ...]]]:
    by_rank = []
    for rank in range(1, largest + 1):
        by_rank.append((rank, groups := active.groups(rank)))
        if ample := [group for group in groups if not cautious or len(group) > 2 * rank]:
            return rank, ample
    return next(((rank, groups) for rank, groups in by_rank if groups), (0, []))


def refine_clusters(data: Correlations, clusters: Sequence[Cluster]) -> Iterator[list[Cluster]]:
    """Reopen a cover, with all that was built on it, and cluster again now that the others are known.

    Greed goes wrong where a set of higher rank is taken before the smaller sets that its members belong to can be seen.
    """
    for reopened in [cluster for cluster in clusters if cluster.new and cluster.rank > 1]:
        kept, gone = [], set[int]()
        for cluster in clusters:
            if cluster is reopened or gone & {unit.node for unit in (*cluster.children, *cluster.known)}:
                gone |= {cluster.new.node} if cluster.new else set()
            else:
                kept.append(cluster)
        if any(cluster.rank > 1 for cluster in kept):
            yield find_causal_clusters(data, found=kept)


class _Active:
    """The units that have no parent yet. A set of them is a sorted tuple of their places in `units`."""

    def __init__(self, data: Correlations, units: list[Unit]) -> None:
        self.data, self.units = data, units
        self.sizes = [unit.size for unit in units]
        self.starts = np.cumsum([0, *self.sizes]).tolist()
        self.weights = np.hstack([unit.surrogate for unit in units])
        self.covariance = self.weights.T @ data.covariance @ self.weights
        self.precision = np.linalg.inv(self.covariance)
        std = np.sqrt(self.covariance.diagonal())
        strength = np.abs(self.covariance) / np.outer(std, std)
        self.strength = np.maximum.reduceat(np.maximum.reduceat(strength, self.starts[:-1]), self.starts[:-1], axis=1)
        self.related = self.strength * np.sqrt(data.rows) > 3

    def groups(self, rank: int) -> list[tuple[int, ...]]:
        """Disjoint groups in which most of the smallest testable sets have this rank against the rest."""
        deficient = self._deficient_sets(rank)
        mates: dict[int, set[int]] = defaultdict(set)
        for members in deficient:
            for member in members:
                mates[member].update(members)
        groups, free = [], set(range(len(self.units)))
        for seed in sorted(deficient, key=lambda members: -self._support(members, deficient)):
            if not free.issuperset(seed) or not self._has_no_collider(seed, rank):
                continue
            group = list(seed)
            for other in sorted(free.intersection(set().union(*(mates[member] for member in seed))) - set(seed)):
                trials = [tuple(sorted((*rest, other))) for k in range(rank) for rest in combinations(group[:8], k + 1)]
                votes = [trial in deficient for trial in trials if self._is_smallest(trial, rank)]
                if 2 * sum(votes) > len(votes):
                    group.append(other)
            free -= set(group)
            groups.append(tuple(sorted(group)))
        return groups

    def _support(self, members: tuple[int, ...], deficient: dict[tuple[int, ...], float]) -> float:
        """A deficiency is most telling among strongly related units, where the test has power."""
        return min(deficient[members], 0.05) * min(self.strength[a, b] for a, b in combinations(members, 2))

    def _slots(self, members: Iterable[int]) -> list[int]:
        return [slot for member in members for slot in range(self.starts[member], self.starts[member + 1])]

    def _is_smallest(self, members: tuple[int, ...], rank: int) -> bool:
        sizes = [self.sizes[member] for member in members]
        return sum(sizes) > rank and (len(sizes) == 2 or sum(sizes) - min(sizes) <= rank)

    def _sets(self, count: int) -> Iterable[tuple[int, ...]]:
        total = len(self.units)
        if count == 2:
            return map(tuple, np.argwhere(np.triu(self.related, 1)).tolist())
        if comb(total, count) <= MOST_SETS:
            return combinations(range(total), count)
        near = max(m for m in range(count - 1, total) if m == count - 1 or total * comb(m, count - 1) <= MOST_SETS)
        closest = np.argsort(np.eye(total) * 2 - self.strength, kind="stable")[:, :near].tolist()
        return sorted({tuple(sorted((a, *rest))) for a in range(total) for rest in combinations(closest[a], count - 1)})

    def _deficient_sets(self, rank: int) -> dict[tuple[int, ...], float]:
        by_width: dict[int, list[tuple[int, ...]]] = defaultdict(list)
        only_single = len(self.covariance) == len(self.units)
        for count in range(rank + 1 if only_single else 2, min(rank + 1, len(self.units)) + 1):
            for members in self._sets(count):
                if only_single or self._is_smallest(members, rank):
                    by_width[count if only_single else len(self._slots(members))].append(members)
        deficient: dict[tuple[int, ...], float] = {}
        for width, sets in by_width.items():
            if len(self.covariance) - width > rank:
                slots = np.array(sets if only_single else [self._slots(members) for members in sets])
                p_values = against_the_rest(self.covariance, self.precision, self.data.rows, slots, rank)
                deficient |= {sets[k]: p_values[k] for k in np.flatnonzero(p_values > LEVEL)}
        return {members: p for members, p in deficient.items() if self._is_connected(members)}

    def _is_connected(self, members: tuple[int, ...]) -> bool:
        return all(any(self.related[a, b] for b in members if b != a) for a in members)

    def _has_no_collider(self, members: tuple[int, ...], rank: int) -> bool:
        """Whether the set needs all its members to be deficient. If a part is, that part is no child of the cover."""
        inside = self._slots(members)
        given_rest = np.linalg.inv(self.precision[np.ix_(inside, inside)])
        others = len(self.covariance) - len(inside)
        for part in combinations(members, len(members) - 1):
            slots = self._slots(part)
            at = np.ix_(*[[inside.index(slot) for slot in slots]] * 2)
            unexplained = np.linalg.eigvals(np.linalg.solve(self.covariance[np.ix_(slots, slots)], given_rest[at])).real
            lower = min(rank, len(slots)) - 1
            test = bartlett_test(np.sort(1 - unexplained)[::-1], self.data.rows, len(slots), others, lower)
            if test.p_value > LEVEL:
                return False
        return True

    def cover(self, group: tuple[int, ...], rank: int, node: int) -> Cluster:
        """Put as many of the group's own units into the cover as the rank allows; new latents fill the rest."""
        outside = self._outside(group, rank)
        known: tuple[int, ...] = ()
        while True:
            trials = [(self._member_p_value((*known, m), group, outside, rank), m) for m in group if m not in known]
            p_value, member = max(trials)
            if p_value <= LEVEL:
                break
            known = (*known, member)
        children = [member for member in group if member not in known]
        missing = rank - len(self._slots(known))
        return Cluster(
            tuple(self.units[member] for member in children),
            tuple(self.units[member] for member in known),
            self._new_unit(node, children, known, missing) if missing else None,
        )

    def _outside(self, group: tuple[int, ...], rank: int) -> np.ndarray:
        """The few sums of the other units that carry all their dependence with the group."""
        inside = self._slots(group)
        if len(inside) == len(self.covariance):
            return self.weights[:, :0]
        regression = -np.linalg.solve(self.precision[np.ix_(inside, inside)], self.precision[inside])
        regression[:, inside] = 0
        variances, directions = np.linalg.eigh(regression @ self.covariance @ regression.T)
        strongest = directions[:, variances > 1e-9][:, -rank:]
        return self.weights @ regression.T @ strongest

    def _member_p_value(self, known: tuple[int, ...], group: tuple[int, ...], outside: np.ndarray, rank: int) -> float:
        """Test that the rank stays the same with the `known` units on both sides."""
        missing = rank - len(self._slots(known))
        children = [self.units[member] for member in group if member not in known]
        if missing < 0 or sum(child.size for child in children) <= missing:
            return 0.0
        count = next(
            k
            for k in range((len(children) + 1) // 2, len(children) + 1)
            if sum(child.size for child in children[:k]) > missing
        )
        left = [*(child.surrogate for child in children[:count]), *(self.units[m].halves[0] for m in known)]
        right = [*(child.surrogate for child in children[count:]), *(self.units[m].halves[1] for m in known), outside]
        test = composite_rank_test(self.data, np.hstack(left), np.hstack(right), rank)
        return test.p_value if test.df else 0.0

    def _new_unit(self, node: int, children: list[int], known: tuple[int, ...], size: int) -> Unit:
        slots, given = self._slots(children), self._slots(known)
        shared = self.covariance[slots]
        shared = shared - shared[:, given] @ np.linalg.solve(
            self.covariance[np.ix_(given, given)], self.covariance[given]
        )
        owner = np.repeat(np.arange(len(self.units)), self.sizes)
        shared[owner[slots, None] == owner] = 0  # a child's own variance is noise as much as signal
        loadings = np.linalg.svd(shared, full_matrices=False)[0][:, :size]
        surrogate = self.weights[:, slots] @ loadings
        surrogate = surrogate @ np.linalg.inv(np.linalg.cholesky(surrogate.T @ self.data.covariance @ surrogate)).T
        if len(children) == 1:
            return Unit(node, surrogate, self.units[children[0]].halves)
        first = np.isin(owner[slots], children[::2])
        left, right = (orth(self.weights[:, slots][:, half] @ loadings[half]) for half in (first, ~first))
        return Unit(node, surrogate, (left, right))
