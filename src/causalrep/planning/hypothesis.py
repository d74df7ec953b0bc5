"""The hypothesised graph and the experiments, from the ways in which people write them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import networkx as nx

from causalrep.errors import InputError, listing
from causalrep.graph import Edge, Graph
from causalrep.spreadsheet import read_csv

GraphLike: TypeAlias = str | os.PathLike[str] | Graph | nx.DiGraph | Iterable[Sequence[str]]
Experiments = str | Iterable[str | Collection[str]]
SIGN = re.compile(r"\s*(->|<-|--)\s*")
EDGE_HEADER = re.compile(r'"?from"?,"?to"?\s*(,|$)', re.MULTILINE)
FILE_NAME = re.compile(r"[^,;>\n]*\.(csv|txt)", re.IGNORECASE)


class Hypothesis(NamedTuple):
    latents: list[str]
    arrows: list[tuple[str, str]]
    notes: list[str]


def read_hypothesis(given: GraphLike, targeted: Collection[str] = ()) -> Hypothesis:
    """The graph among latents. A path through measured columns counts as an arrow.

    >>> read_hypothesis("A -> B <- C, D")
    Hypothesis(latents=['A', 'B', 'C', 'D'], arrows=[('A', 'B'), ('C', 'B')], notes=[])
    """
    graph = _as_graph(given, targeted)
    latents, lagged = list(graph.latents), any(edge.lag for edge in graph)
    graph = replace(graph, edges=tuple(edge for edge in graph if not edge.lag))
    onward = nx.DiGraph((edge.source, edge.target) for edge in graph if edge.source not in latents)
    arrows = [
        (edge.source, head)
        for edge in graph
        if edge.source in latents
        for head in (edge.target, *(sorted(nx.descendants(onward, edge.target)) if edge.target in onward else ()))
        if head in latents
    ]
    notes = ["Time directs the lagged arrows, so the plan is of the graph within one occasion."] * lagged
    if graph.columns and isinstance(given, str | os.PathLike):
        notes.append(
            f"In the file, {listing(graph.columns)} only receive arrows and were taken for measured columns. "
            "If one is a latent, plan from the result folder or write the graph out."
        )
    if unsure := [f"{e.source} -> {e.target}" for e in graph if not e.directed and (e.source, e.target) in arrows]:
        notes.append(
            f"The direction is open for {listing(unsure)}; the plan supposes the one written here. "
            "To plan for another, give it as the graph."
        )
    return Hypothesis(latents, list(dict.fromkeys(arrows)), notes)


def read_experiments(given: Experiments, latents: Collection[str] = ()) -> list[tuple[str, ...]]:
    """
    >>> read_experiments(["A", "B, C", {"D"}])
    [('A',), ('B', 'C'), ('D',)]
    """
    design = []
    for number, entry in enumerate([given] if isinstance(given, str) else given, 1):
        is_one = isinstance(entry, str) or not isinstance(entry, Iterable)
        names = ([entry] if entry in latents else str(entry).split(",")) if is_one else entry
        if not (targets := {str(name).strip() for name in names} - {""}):
            raise InputError(f"Experiment {number} has no target. Name its latents, as A or A,B; a control is implied.")
        design.append(tuple(sorted(targets)))
    return design


def _as_graph(given: GraphLike, targeted: Collection[str]) -> Graph:
    if isinstance(given, Graph):
        return given
    if isinstance(given, nx.DiGraph):
        return _of_latents([Edge(str(tail), str(head)) for tail, head in given.edges], map(str, given))
    if isinstance(given, str | os.PathLike):
        text = os.fspath(given)
        # Unlike Path.exists, this takes a long text for no file and does not raise.
        is_file = os.path.exists(text) or FILE_NAME.fullmatch(text) or not isinstance(given, str)  # noqa: PTH110
        return _from_file(Path(text).expanduser(), targeted) if is_file else _from_text(text)
    pairs: list[Any] = list(given) if isinstance(given, Iterable) else [given]
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"The graph holds {pair!r}. Give (cause, effect) pairs, or text such as 'A->B, C'.")
    return _of_latents([Edge(str(tail), str(head)) for tail, head in pairs])


def _of_latents(edges: list[Edge], names: Iterable[str] = ()) -> Graph:
    ends = (name for edge in edges for name in (edge.source, edge.target))
    return Graph(tuple(dict.fromkeys([*names, *ends])), (), tuple(edges))


def _from_text(text: str) -> Graph:
    names, edges = [], []
    lines = (line for line in text.splitlines() if not line.lstrip().startswith("#"))
    for statement in filter(None, map(str.strip, re.split("[,;]", ",".join(lines)))):
        parts = SIGN.split(statement)
        if any(not name or re.search("[<>→←]|^-|-$", name) for name in parts[::2]):
            raise InputError(f"The graph says {statement!r}. Write arrows as 'A->B', with commas between them.")
        names += parts[::2]
        for left, sign, right in zip(parts[::2], parts[1::2], parts[2::2]):
            edges.append(Edge(right, left) if sign == "<-" else Edge(left, right, directed=sign == "->"))
    return _of_latents(edges, names)


def _from_file(path: Path, targeted: Collection[str]) -> Graph:
    try:
        text = path.read_text(encoding="utf-8-sig")
        rows = read_csv(path, str).dropna(how="all").fillna("").to_dict("records") if EDGE_HEADER.match(text) else None
    except OSError as error:
        raise InputError(f"Cannot read the graph file {path}: {error.strerror}. Give a file of arrows.") from error
    except ValueError as error:
        raise InputError(f"The graph file {path} is no UTF-8 text or CSV: {str(error).strip()}.") from error
    if rows is None:
        if path.suffix.lower() == ".csv" and not SIGN.search(text):
            raise InputError(f"The graph file {path} does not start with the columns from,to. Add that header.")
        return _from_text(text)
    for row in (row for row in rows if not (row["from"] and row["to"])):
        raise InputError(f"In {path}, the edge {row['from']!r} to {row['to']!r} lacks an end. Fill in both.")
    graph = _of_latents([Edge(row["from"], row["to"], row.get("directed", "").lower() != "false") for row in rows])
    if not rows or "kind" not in rows[0]:
        return graph
    # An export also holds the arrows to measured columns, and does not mark them.
    active = {*targeted, *(row["from"] for row in rows), *(e.target for e in graph if not e.directed)}
    active |= {row["to"] for row in rows if row["kind"] == "ancestral"}
    return Graph(
        tuple(name for name in graph.latents if name in active),
        tuple(name for name in graph.latents if name not in active),
        graph.edges,
    )
