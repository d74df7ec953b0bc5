"""What the diagram shows of a graph: its nodes, each latent with a stack of the columns that only it touches."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass

from causalrep.graph import Edge, Graph
from causalrep.report.layout import Box
from causalrep.report.text import shortened, width, wrapped
from causalrep.result import Record

# Past these a drawing cannot be read. The first also bounds the time that the layout takes.
MOST_EDGES, MOST_STACKED = 120, 30
FONT, SMALL_FONT, LINE = 12, 10, 14
NAME_ROOM = 210
INDENT, WEIGHT_ROOM = 30, 38  # left and right of a stacked column's name
BOLD = 1.12  # bold letters are this much wider


@dataclass
class Stacked:
    edge: Edge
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


def nodes_and_edges(result: Record) -> tuple[list[Node], list[Edge], int]:
    """The nodes, the edges between them, and the number of edges left out."""
    graph = result.graph
    stacks = _pure_indicators(graph)
    stacked = {edge.target for stack in stacks.values() for edge in stack}
    structural = set(graph.structural_edges())
    free = [edge for edge in graph if edge.target not in stacked]
    edges = sorted(free, key=lambda edge: (edge not in structural, -abs(edge.weight or 0)))[:MOST_EDGES]
    leaving, entering = Counter(edge.source for edge in edges), Counter(edge.target for edge in edges)
    nodes = [
        _node(name, stacks.get(name), ", ".join(blocks_of(result, name)), max(leaving[name], entering[name]))
        for name in dict.fromkeys([*graph.latents, *leaving, *entering])
    ]
    return nodes, edges, len(free) - len(edges)


def blocks_of(result: Record, name: str) -> list[str]:
    return [block for block, members in result.blocks.items() if name in members]


def _pure_indicators(graph: Graph) -> dict[str, list[Edge]]:
    degree = Counter(name for edge in graph for name in (edge.source, edge.target))
    return {
        latent: [e for e in graph.indicators(latent) if degree[e.target] == 1 and e.kind == "direct" and not e.lag]
        for latent in graph.latents
    }


def _node(name: str, indicators: list[Edge] | None, blocks: str, degree: int) -> Node:
    latent, indicators = indicators is not None, indicators or []
    lines, tag = wrapped(name, FONT * BOLD, NAME_ROOM), shortened(blocks, SMALL_FONT, NAME_ROOM)
    head = max(LINE * (len(lines) + bool(tag)) + (20 if latent else 10), 10 * min(degree, 8) + 4)
    widths = [width(line, FONT * BOLD) + (40 if latent else 16) for line in lines]
    widths += [width(tag, SMALL_FONT) + 36, 96 if latent else 0]
    stack, bottom = [], head + (6 if indicators else 0)
    for edge in indicators[:MOST_STACKED]:
        label = wrapped(edge.target, FONT, NAME_ROOM)
        stack.append(Stacked(edge, label, bottom + 2, LINE * len(label) + 4))
        bottom += stack[-1].height + 2
        widths += [INDENT + width(line, FONT) + 8 + WEIGHT_ROOM for line in label]
    more = len(indicators) - len(stack)
    box = Box(math.ceil(max(widths)), bottom + (18 if more else 0), head, min(head // 2, 24) if latent else 0)
    return Node(name, latent, lines, tag, stack, more, box)
