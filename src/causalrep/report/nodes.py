"""What the diagram shows of a graph: its nodes, each latent with a stack of its columns or its facets."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import networkx as nx

from causalrep.errors import listing
from causalrep.graph import Edge
from causalrep.report.layout import Box
from causalrep.report.text import shortened, width, wrapped
from causalrep.result import Record, screens, wording

# Past these a drawing cannot be read. The first also bounds the time that the layout takes.
MOST_EDGES, MOST_STACKED = 120, 30
# A column of so many stacks fills a screen. Past it, facets are stacked in place of their columns.
MOST_FACETS = 6
# A screen's graph has room for about so many genes, and for so many names in a box of perturbations.
MOST_GENES, MOST_PERTURBATIONS = 36, 5
FONT, SMALL_FONT, LINE = 12, 10, 14
NAME_ROOM = 210
INDENT, WEIGHT_ROOM = 30, 38  # left and right of a stacked column's name
BOLD = 1.12  # bold letters are this much wider


Role = Literal["own", "cross", "facet"]
Entry = tuple[Edge, str, Role]  # with its label


@dataclass
class Stacked:
    edge: Edge
    role: Role
    lines: list[str]
    top: int
    height: int


@dataclass
class Node:
    name: str
    latent: bool
    lines: list[str]
    tag: str  # the blocks that it belongs to
    stack: list[Stacked]
    more: int  # columns that the stack leaves out
    box: Box
    design: Literal["arm", "cause", "perturbation"] | None = None


def nodes_and_edges(result: Record) -> tuple[list[Node], list[Edge], int]:
    """The nodes, the edges between them, and the number of edges left out."""
    if screens.is_screen(result):
        return _of_screen(result)
    graph, of_arms = result.graph, wording.arrows_of_arms(result)
    stacks = _with_facets_stacked(result, indicators := _indicators(result))
    stacked = {edge.target for stack in (*indicators.values(), *stacks.values()) for edge, _, _ in stack}
    structural = {*graph.structural_edges(), *of_arms}
    free = [edge for edge in (*of_arms, *graph) if edge.target not in stacked]
    edges = sorted(free, key=lambda edge: (edge not in structural, -abs(edge.strength or 0)))[:MOST_EDGES]
    leaving, entering = Counter(edge.source for edge in edges), Counter(edge.target for edge in edges)
    arms = [wording.arm_name(result, arm) for arm in result.targets] if "arm_effects" in result.tables else []
    causes = [edge.source for edge in edges if edge.oriented_by == "declared cause"]
    nodes = [
        _node(name, stacks.get(name), ", ".join(blocks_of(result, name)), max(leaving[name], entering[name]))
        for name in dict.fromkeys([*arms[:MOST_STACKED], *causes, *stacks, *leaving, *entering])
    ]
    for node in nodes:
        node.design = "arm" if node.name in arms else "cause" if node.name in causes else None
    return nodes, edges, len(free) - len(edges)


def _of_screen(result: Record) -> tuple[list[Node], list[Edge], int]:
    """Each programme with its top genes, shared or not, and one box for the perturbations that move it alike."""
    graph, nodes, links = result.graph, [], wording.links(result)
    edges, most = links[:MOST_EDGES], max(MOST_GENES // max(len(graph.latents), 4), screens.NAMING_GENES)
    of_targets = result.stability.get("targets", {})
    for programme, names, shift in screens.hits(result):
        shown = names if len(names) <= MOST_PERTURBATIONS else names[: MOST_PERTURBATIONS - 1]
        lines = [shortened(name, FONT, NAME_ROOM) for name in shown]
        lines += [f"and {len(names) - len(shown):,} more"] * (len(shown) < len(names))
        height = LINE * len(lines) + 10
        box = Box(math.ceil(max(width(line, FONT) for line in lines)) + 20, height, height)
        name = f"{listing(names, 20)} (on {programme})"
        nodes.append(Node(name, False, lines, "", [], 0, box, "perturbation"))
        recurs = [shares[programme] for one in names if programme in (shares := of_targets.get(one, {}))]
        edges.append(Edge(name, programme, weight=shift, stability=max(recurs, default=None)))
    degree = Counter(end for edge in edges for end in (edge.source, edge.target))
    for name in graph.latents:
        stack: list[Entry] = [(edge, edge.target, "own") for edge in screens.genes(graph, name)]
        nodes.append(_node(name, stack, ", ".join(blocks_of(result, name)), degree[name], most))
    # dot stacks separate pathways from the bottom up, so the one with the strongest programme goes last.
    joined = nx.Graph([(edge.source, edge.target) for edge in edges] + [(name, name) for name in graph.latents])
    ranks = {n: k for k, top in [*enumerate(graph.latents)][::-1] for n in nx.node_connected_component(joined, top)}
    return sorted(nodes, key=lambda node: -ranks[node.name]), edges, max(len(links) - MOST_EDGES, 0)


def blocks_of(result: Record, name: str) -> list[str]:
    return [block for block, members in result.blocks.items() if name in members]


def _indicators(result: Record) -> dict[str, list[Entry]]:
    """Each latent's columns that have no other edge but cross-loadings, and then its own cross-loadings on such."""
    graph, crossed = result.graph, wording.cross_loadings(result)
    degree = Counter(name for edge in graph if edge not in crossed for name in (edge.source, edge.target))
    stacks: dict[str, list[Entry]] = {}
    for latent in graph.latents:
        edges = [e for e in graph.indicators(latent) if degree[e.target] == 1 and e.kind == "direct" and not e.lag]
        edges.sort(key=crossed.__contains__)
        stacks[latent] = [(edge, edge.target, "cross" if edge in crossed else "own") for edge in edges]
    return stacks


def _with_facets_stacked(result: Record, stacks: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
    """Of many facets, those with no edge but to their stack become rows under their higher latent."""
    graph, degree = result.graph, Counter(end for edge in result.graph for end in (edge.source, edge.target))
    facets = [e for k in graph.latents for e in graph.facets(k) if degree[e.target] == len(stacks[e.target]) + 1]
    if len(facets) <= MOST_FACETS:
        return stacks
    kept = dict(stacks)
    for edge in facets:
        columns = ", ".join(shortened(text, FONT, NAME_ROOM) for _, text, _ in kept.pop(edge.target)[:2])
        kept[edge.source] = [*kept[edge.source], (edge, f"{edge.target}: {columns}", "facet")]
    return kept


def _node(name: str, indicators: list[Entry] | None, blocks: str, degree: int, most: int = MOST_STACKED) -> Node:
    latent, indicators = indicators is not None, indicators or []
    lines, tag = wrapped(name, FONT * BOLD, NAME_ROOM), shortened(blocks, SMALL_FONT, NAME_ROOM)
    head = max(LINE * (len(lines) + bool(tag)) + (20 if latent else 10), 10 * min(degree, 8) + 4)
    widths = [width(line, FONT * BOLD) + (40 if latent else 16) for line in lines]
    widths += [width(tag, SMALL_FONT) + 36, 96 if latent else 0]
    stack, bottom = [], head + (6 if indicators else 0)
    for edge, text, role in indicators[:most]:
        label = wrapped(text, FONT, NAME_ROOM)
        stack.append(Stacked(edge, role, label, bottom + 2, LINE * len(label) + 4))
        bottom += stack[-1].height + 2
        widths += [INDENT + width(line, FONT) + 8 + WEIGHT_ROOM for line in label]
    more = len(indicators) - len(stack)
    box = Box(math.ceil(max(widths)), bottom + (18 if more else 0), head, min(head // 2, 24) if latent else 0)
    return Node(name, latent, lines, tag, stack, more, box)
