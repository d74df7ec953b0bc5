"""Background knowledge on the search's structures. The named latents are the first nodes after the columns."""

from __future__ import annotations

import networkx as nx
import numpy as np
from scipy.optimize import linear_sum_assignment

from causalrep.graph.equivalence import Pattern
from causalrep.graph.rules import Rules
from causalrep.methods.table.latent_graph.structure import Arrow, Structure


class Constraints:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.named = dict(enumerate(rules.clusters, len(rules.columns)))
        self.links: list[Arrow] = [(a, b) for a, b in np.argwhere(np.triu(rules.linked)).tolist()]

    def forbids(self, a: int, b: int) -> bool:
        return bool(self.rules.forbidden[min(a, self.rules.unnamed), min(b, self.rules.unnamed)])

    def must_precede(self, a: int, b: int) -> bool:
        return self.forbids(b, a) and not self.forbids(a, b) and (min(a, b), max(a, b)) in self.links

    def cost(self, structure: Structure) -> np.ndarray:
        return self.rules.cost([min(owner, self.rules.unnamed) for owner in structure.owners])

    def known_arrows(self, structure: Structure) -> list[Arrow]:
        """The structure's links that the knowledge allows one way only."""
        both_ways = (arrow for a, b in structure.arrows for arrow in ((a, b), (b, a)))
        return [(a, b) for a, b in both_ways if self.forbids(b, a) and not self.forbids(a, b)]

    def relabelled(self, structure: Structure) -> tuple[Structure, dict[int, int]]:
        """The structure with each named latent in the place of the one most like it, and each latent's old node."""
        singles = [node for node, size in structure.sizes.items() if size == 1]
        shared = np.zeros((len(self.named), len(singles)))
        for row, named in zip(shared, self.named):
            row[:] = [
                self.rules.required[named, [c for c in structure.children[v] if c < structure.columns]].sum()
                for v in singles
            ]
        pairs = zip(*linear_sum_assignment(shared, maximize=True))
        new = {node: self.rules.unnamed + k for k, node in enumerate(structure.sizes)}
        new |= {singles[j]: structure.columns + int(i) for i, j in pairs if shared[i, j]}
        sizes = dict.fromkeys(self.named, 1) | {new[node]: size for node, size in structure.sizes.items()}
        arrows = [(new.get(a, a), new.get(b, b)) for a, b in structure.arrows]
        return Structure(structure.columns, arrows, sizes), {after: before for before, after in new.items()}

    def enforce(self, structure: Structure, keep_directions: bool = False) -> Structure:
        """The nearest structure that obeys: an equivalent one if there is one, else with arrows turned or dropped."""
        pattern = Pattern.of_dag(structure.arrows)
        for arrow in self.known_arrows(structure):
            pattern.orient(*arrow)
        arrows = list(structure.arrows) if keep_directions else pattern.extension(structure.seniority)
        present = {frozenset(arrow) for arrow in arrows}
        arrows += [link for link in self.links if frozenset(link) not in present]

        def precedence(arrow: Arrow) -> tuple[bool, bool]:
            a, b = arrow
            is_required = max(a, b) < self.rules.unnamed and self.rules.linked[a, b]
            return not is_required, not (self.forbids(a, b) or self.forbids(b, a))

        dag = nx.DiGraph()
        dag.add_nodes_from(structure.nodes)
        for a, b in sorted(arrows, key=precedence):
            ways = (way for way in ((a, b), (b, a)) if not self.forbids(*way) and not nx.has_path(dag, way[1], way[0]))
            if way := next(ways, None):
                dag.add_edge(*way)
        return Structure(structure.columns, dag.edges, structure.sizes)

    def admit(self, structure: Structure) -> Structure | None:
        """The structure made minimal and obedient, or None if a named latent is gone."""
        if any(structure.sizes.get(node) != 1 for node in self.named):
            return None
        for _ in range(len(structure.sizes) + 1):
            obedient = self.enforce(structure)
            structure = obedient.minimal(kept=self.named)
            if structure.key == obedient.key:
                return structure
            if not structure.is_acyclic:
                break
        return None
