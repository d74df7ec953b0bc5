"""A graph as a structural equation model: the parameters to free, and those to fix so that no other is added."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations, pairwise, product
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import qr

from causalrep.graph import Edge, Graph


class Term(NamedTuple):
    """One parameter: a loading (`=~`), a regression weight (`~`), or a variance or covariance (`~~`)."""

    left: str
    operator: Literal["=~", "~", "~~"]
    right: str
    zero: bool = False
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
    """By child: the latent's indicators or, where it has too few, all its children."""
    indicators = graph.indicators(latent)
    edges = indicators if len(indicators) >= fewest else [edge for edge in graph if edge.source == latent]
    return {edge.target: edge for edge in edges}


def _markers(edges: list[dict[str, Edge]]) -> list[str]:
    """One child for each latent of a block, as strong and as unlike each other as can be."""
    children = list(edges[0])
    weights = np.array([[own[child].weight or 0 for child in children] for own in edges])
    if len(edges) == 1:  # a positive loading keeps the latent's sign
        return [children[np.argmax(weights if weights.max() > 0 else -weights)]]
    return [children[j] for j in qr(weights, mode="r", pivoting=True)[1][: len(edges)]]


def regressions(graph: Graph, rotating: Iterable[Sequence[str]]) -> list[Term]:
    """The edges that define no latent."""
    sizes = {latent: len(block) for block in rotating for latent in block}
    defining = {edge for name in graph.latents for edge in _defining_edges(graph, name, sizes.get(name, 1)).values()}
    return [Term(edge.target, "~", edge.source, directed=edge.directed) for edge in graph if edge not in defining]


def unconnected(graph: Graph) -> list[Term]:
    """Columns without edges count in the fit. semopy sees only those on a path, so zero weights chain them up."""
    linked = {node for edge in graph for node in (edge.source, edge.target)}
    chain = [*(edge.source for edge in graph.edges[:1]), *(name for name in graph.columns if name not in linked)]
    return [Term(column, "~", before, zero=True) for before, column in pairwise(chain)]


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
        *(
            Term(column, "~~", _other(graph, column), zero=True)
            for column in groups[0]
            if is_alone and column in ordinal
        ),
        *(Term(a, "~~", b, zero=True) for group in groups for a, b in combinations(group, 2)),
        # semopy refuses `~~` between a latent and a measured outcome. With a zero path the latent is no outcome.
        *(Term(column, "~", latent, zero=True) for column, latent in product(measured_outcomes[:1], latent_outcomes)),
    ]


def _other(graph: Graph, column: str) -> str:
    return next(name for name in graph.columns if name != column)
