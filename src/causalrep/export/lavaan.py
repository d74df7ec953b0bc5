"""The found model in lavaan's syntax, which semopy also reads."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from textwrap import wrap
from urllib.parse import quote

import networkx as nx

from causalrep.errors import InputError, listing
from causalrep.export import sem
from causalrep.export.names import identifiers
from causalrep.graph import Graph
from causalrep.result import Record

OTHER_FORMATS = "Export it as dot, graphml or csv."
# The text is often pasted into an R string, where a quote would end it and a backslash code could end a comment.
UNSAFE_IN_COMMENT = re.compile(r"[^\w .,?()/-]|^ | $")


def to_lavaan(result: Record) -> str:
    graph = result.graph
    _refuse_other_models(graph, result.method)
    names = identifiers([*graph.columns, *graph.latents])
    rotating = [block for name, block in result.blocks.items() if name.startswith("rotation")]
    ordinal = [column.name for column in result.data.columns if column.kind != "continuous"]
    ordinal = [name for name in ordinal if name in graph.columns]
    loadings = sem.loadings(graph, rotating)
    regressions, unconnected = sem.regressions(graph, rotating), sem.unconnected(graph)
    sections = {
        "Latents. The first loading of each sets its scale and its sign.": loadings,
        "Regressions": regressions,
        "Columns without edges. A weight of zero keeps each in the model.": unconnected,
        "The graph has no further links, so those that the software would add are fixed at zero.": (
            sem.against_defaults(graph, [*loadings, *regressions, *unconnected], ordinal)
        ),
    }
    lines = [f"# {line}" for line in _preamble(result, names, rotating, ordinal)]
    for title, terms in sections.items():
        lines += ["", f"# {title}", *_formulas(terms, names)] if terms else []
    return "\n".join(lines) + "\n"


def _refuse_other_models(graph: Graph, method: str) -> None:
    paths = nx.DiGraph((edge.source, edge.target) for edge in graph)
    measured = {node for column in graph.columns if column in paths for node in nx.ancestors(paths, column)}
    if unmeasured := [latent for latent in graph.latents if latent not in measured]:
        raise InputError(
            f"lavaan syntax needs edges from the latents to columns, and this result of {method} has none for "
            f"{listing(unmeasured)}. {OTHER_FORMATS}"
        )
    for edge in graph:
        if edge.lag or edge.kind != "direct":
            raise InputError(
                f"lavaan syntax holds direct effects within one row, and the edge {edge} is "
                f"{'lagged' if edge.lag else edge.kind}. {OTHER_FORMATS}"
            )


def _preamble(
    result: Record, names: Mapping[str, str], rotating: Sequence[Sequence[str]], ordinal: Sequence[str]
) -> Iterator[str]:
    yield f"The model that causalrep found with {_inert(result.method)}. Fit it with lavaan::sem or semopy.Model."
    yield "Tests on the rows that it was found in flatter it: confirm it on new rows."
    if not all(edge.directed for edge in result.graph):
        yield "The data leave open the direction of each path marked undirected. As written, these paths form"
        yield "one DAG of the equivalence class. The others fit equally well, so read no cause from them."
    for block in rotating:
        yield f"{listing((names[latent] for latent in block), len(block))} are identified only up to rotation."
        yield "The loadings left out pick one rotation, so their weights differ from those that causalrep reports."
    if ordinal:
        yield "causalrep took these columns as ordinal. In lavaan, name them in ordered= and set parameterization="
        yield "to theta. Weights differ without the first, and the fit may not converge without the second."
        yield from (
            f"  {line}" for line in wrap(", ".join(names[name] for name in ordinal), 100, break_long_words=False)
        )
    if result.options.missing:
        yield f"Set these codes to missing first: {', '.join(map(_inert, result.options.missing))}"
    if result.data.covariates:
        covariates = ", ".join(_inert(column.name) for column in result.data.covariates)
        yield f"The model is for what is left of the columns after regression on: {covariates}"
    if renamed := {name: legal for name, legal in names.items() if name != legal}:
        yield "Rename columns to match. On the right are the original names, with %-codes as in a URL:"
        yield from (f"  {legal} = {_inert(name)}" for name, legal in renamed.items())


def _inert(text: str) -> str:
    return UNSAFE_IN_COMMENT.sub(lambda found: quote(found[0]).replace("~", "%7E"), text)


def _formulas(terms: Sequence[sem.Term], names: Mapping[str, str]) -> Iterator[str]:
    for (left, operator, directed), group in groupby(terms, lambda term: (term.left, term.operator, term.directed)):
        right = " + ".join(f"0*{names[term.right]}" if term.zero else names[term.right] for term in group)
        yield f"{names[left]} {operator} {right}" + ("" if directed else "  # undirected")
