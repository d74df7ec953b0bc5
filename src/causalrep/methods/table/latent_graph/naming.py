"""From a fitted structure to a named graph: the equivalence class, with latents ordered, signed and standardised."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from causalrep.graph import Edge, Graph, latent_names
from causalrep.graph.equivalence import Pattern
from causalrep.methods.table.latent_graph.structure import Arrow, Structure
from causalrep.stats.path_model import PathFit


class Named(NamedTuple):
    graph: Graph
    joint: np.ndarray  # the fitted correlations of the graph's columns, then its latents
    names: dict[int, list[str]]  # by node of the structure


def equivalence_class(structure: Structure, known: Iterable[Arrow] = ()) -> Pattern[int]:
    """The arrows that the data compel, those `known`, those from latents to their indicators, and all that follows."""
    covers = {latent: structure.partners(latent) for latent in structure.sizes}
    shielded = [(a, b) for latent, partners in covers.items() for a in (latent, *partners) for b in partners if a != b]
    pattern = Pattern.of_dag(structure.arrows, shielded)
    for arrow in known:
        pattern.orient(*arrow)
    # Columns that lie between two covers are mediators: pointing at them from both sides would make a collider.
    open_links = nx.Graph(link for link in structure.arrows if pattern.is_open(*link))
    for group in nx.connected_components(open_links.subgraph(range(structure.columns))):
        latents = {node for column in group for node in open_links[column] if node in covers}
        if latents and latents <= covers[min(latents)] | {min(latents)}:
            for latent in latents:
                for column in sorted(group & structure.children[latent]):
                    pattern.orient(latent, column)
    for latent, partners in covers.items():
        for child in structure.children[latent] if partners else ():
            if (latent, child) in pattern.arrows:
                for partner in partners:
                    pattern.orient(partner, child)
    return pattern


def name_graph(
    structure: Structure,
    fit: PathFit,
    pattern: Pattern[int],
    columns: Sequence[str],
    taken: Sequence[str],
    given: Mapping[int, str],
) -> Named:
    """Latents are numbered by how much of the columns they account for, and point the way most of their columns do."""
    p, spread = structure.columns, np.sqrt(fit.joint.diagonal())
    joint = fit.joint / np.outer(spread, spread)
    sign, reach = np.ones(len(joint)), {}
    for latent in structure.sizes:
        below = [child for child in structure.children[latent] if child < p] or list(range(p))
        loadings = joint[np.ix_(below, structure.slots[latent])]
        sign[structure.slots[latent]] = np.where(loadings.sum(0) + 1e-9 * (loadings**3).sum(0) < 0, -1, 1)
        reach[latent] = (
            len(below) < p or structure.children[latent] >= set(below),
            round(float((loadings**2).sum()), 6),
        )
    hidden = structure.slots_of(sorted(reach, key=reach.__getitem__, reverse=True))
    labels = dict(enumerate(fit.data.names)) | {structure.slots[node][0]: name for node, name in given.items()}
    unnamed = [slot for slot in hidden if slot not in labels]
    labels |= zip(unnamed, latent_names(len(unnamed), [*taken, *given.values()]))
    edges = []
    for source, target, weight, error in zip(fit.model.sources, fit.model.targets, *fit.standardised()):
        a, b = structure.owners[source], structure.owners[target]
        # Within a block the weights belong to one rotation among many, and have no standard error.
        standard_error = float(error) if structure.size(a, b) == 2 and error < 1 else None
        signed = float(weight * sign[source] * sign[target])
        edges.append(
            Edge(labels[source], labels[target], (a, b) in pattern.arrows, weight=signed, standard_error=standard_error)
        )
    latents = tuple(labels[slot] for slot in hidden)
    rank = {name: k for k, name in enumerate(latents)}
    edges.sort(key=lambda e: (e.target not in rank, rank.get(e.source, len(rank)), -round(abs(e.weight or 0), 6)))
    order = [*(fit.data.names.index(name) for name in columns), *hidden]
    return Named(
        Graph(latents, tuple(columns), tuple(edges)),
        (joint * np.outer(sign, sign))[np.ix_(order, order)],
        {node: [labels[slot] for slot in slots] for node, slots in structure.slots.items()},
    )
