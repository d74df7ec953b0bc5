"""The last word on which links and arrows a result shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from causalrep.errors import listing
from causalrep.graph import Edge, Graph
from causalrep.result import Check

# A link that half of all samples would show is absent from this many refits once in a thousand times.
FEWEST_REFITS = 10


class Recurrence(NamedTuple):
    """In how many refits an edge's ends were adjacent, and joined by its own arrow or by the reverse."""

    refits: int
    adjacent: int
    same: int
    reversed: int


def confirmed_edges(
    graph: Graph, checks: Sequence[Check], recurrence: dict[Edge, Recurrence]
) -> tuple[Graph, list[Check]]:
    """Return the graph that stands, and the check `replication` if anything was taken from it.

    A link that no refit finds is left out. An arrow loses its head if refits reverse it as often as they repeat it, or
    if a check that warns or fails names it. Arrows from latents to columns are the measurement model, and stay.
    """
    doubted = {arrow for check in checks if check.status in ("warn", "fail") for arrow in check.arrows}
    structural, kept = set(graph.structural_edges()), []
    dropped, reversed_ = list[Edge](), list[Edge]()
    for edge in graph:
        seen = recurrence.get(edge) if edge in structural else None
        if seen and seen.refits >= FEWEST_REFITS and not seen.adjacent:
            dropped.append(edge)
        elif seen and seen.refits >= FEWEST_REFITS and edge.directed and seen.reversed >= max(seen.same, 1):
            reversed_.append(edge)
            kept.append(_undirected(edge))
        else:
            kept.append(_undirected(edge) if (edge.source, edge.target) in doubted else edge)
    findings = [f"Left out, since no half of the data shows them: {listing(dropped)}."] * bool(dropped)
    findings += [f"Left undirected, since halves of the data reverse them: {listing(reversed_)}."] * bool(reversed_)
    ends = {end for edge in (*dropped, *reversed_) for end in (edge.source, edge.target)}
    check = Check(
        "replication",
        "warn",
        float(len(dropped) + len(reversed_)),
        " ".join(findings),
        latents=tuple(latent for latent in graph.latents if latent in ends),
    )
    return replace(graph, edges=tuple(kept)), [check] * bool(findings)


def _undirected(edge: Edge) -> Edge:
    """Time directs an edge with a lag, whatever else is in doubt."""
    return edge if edge.lag else replace(edge, directed=False, direction_stability=None, oriented_by=None)
