"""The effects of setting variables in a linear graph, over its class (IDA; Maathuis et al. 2009) and over time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, product

import networkx as nx
import numpy as np
import pandas as pd

from causalrep.errors import InputError, listing
from causalrep.graph import Edge, Graph

# The ends of a 95% interval from so many draws are good to 4% of its half-width.
DRAWS = 1000
MOST_ORIENTATIONS = 512
# Steps are listed until every effect rounds to zero at two decimals, or up to this many.
MOST_STEPS, FADED = 30, 0.005

Parents = tuple[frozenset[str], ...]  # for each variable that is set


def total_effects(graph: Graph, causes: Sequence[str]) -> pd.DataFrame:
    """Return the standardised effect of each cause on every other node, with the other causes held fixed.

    The columns are `cause`, `outcome`, `step` (occasions later; the causes are set once), `effect` (NaN if undirected
    links leave it open), the `smallest` and `largest` effect that their directions allow, and `low` and `high`, which
    enclose the 95% intervals of all those effects. The intervals come from normal draws of the edges' weights.

    >>> edges = Edge("a", "b", directed=False, weight=0.5), Edge("b", "c", weight=0.4)
    >>> total_effects(Graph(("a", "b", "c"), (), edges), ["a"])[["outcome", "smallest", "largest"]].round(2)
      outcome  smallest  largest
    0       b       0.0      0.5
    1       c       0.0      0.2
    """
    edges = [edge for edge in graph if edge.kind == "direct" and edge.weight is not None]
    paths = _Paths(edges, causes, graph)
    orientations = list(islice(possible_parents(edges, causes), MOST_ORIENTATIONS + 1))
    if len(orientations) > MOST_ORIENTATIONS:
        raise InputError(
            f"The links of {listing(causes)} can be directed in more than {MOST_ORIENTATIONS} ways. Set fewer "
            "variables, or run discover with --knowledge."
        )
    figures = np.array([[_summary(step) for step in paths.effects(parents)] for parents in orientations])
    smallest, low = figures[:, :, :2].min(0).swapaxes(0, 1)
    largest, high = figures[:, :, ::2].max(0).swapaxes(0, 1)
    effect = np.where(largest - smallest < 1e-9, smallest, np.nan)
    unsure = np.isin(paths.nodes, _without_errors(edges, causes))
    low[..., unsure] = high[..., unsure] = np.nan
    index = pd.MultiIndex.from_product([range(len(effect)), causes, paths.nodes], names=["step", "cause", "outcome"])
    columns = {"effect": effect, "smallest": smallest, "largest": largest, "low": low, "high": high}
    table = pd.DataFrame({name: values.ravel() + 0.0 for name, values in columns.items()}, index).reset_index()
    table = table[(table["step"] > 0) | ~table["outcome"].isin(causes)]
    return table[["cause", "outcome", "step", *columns]].reset_index(drop=True)


def possible_parents(edges: Sequence[Edge], causes: Sequence[str]) -> Iterator[Parents]:
    """Return the causes' parents within an occasion, for each way to direct their links.

    A link may take either direction that makes no cycle. Two may meet head to head only if their other ends are
    adjacent, or if they do so in the fitted graph, whose collider was too weak to be drawn.
    """
    now = [edge for edge in edges if not edge.lag]
    arrows = [(edge.source, edge.target) for edge in now if edge.directed]
    fitted = nx.DiGraph((edge.source, edge.target) for edge in now)
    links = nx.Graph((edge.source, edge.target) for edge in now if not edge.directed)

    def choices(cause: str) -> Iterator[frozenset[str]]:
        together = nx.empty_graph(links.adj.get(cause, ()))
        together.add_edges_from(
            (a, b)
            for a, b in combinations(together, 2)
            if fitted.has_edge(a, b)
            or fitted.has_edge(b, a)
            or (fitted.has_edge(a, cause) and fitted.has_edge(b, cause))
        )
        yield frozenset()
        yield from map(frozenset, islice(nx.enumerate_all_cliques(together), MOST_ORIENTATIONS))

    for chosen in product(*map(choices, causes)):
        directed = nx.DiGraph(arrows)
        directed.add_nodes_from(causes)
        for cause, own in zip(causes, chosen):
            directed.add_edges_from((end, cause) if end in own else (cause, end) for end in links.adj.get(cause, ()))
        if nx.is_directed_acyclic_graph(directed):
            yield tuple(frozenset(directed.predecessors(cause)) for cause in causes)


class _Paths:
    """The fitted weights, and then draws of them. Matrices hold only the inner nodes, which may cause something."""

    def __init__(self, edges: list[Edge], causes: Sequence[str], graph: Graph) -> None:
        self.edges, self.causes = edges, causes
        ends = [*causes, *(edge.source for edge in edges), *(edge.target for edge in edges if not edge.directed)]
        self.inner = {name: k for k, name in enumerate(dict.fromkeys(ends))}
        self.nodes = [*graph.latents, *graph.columns]
        self.lags = max((edge.lag for edge in edges), default=0)
        fitted = np.array([[edge.weight for edge in edges]], float)
        self._use(fitted)
        responses = np.concatenate(list(self._responses(self.totals, MOST_STEPS * bool(self.lags))))
        is_felt = np.abs(responses[:, [self.inner[cause] for cause in causes]]).max((1, 2)) >= FADED
        self.steps = int(np.flatnonzero(is_felt).max())
        self._use(np.vstack([fitted, fitted + self._errors(responses)]))

    def effects(self, parents: Parents) -> Iterator[np.ndarray]:
        """Return the effects (1 + draws, causes, nodes) at each step, if the causes have these parents."""
        single = np.stack([self._adjusted(cause, own) for cause, own in zip(self.causes, parents)], 1)
        joint = np.linalg.solve(single[:, :, [self.inner[cause] for cause in self.causes]], single)
        place, history = {name: k for k, name in enumerate(self.nodes)}, list[np.ndarray]()
        for inner in self._responses(joint, self.steps):
            history.insert(0, inner)
            values = np.zeros((*inner.shape[:2], len(self.nodes)))
            values[..., [place[name] for name in self.inner]] = inner
            for edge, weights in zip(self.edges, self.weights.T):
                if edge.target not in self.inner and edge.lag < len(history):
                    values[..., place[edge.target]] += (
                        weights[:, None] * history[edge.lag][..., self.inner[edge.source]]
                    )
            yield values

    def _use(self, weights: np.ndarray) -> None:
        """Take these weights (draws, edges), with the noise that gives every variable a variance of one."""
        size = len(self.inner)
        self.weights, self.direct = weights, np.zeros((self.lags + 1, len(weights), size, size))
        for edge, own in zip(self.edges, weights.T):
            if edge.target in self.inner:
                self.direct[edge.lag, :, self.inner[edge.source], self.inner[edge.target]] = own
        self.totals = np.linalg.inv(np.eye(size) - self.direct[0])
        squares = sum(response**2 for response in self._responses(self.totals, MOST_STEPS * bool(self.lags)))
        self.noise = np.maximum((np.ones(size) @ np.linalg.pinv(squares)), 1e-3)
        self.covariance = self.totals.swapaxes(1, 2) @ (self.noise[..., None] * self.totals)  # given the past

    def _responses(self, first: np.ndarray, steps: int) -> Iterator[np.ndarray]:
        history = [first]
        yield first
        for _ in range(steps):
            pushed = sum(earlier @ direct for earlier, direct in zip(history, self.direct[1:]))
            history = [pushed @ self.totals, *history[: self.lags]]
            yield history[0]

    def _errors(self, responses: np.ndarray) -> np.ndarray:
        """Draws (DRAWS, edges). The weights into one node err together, as those of correlated regressors do."""
        draws = np.random.default_rng(0).standard_normal((DRAWS, len(self.edges)))
        overall = np.einsum("tki,k,tkj->ij", responses, self.noise[0], responses)
        families: dict[tuple[str, int], list[int]] = {}
        for k, edge in enumerate(self.edges):
            families.setdefault((edge.target, edge.lag), []).append(k)
        for family in families.values():
            sources = [self.inner[self.edges[k].source] for k in family]
            factor = np.linalg.cholesky(np.linalg.inv(overall[np.ix_(sources, sources)]))
            draws[:, family] = draws[:, family] @ factor.T / np.linalg.norm(factor, axis=1)
        return draws * np.nan_to_num([edge.standard_error or 0.0 for edge in self.edges])

    def _adjusted(self, cause: str, parents: frozenset[str]) -> np.ndarray:
        """Each inner node's slope (1 + draws, inner) on the cause, given its parents. Zero where no path can lead."""
        given = [self.inner[name] for name in (cause, *sorted(parents))]
        slopes = np.linalg.solve(self.covariance[:, given][:, :, given], self.covariance[:, given])[:, 0]
        reached = _reached([e for e in self.edges if not e.lag and not {e.source, e.target} & parents], [cause])
        return slopes * np.array([name in reached for name in self.inner])


def _summary(values: np.ndarray) -> np.ndarray:
    """The estimate, and the ends of its interval."""
    return np.array([values[0], *np.quantile(values[1:], [0.025, 0.975], axis=0)]).round(12)


def _reached(edges: Sequence[Edge], starts: Sequence[str]) -> set[str]:
    ways = nx.DiGraph((edge.source, edge.target) for edge in edges)
    ways.add_edges_from((edge.target, edge.source) for edge in edges if not edge.directed)
    ways.add_nodes_from(starts)
    return set(starts).union(*(nx.descendants(ways, start) for start in starts))


def _without_errors(edges: Sequence[Edge], causes: Sequence[str]) -> list[str]:
    """The nodes that a cause may reach through an edge that has no standard error."""
    reached = _reached(edges, causes)
    lacking = [e for e in edges if e.source in reached and (e.standard_error is None or np.isnan(e.standard_error))]
    return sorted(_reached(edges, [edge.target for edge in lacking]))
