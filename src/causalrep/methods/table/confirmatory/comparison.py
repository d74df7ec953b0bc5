"""A stated model beside the one that a search finds in the same columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from causalrep.errors import listing
from causalrep.graph import Graph
from causalrep.methods.table.panels import INDEX_NAMES
from causalrep.result import Findings
from causalrep.result.panels import Listing
from causalrep.result.wording import counted

NOWHERE = "none"


def compare(stated: Graph, indices: dict[str, Any], found: Findings) -> tuple[list[Listing], str]:
    """Return the tables, and a sentence that sums them up."""
    names = _counterparts(found.graph, stated)
    graph = found.graph.renamed(names)
    items: list[list[str | float | None]] = []
    for column in stated.columns:
        mine, theirs = _measured(stated, column), _measured(graph, column)
        home = max(theirs, key=lambda latent: abs(theirs[latent]), default=NOWHERE)
        if home not in (mine or [NOWHERE]):
            own = max(mine, key=lambda latent: abs(mine[latent]), default=NOWHERE)
            items.append([column, own, mine.get(own), home, theirs.get(home)])
    links = list(_links(stated, graph))
    tables = [
        Listing(
            title="Your model beside the one discovered",
            name="comparison",
            caption="The search saw these rows, which flatters its model. Among scales it fits all cross-loadings.",
            header=["model", "latents", *INDEX_NAMES.values()],
            rows=[
                [name, len(own.latents), *(fit[index] for index in INDEX_NAMES)]
                for name, own, fit in (("yours", stated, indices), ("discovered", graph, found.details["fit"]))
            ],
        ),
        Listing(
            title="Items that the search puts elsewhere",
            name="items_elsewhere",
            caption="A discovered latent has the name of yours that shares most of its items.",
            header=["item", "in your model", "loading", "discovered", "loading there"],
            rows=items,
            decimals=2,
        ),
        Listing(
            title="Links that the search draws otherwise",
            name="links_compared",
            caption="Among the variables that both have. Its arrows were not put to the test of resampling.",
            header=["variable", "and", "in your model", "discovered"],
            rows=links,
        ),
    ]
    placed = f"places {listing(row[0] for row in items)} otherwise" if items else "places every column as you do"
    sentence = (
        f"A search in the same columns finds {counted(len(graph.latents), 'latent')} (you have "
        f"{len(stated.latents)}) and {placed}. Its RMSEA is {found.details['fit']['rmsea']:.3f}, and yours "
        f"{indices['rmsea']:.3f}."
    )
    return tables, sentence


def _measured(graph: Graph, column: str) -> dict[str, float]:
    """The latents that a column measures, with its loadings."""
    return {
        edge.source: edge.weight or 0.0
        for edge in graph
        if edge.target == column and edge.source in graph.latents and edge.directed and not edge.oriented_by
    }


def _below(graph: Graph, latent: str) -> set[str]:
    """A latent's indicators or, for a higher one, those of the latents under it."""
    if own := graph.indicators(latent):
        return {edge.target for edge in own}
    under = [edge.target for edge in graph if edge.source == latent and edge.target in graph.latents]
    return {column for child in under for column in _below(graph, child)}


def _counterparts(found: Graph, stated: Graph) -> dict[str, str]:
    """Each found latent under the name of the stated one with most columns in common, or as "new 1", "new 2", ..."""
    theirs, mine = ([_below(graph, latent) for latent in graph.latents] for graph in (found, stated))
    overlap = np.reshape([len(a & b) / max(len(a | b), 1) for a in theirs for b in mine], (len(theirs), len(mine)))
    pairs = zip(*linear_sum_assignment(overlap, maximize=True))
    names = {found.latents[i]: stated.latents[j] for i, j in pairs if overlap[i, j]}
    return names | {name: f"new {k}" for k, name in enumerate((n for n in found.latents if n not in names), 1)}


def _links(stated: Graph, found: Graph) -> Iterator[list[str | float | None]]:
    edges = [{frozenset((e.source, e.target)): e for e in graph.structural_edges()} for graph in (stated, found)]
    ends = dict.fromkeys(end for own in edges for edge in own.values() for end in (edge.source, edge.target))
    shared = Counter(name for graph in (stated, found) for name in (*graph.latents, *graph.columns))
    for a, b in combinations((name for name in ends if shared[name] == 2), 2):
        mine, theirs = (own.get(frozenset((a, b))) for own in edges)
        is_reversed = mine and theirs and mine.directed and theirs.directed and mine.source != theirs.source
        if is_reversed or (mine is None) != (theirs is None):
            yield [a, b, *(str(edge or "no link") for edge in (mine, theirs))]
