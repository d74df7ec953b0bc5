"""Background knowledge as tables over a study's columns, for any method to obey."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import product

import networkx as nx
import numpy as np

from causalrep.errors import InputError, listing, suggestion
from causalrep.graph.graph import Graph
from causalrep.graph.knowledge import Knowledge

# In deviance: more than any data can outweigh, and small enough to leave sums their digits.
BINDING = 1e11


class Rules:
    """Boolean tables [cause, effect] over the columns, then the named latents, then one place for all other latents."""

    def __init__(self, knowledge: Knowledge, columns: Sequence[str]) -> None:
        self.columns, self.clusters = list(columns), list(knowledge.clusters)
        self.names = [*self.columns, *self.clusters]
        self.unnamed = len(self.names)
        self.forbidden, self.required, self.linked = np.zeros((3, self.unnamed + 1, self.unnamed + 1), bool)
        for statement in knowledge.forbid:
            for a, b, directed in self._pairs(statement):
                self.forbidden[a, b] = True
                self.forbidden[b, a] |= not directed
        for statement in knowledge.require:
            for a, b, directed in self._pairs(statement):
                (self.required if directed else self.linked)[a, b] = True
        self._add_tiers(knowledge.tiers)
        self._add_clusters(knowledge.clusters)
        self._refuse_contradictions()
        self.forbidden |= self.required.T
        self.linked |= self.linked.T | self.required | self.required.T

    def cost(self, places: Sequence[int]) -> np.ndarray:
        """What to add to the cost of each arrow among these places, so that a score-based search obeys."""
        among = np.ix_(places, places)
        return BINDING * np.where(self.forbidden[among], 1.0, -1.0 * self.linked[among])

    def broken_by(self, graph: Graph) -> list[str]:
        """Each way in which a graph goes against the knowledge."""
        place = {name: k for k, name in enumerate(self.names)}
        broken = []
        for edge in graph:
            a, b = (place.get(name, self.unnamed) for name in (edge.source, edge.target))
            if self.forbidden[a, b] and (edge.directed or self.forbidden[b, a]):
                broken.append(str(edge))
        return broken + [f"no edge between {a} and {b}" for a, b in self.missing_from(graph)]

    def missing_from(self, graph: Graph) -> list[tuple[str, str]]:
        links = {frozenset((edge.source, edge.target)) for edge in graph}
        wanted = ((self.names[a], self.names[b]) for a, b in np.argwhere(np.triu(self.linked)))
        return [ends for ends in wanted if frozenset(ends) not in links]

    def _places(self, name: str) -> list[int]:
        name = name.strip()
        if name in self.names:
            return [self.names.index(name)]
        if matched := [k for k, other in enumerate(self.names) if fnmatchcase(other, name)]:
            return matched
        hint = (
            "To speak of a latent, name it under [clusters]."
            if re.fullmatch(r"L\d+", name)
            else suggestion(name, self.names)
        )
        raise InputError(f"The knowledge names {name!r}, which is no measured column and no cluster. {hint}")

    def _pairs(self, statement: str) -> Iterator[tuple[int, int, bool]]:
        signs = list(re.finditer("->|<-|--", statement))
        # A name may itself hold such a sign.
        exact = [s for s in signs if {statement[: s.start()].strip(), statement[s.end() :].strip()} <= set(self.names)]
        if len(exact or signs) != 1:
            raise InputError(f"The knowledge says {statement!r}. Write one edge at a time, as 'a -> b' or 'a -- b'.")
        sign = (exact or signs)[0]
        left, right = self._places(statement[: sign.start()]), self._places(statement[sign.end() :])
        if len({*left, *right}) == 1:
            raise InputError(
                f"The knowledge says {statement!r}, which links {self.names[left[0]]!r} to itself. Correct one end."
            )
        for a, b in product(left, right):
            if a != b:
                yield (b, a, True) if sign[0] == "<-" else (a, b, sign[0] == "->")

    def _add_tiers(self, tiers: Sequence[Sequence[str]]) -> None:
        tier = np.full(self.unnamed + 1, len(tiers))
        for number, names in enumerate(tiers):
            for place in (place for name in names for place in self._places(name)):
                if tier[place] < number:
                    raise InputError(f"The knowledge puts {self.names[place]!r} in two tiers. Keep one.")
                tier[place] = number
        # A latent comes no later than the columns that it causes, so an unlisted one may cause all but the first tier.
        later = np.greater.outer(tier, tier)
        is_unlisted_latent = (np.arange(len(tier)) >= len(self.columns)) & (tier == len(tiers))
        later[is_unlisted_latent] = tier == 0 if tiers else False
        self.forbidden |= later

    def _add_clusters(self, clusters: dict[str, tuple[str, ...]]) -> None:
        p, members = len(self.columns), np.zeros_like(self.required)
        for latent, (name, patterns) in enumerate(clusters.items(), p):
            columns = sorted({place for pattern in patterns for place in self._places(pattern) if place < p})
            if name in self.columns or len(columns) < 2:
                raise InputError(f"The cluster {name!r} needs a name that no column has, and at least two columns.")
            members[latent, columns] = True
        self.members = members[p : self.unnamed, :p]
        self.required |= members
        # A member measures its own latent only, and causes none, unless the knowledge says otherwise.
        self.forbidden[p:] |= members.any(0) & ~self.required[p:]
        self.forbidden[:, p:] |= (
            np.any(members, axis=0)[:, None] & ~(self.required | self.linked | self.linked.T)[:, p:]
        )

    def _refuse_contradictions(self) -> None:
        impossible = self.required & self.forbidden | self.linked & self.forbidden & self.forbidden.T
        for a, b in np.argwhere(impossible):
            raise InputError(
                f"The knowledge contradicts itself: it asks for an edge from {self.names[a]!r} to {self.names[b]!r}, "
                "and also rules it out (by forbid, tiers or clusters). Take one of the two away."
            )
        either = self.linked | self.linked.T
        for cycle in nx.simple_cycles(nx.DiGraph(self.required | either & self.forbidden.T & ~self.forbidden)):
            raise InputError(
                "The knowledge contradicts itself: it asks for a cycle through "
                f"{listing(self.names[k] for k in cycle)}. Take one of those arrows away."
            )
