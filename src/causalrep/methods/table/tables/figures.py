"""Which figures a graph calls for, and their standard errors."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.special import stdtrit

from causalrep.graph import Edge, Graph
from causalrep.methods.table.tables.solution import Solution


class Estimated(NamedTuple):
    """Figures with their standard errors, which are NaN if unknown."""

    values: np.ndarray
    errors: np.ndarray
    quantile: float  # of a 95% interval: Student's, since the errors come from a limited number of draws

    def interval(self) -> np.ndarray:
        """Return the figures, and their lower and upper limits, along a new last axis."""
        margin = self.quantile * self.errors
        return np.stack([self.values, self.values - margin, self.values + margin], -1)

    def bounded_interval(self) -> np.ndarray:
        """The same for figures within ±1, by Fisher's z."""
        inside = np.clip(self.values, -0.9999, 0.9999)
        return np.tanh(Estimated(np.arctanh(inside), self.errors / (1 - inside**2), self.quantile).interval())


@dataclass(frozen=True, eq=False)
class Figures:
    """The figures of a graph, as functions of a solution."""

    graph: Graph
    solution: Solution
    rotating: Collection[str]  # latents that are one rotation among many, whose figures have no standard error

    @cached_property
    def homes(self) -> dict[str, str]:
        """Each item's own scale, in the order of the scales and of the loadings."""
        crossed = self.graph.cross_loadings()
        return {e.target: e.source for k in self.graph.latents for e in self.graph.indicators(k) if e not in crossed}

    @cached_property
    def items(self) -> list[str]:
        """With those that load on no scale enough to be placed."""
        columns = self.solution.columns
        loaded = (name for name, row in zip(columns, self.solution.loadings(columns)) if row.any())
        linked = {end for edge in self.graph.links() for end in (edge.source, edge.target)}
        return list(dict.fromkeys([*self.homes, *(name for name in loaded if name not in linked)]))

    @cached_property
    def scales(self) -> dict[str, tuple[list[str], np.ndarray]]:
        """The items below each latent that has none of its own, and then those of each scale, with their signs."""
        found = {}
        for latent in sorted(self.graph.latents, key=set(self.homes.values()).__contains__):
            items = self._items_below(latent)
            if len(items) > 1 and latent not in self.rotating:
                homes = [self.homes[item] for item in items]
                loadings = self.solution.weights_of([*map(Edge, homes, items)])
                found[latent] = items, np.where(loadings * self.solution.correlation([latent], homes)[0] < 0, -1, 1)
        return found

    def _items_below(self, latent: str) -> list[str]:
        own = [item for item, home in self.homes.items() if home == latent]
        below = [edge.target for edge in self.graph.facets(latent)] or self.graph.children(latent)
        inherited = (item for child in below if child in self.graph.latents for item in self._items_below(child))
        return own or list(dict.fromkeys(inherited))

    @cached_property
    def given(self) -> dict[Edge, list[str]]:
        """For each link, the variables that cause either end or have an undirected link to it."""
        before: dict[str, set[str]] = {name: set() for name in (*self.graph.columns, *self.graph.latents)}
        for edge in self.graph:
            before[edge.target].add(edge.source)
            before[edge.source].update([edge.target] * (not edge.directed))
        return {e: sorted((before[e.source] | before[e.target]) - {e.source, e.target}) for e in self.graph.links()}

    @cached_property
    def arrows(self) -> list[Edge]:
        """Those that carry an effect from one link to another. An indicator does if it causes something."""
        links = [edge for edge in self.graph.links() if edge.directed]
        causes = {edge.source for edge in links}
        return links + [e for k in self.graph.latents for e in self.graph.indicators(k) if e.target in causes]

    @cached_property
    def effects(self) -> dict[tuple[str, str], bool]:
        """The pairs (cause, effect) that arrows join, and whether directing a link could change their effect."""
        directed = nx.DiGraph((edge.source, edge.target) for edge in self.arrows)
        open_links = nx.Graph((edge.source, edge.target) for edge in self.graph if edge.is_open)
        possible, found = nx.compose(directed, open_links.to_directed()), dict[tuple[str, str], bool]()
        affected = [name for name in directed if any(e.target == name and e.directed for e in self.given)]
        for cause in directed:
            reached, rest = nx.descendants(directed, cause), nx.restricted_view(possible, [cause], [])
            # Past a link that leaves the cause, or that touches a variable on the way, other paths may run.
            starts = {*open_links.adj.get(cause, ()), *(reached & set(open_links))}
            unsure = starts.union(*(nx.descendants(rest, start) for start in starts))
            found |= {(cause, effect): effect in unsure for effect in affected if effect in reached}
        return found

    def of(self, solution: Solution) -> dict[str, np.ndarray]:
        """Return every figure, by kind."""
        latents, pair = self.graph.latents, solution.partial_correlation
        links = [(pair(e.source, e.target, []), pair(e.source, e.target, given)) for e, given in self.given.items()]
        reliability = [solution.reliability(latent, *keyed) for latent, keyed in self.scales.items()]
        return {
            "weights": solution.weights_of(self.graph.edges),
            "links": np.reshape(links, (-1, 2)),
            "loadings": solution.loadings(self.items),
            "communalities": solution.common.diagonal()[solution.places(self.items)],
            "correlations": solution.correlation(latents, latents),
            "reliability": np.reshape(reliability, (-1, 3)),
            "totals": solution.total_effects(self.arrows, list(self.effects)),
            "residuals": np.array([*solution.residuals.values()]),
        }

    def estimated(self, draws: Iterator[Solution]) -> dict[str, Estimated]:
        """Return every figure with its standard deviation over the draws."""
        drawn = [self.of(draw) for draw in draws]
        quantile, found = float(stdtrit(len(drawn) - 1, 0.975)), {}
        for kind, values in self.of(self.solution).items():
            errors = np.std([own[kind] for own in drawn], 0, ddof=1) if len(drawn) > 1 else values * np.nan
            found[kind] = Estimated(values, errors, quantile)
        ends = {
            "weights": [(edge.source, edge.target) for edge in self.graph],
            "links": [(edge.source, edge.target) for edge in self.given],
            "totals": list(self.effects),
        }
        for kind, pairs in ends.items():
            found[kind].errors[[a in self.rotating or b in self.rotating for a, b in pairs]] = np.nan
        rotates = [latent in self.rotating for latent in self.graph.latents]
        found["loadings"].errors[:, rotates] = found["correlations"].errors[:, rotates] = np.nan
        found["correlations"].errors[rotates] = np.nan
        return found

    def annotated(self, found: dict[str, Estimated], keep_errors: bool) -> Graph:
        """Return the graph with the correlations of its links and, unless it keeps its own, these standard errors."""
        links, edges = dict(zip(self.given, found["links"].values.tolist())), []
        for edge, error in zip(self.graph, found["weights"].errors.tolist()):
            correlation, partial = links.get(edge, (None, None))
            is_new = not keep_errors and error > 0 and edge.weight is not None
            standard_error = error if is_new else edge.standard_error
            edges.append(
                replace(edge, standard_error=standard_error, correlation=correlation, partial_correlation=partial)
            )
        return replace(self.graph, edges=tuple(edges))
