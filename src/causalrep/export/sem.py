"""A graph as a structural equation model: the parameters to free, and those to fix so that no other is added."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations, count, pairwise, product
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import qr

from causalrep.graph import Edge, Graph


class Term(NamedTuple):
    """One parameter: a loading (`=~`), a regression weight (`~`), or a variance or covariance (`~~`)."""

    left: str
    operator: Literal["=~", "~", "~~"]
    right: str
    modifier: str = ""  # a fixed value or a label, with its *
    directed: bool = True


def loadings(graph: Graph, rotating: Iterable[Sequence[str]]) -> list[Term]:
    """What defines each latent and its scale. `rotating` holds the blocks that are free to rotate."""
    block_of = {latent: block for block in rotating for latent in block}
    blocks = dict.fromkeys(tuple(block_of.get(latent, [latent])) for latent in graph.latents)
    return [term for block in blocks for term in _block_loadings(graph, block)]


def _block_loadings(graph: Graph, block: Sequence[str]) -> list[Term]:
    """Latent k leads with marker k and has no earlier marker: the echelon form, which some rotation always reaches.

    The first loading sets the scale by default. It is not written as `1*x`: lavaan 0.7 may move to another marker,
    and then holds both at one.
    """
    edges = [_defining_edges(graph, latent, len(block)) for latent in block]
    markers, terms = _markers(edges), []
    for k, (latent, own) in enumerate(zip(block, edges)):
        children = [markers[k], *(child for child in own if child not in markers[: k + 1])]
        terms += [Term(latent, "=~", child, directed=own[child].directed) for child in children]
    return terms


def _defining_edges(graph: Graph, latent: str, fewest: int) -> dict[str, Edge]:
    """By child: the latent's indicators and facets or, where it has too few, all its children."""
    indicators = [*graph.indicators(latent), *graph.facets(latent)]
    edges = indicators if len(indicators) >= fewest else [edge for edge in graph if edge.source == latent]
    return {edge.target: edge for edge in edges}


def _markers(edges: list[dict[str, Edge]]) -> list[str]:
    """One child for each latent of a block, as strong and as unlike each other as can be."""
    children = list(edges[0])
    weights = np.array([[own[child].weight or 0 for child in children] for own in edges])
    if len(edges) == 1:  # a positive loading keeps the latent's sign
        return [children[np.argmax(weights if weights.max() > 0 else -weights)]]
    return [children[j] for j in qr(weights, mode="r", pivoting=True)[1][: len(edges)]]


def with_pairs_identified(terms: Sequence[Term], graph: Graph, std: Mapping[str, float]) -> list[Term]:
    """A latent with two indicators and no other edge is not identified, so its second loading is fixed as fitted.

    `std` holds the columns' standard deviations, where they are not one.
    """
    markers = {term.left: term.right for term in reversed(terms)}
    weights = {(edge.source, edge.target): edge.weight or 1.0 for edge in graph}

    def effect(latent: str, child: str) -> float:
        return weights[latent, child] * (effect(child, markers[child]) if child in markers else std.get(child, 1.0))

    return [
        term._replace(modifier=f"{effect(term.left, term.right) / effect(term.left, markers[term.left]):.3g}*")
        if term.right != markers[term.left] and len(graph.neighbours(term.left)) == 2
        else term
        for term in terms
    ]


def with_wording(
    graph: Graph, worded: Sequence[Sequence[str]], pairs: Sequence[Sequence[str]]
) -> tuple[Graph, list[Term]]:
    """Return the graph with a latent for each set of reversed items, and the correlated residuals.

    Where too few items would identify that latent, their residuals all correlate instead.
    """
    present = set(graph.columns)
    residuals = {frozenset(pair): pair for pair in pairs if present >= set(pair)}
    for items in ([item for item in own if item in present] for own in worded):
        if len(items) - sum(pair <= set(items) for pair in residuals) < 3:
            residuals |= {frozenset(pair): pair for pair in combinations(items, 2)}
        else:
            name = next(name for k in count(1) if (name := f"Wording{k}") not in {*graph.latents, *present})
            graph = Graph((*graph.latents, name), graph.columns, (*graph, *(Edge(name, item) for item in items)))
    return graph, [Term(a, "~~", b) for a, b in residuals.values()]


def regressions(graph: Graph, rotating: Iterable[Sequence[str]]) -> list[Term]:
    """The edges that define no latent."""
    sizes = {latent: len(block) for block in rotating for latent in block}
    defining = {edge for name in graph.latents for edge in _defining_edges(graph, name, sizes.get(name, 1)).values()}
    return [Term(edge.target, "~", edge.source, directed=edge.directed) for edge in graph if edge not in defining]


def unconnected(graph: Graph) -> list[Term]:
    """Columns without edges count in the fit. semopy sees only those on a path, so zero weights chain them up."""
    linked = {node for edge in graph for node in (edge.source, edge.target)}
    chain = [*(edge.source for edge in graph.edges[:1]), *(name for name in graph.columns if name not in linked)]
    return [Term(column, "~", before, "0*") for before, column in pairwise(chain)]


def against_defaults(graph: Graph, paths: Sequence[Term], ordinal: Collection[str]) -> list[Term]:
    """lavaan and semopy let all exogenous variables covary, and all outcomes; the graph does not."""
    indicators = {term.right for term in paths if term.operator == "=~"}
    regressed = {term.left for term in paths if term.operator == "~"}
    predictors = {term.right for term in paths if term.operator == "~"}

    def split(chosen: set[str]) -> tuple[list[str], list[str]]:
        return [name for name in graph.latents if name in chosen], [name for name in graph.columns if name in chosen]

    latent_roots, measured_roots = split({*graph.latents, *graph.columns} - indicators - regressed)
    latent_outcomes, measured_outcomes = split(regressed - indicators - predictors)
    groups = [latent_roots + measured_roots, latent_outcomes, measured_outcomes]
    is_alone = len(groups[0]) == 1 and len(graph.columns) > 1
    return [
        # Left alone, a measured cause's variance is held at the sample's, and semopy miscounts the degrees of freedom.
        # An ordinal one has no variance to estimate, and lavaan cannot identify it.
        *(Term(column, "~~", column) for column in measured_roots if column not in ordinal),
        # Unless it has some covariance, lavaan takes an ordinal cause's codes as amounts.
        *(Term(column, "~~", _other(graph, column), "0*") for column in groups[0] if is_alone and column in ordinal),
        *(Term(a, "~~", b, "0*") for group in groups for a, b in combinations(group, 2)),
        # semopy refuses `~~` between a latent and a measured outcome. With a zero path the latent is no outcome.
        *(Term(column, "~", latent, "0*") for column, latent in product(measured_outcomes[:1], latent_outcomes)),
    ]


def _other(graph: Graph, column: str) -> str:
    return next(name for name in graph.columns if name != column)
