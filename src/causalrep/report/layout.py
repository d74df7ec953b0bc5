"""Where nodes and edges go. Graphviz sees only numbers and sizes, never a name. Points are complex: x + iy, y down."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain

import pygraphviz

GAP, LOOP_ROOM = 28, 24
SHELF_WIDTH = 1000
# The most that still reads well as one row under arches.
ROW_WIDTH, ROW_EDGES = 1600, 15
# These bound the iterations of dot's slow phases.
EFFORT = {"nslimit": 4, "nslimit1": 4, "mclimit": 0.5}


@dataclass
class Box:
    """Edges meet the sides of the head, which is the top of the box."""

    width: int
    height: int
    head: int
    radius: int = 0  # of the head's corners
    corner: complex = 0j


def arrange(boxes: list[Box], pairs: list[tuple[int, int]]) -> list[list[complex]]:
    """Move the boxes into place, and return the cubic Bézier points of each pair's edge."""
    loops = max((pairs.count(pair) for pair in pairs if pair[0] == pair[1]), default=0)
    between = iter(_arrange_between(boxes, [pair for pair in pairs if pair[0] != pair[1]], LOOP_ROOM * loops))
    return [
        _loop(boxes[source], pairs[:key].count((source, source))) if source == target else next(between)
        for key, (source, target) in enumerate(pairs)
    ]


def _loop(box: Box, inner: int) -> list[complex]:
    """An edge from a box to itself, as an arch on its top around the `inner` ones."""
    middle, half, rise = box.corner + box.width / 2, 11 + 9 * inner, -1j * (30 + 19 * inner)
    return [middle - half, middle - 2 * half + rise, middle + 2 * half + rise, middle + half]


def _arrange_between(boxes: list[Box], pairs: list[tuple[int, int]], room: int) -> list[list[complex]]:
    """`room` is kept free above each box."""
    stacks = sum(box.height > box.head for box in boxes)
    if 2 * stacks > len(boxes) and len(pairs) <= ROW_EDGES and sum(box.width + GAP for box in boxes) <= ROW_WIDTH:
        return _in_one_row(boxes, pairs)
    joined = {number for pair in pairs for number in pair}
    curves = _layered(boxes, pairs, sorted(joined), room) if pairs else []
    _fan_out(boxes, pairs, curves)
    points = [*(boxes[k].corner + complex(boxes[k].width, boxes[k].height) for k in joined), *chain(*curves)]
    right, bottom = max((p.real for p in points), default=0), max((p.imag for p in points), default=-GAP)
    _shelve([box for k, box in enumerate(boxes) if k not in joined], bottom + GAP + room, max(right, SHELF_WIDTH), room)
    return curves


def _in_one_row(boxes: list[Box], pairs: list[tuple[int, int]]) -> list[list[complex]]:
    """A few tall stacks side by side, with the edges as arches above them."""
    pitch = max(GAP, min(90, (SHELF_WIDTH - sum(box.width for box in boxes)) // len(boxes)))
    left = 0
    for box in boxes:
        box.corner, left = complex(left, 0), left + box.width + pitch
    feet = {}
    for number, box in enumerate(boxes):
        # Longer arches stand nearer the middle, so that those of one box nest.
        ends = [
            (pair[1 - end] - number, key, end)
            for key, pair in enumerate(pairs)
            for end in (0, 1)
            if pair[end] == number
        ]
        ends.sort(key=lambda end: (end[0] > 0, -end[0]))
        step = min(22, (box.width - box.radius) / max(len(ends), 1))
        for place, (_, key, end) in enumerate(ends):
            feet[key, end] = box.corner + box.width / 2 + step * (place - (len(ends) - 1) / 2)
    curves = []
    for key in range(len(pairs)):
        start, stop = feet[key, 0], feet[key, 1]
        rise = -1j * (36 + 0.2 * abs(stop - start))
        curves.append([start, start + rise, stop + rise, stop])
    return curves


def _layered(boxes: list[Box], pairs: list[tuple[int, int]], joined: list[int], room: int) -> list[list[complex]]:
    graph = pygraphviz.AGraph(directed=True, strict=False, rankdir="LR", ranksep=1.3, nodesep=0.3 + room / 72, **EFFORT)
    graph.node_attr["shape"] = "plain"
    graph.edge_attr.update(dir="none", tailport="head:e", headport="head:w")
    for number in joined:
        graph.add_node(number, label=_blank_table(boxes[number]))
    for key, (source, target) in enumerate(pairs):
        graph.add_edge(source, target, key=str(key))
    graph.layout("dot")
    for number in joined:
        box = boxes[number]
        box.corner = _point(graph.get_node(number).attr["pos"]) - complex(box.width, box.height) / 2
    curves = []
    for key, (source, target) in enumerate(pairs):
        # dot may give up on a route, and then the edge runs straight.
        route = graph.get_edge(source, target, key=str(key)).attr["pos"] or ""
        start, end = _side(boxes[source], 1), _side(boxes[target], -1)
        curves.append([_point(text) for text in route.split()] or [start, start + GAP, end - GAP, end])
    return curves


def _blank_table(box: Box) -> str:
    parts = {'port="head"': box.head, "": box.height - box.head}
    rows = "".join(f'<tr><td {port} width="{box.width}" height="{h}"></td></tr>' for port, h in parts.items() if h)
    return f'<<table border="0" cellspacing="0" cellpadding="0">{rows}</table>>'


def _point(text: str) -> complex:
    x, y = text.split(",")
    return complex(float(x), -float(y))


def _side(box: Box, side: int, drop: float = 0) -> complex:
    """The point of the head's right (1) or left (-1) outline that lies `drop` below its middle."""
    rounded = max(abs(drop) - (box.head / 2 - box.radius), 0)
    inset = box.radius - math.sqrt(box.radius**2 - rounded**2)
    return box.corner + complex(box.width / 2 + side * (box.width / 2 - inset), box.head / 2 + drop)


def _fan_out(boxes: list[Box], pairs: list[tuple[int, int]], curves: list[list[complex]]) -> None:
    """Give each edge its own end point, or an undirected edge would seem to share its neighbour's arrowhead."""
    meeting = defaultdict(list)
    for (source, target), curve in zip(pairs, curves):
        meeting[source, 1].append(curve)
        meeting[target, -1].append(curve)
    for (number, side), bundle in meeting.items():
        box = boxes[number]
        end, control, knot = (0, 1, 3) if side == 1 else (-1, -2, -4)
        bundle.sort(key=lambda curve: (away := curve[knot] - curve[end]).imag / (abs(away.real) + 1))
        step = min(12, (box.head - 4) / len(bundle))
        for place, curve in enumerate(bundle):
            reach = max(abs(curve[control] - curve[end]), 16)
            curve[end] = _side(box, side, step * (place - (len(bundle) - 1) / 2))
            curve[control] = curve[end] + side * reach


def _shelve(boxes: list[Box], top: float, room: float, above: int) -> None:
    """Boxes without edges go in rows, where dot would make one tall column of them."""
    left, bottom = 0, top
    for box in boxes:
        if left + box.width > room:
            left, top = 0, bottom + GAP + above
        box.corner = complex(left, top)
        left, bottom = left + box.width + GAP, max(bottom, top + box.height)
