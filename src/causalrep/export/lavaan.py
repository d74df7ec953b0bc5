"""The found model in lavaan's syntax, which semopy also reads."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from textwrap import wrap
from urllib.parse import quote

import networkx as nx

from causalrep.errors import InputError, listing
from causalrep.export import sem
from causalrep.export.names import identifiers
from causalrep.graph import Graph
from causalrep.graph.specification import Specification, renamed
from causalrep.result import Record

OTHER_FORMATS = "Export it as dot, graphml or csv."
# The text is often pasted into an R string, where a quote would end it and a backslash code could end a comment.
UNSAFE_IN_COMMENT = re.compile(r"[^\w .,?()/-]|^ | $")


def to_lavaan(result: Record) -> str:
    graph = result.graph
    rotating = [block for name, block in result.blocks.items() if name.startswith("rotation")]
    if stated := result.settings.get("model"):
        sections = {"The model as it was stated": _stated_terms(Specification.of(stated), result.renamed)}
        return _text(result, graph, rotating, sections)
    _refuse_other_models(graph, result.method)
    if "items" in result.details:  # the scales do not claim that an unplaced column is unrelated to them
        graph = replace(graph, columns=tuple(name for name in graph.columns if graph.neighbours(name)))
    graph, residuals = sem.with_wording(
        graph, result.details.get("wording", ()), result.details.get("correlated_residuals", ())
    )
    std = dict(zip(result.graph.columns, result.arrays.get("scale", ())))
    loadings = sem.with_pairs_identified(sem.loadings(graph, rotating), graph, std)
    regressions, unconnected = sem.regressions(graph, rotating), sem.unconnected(graph)
    sections = {
        "Latents. The first loading of each sets its scale and its sign.": loadings,
        "Regressions": regressions,
        "Correlated residuals": residuals,
        "Columns without edges. A weight of zero keeps each in the model.": unconnected,
        "The graph has no further links, so those that the software would add are fixed at zero.": (
            sem.against_defaults(graph, [*loadings, *regressions, *unconnected], _ordinal(result, graph))
        ),
    }
    return _text(result, graph, rotating, sections)


def _stated_terms(model: Specification, latents: Mapping[str, str]) -> list[sem.Term]:
    parameters = renamed(model.stated.parameters, latents)
    labels = identifiers(p.label for p in parameters if p.label)
    return [
        sem.Term(p.left, p.operator, p.right, modifier)
        for p in parameters
        for own in [["NA*"] * p.is_freed + ([] if p.value is None else [f"{p.value:.15g}*"])]
        for modifier in ([*own, f"{labels[p.label]}*"] if p.label else own) or [""]
    ]


def _ordinal(result: Record, graph: Graph) -> list[str]:
    return [c.name for c in result.data.columns if c.kind != "continuous" and c.name in graph.columns]


def _text(
    result: Record, graph: Graph, rotating: Sequence[Sequence[str]], sections: Mapping[str, Sequence[sem.Term]]
) -> str:
    names = identifiers([*graph.columns, *graph.latents])
    lines = [f"# {line}" for line in _preamble(result, graph, names, rotating)]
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
    result: Record, graph: Graph, names: Mapping[str, str], rotating: Sequence[Sequence[str]]
) -> Iterator[str]:
    yield "Fit this model with causalrep discover --model, lavaan::sem or semopy.Model."
    if not result.settings.get("model"):
        yield f"causalrep found it with {_inert(result.method)}. The same rows flatter it: confirm it on new ones."
    if "items" in result.details:
        yield "It lacks the cross-loadings and links too slight to be drawn, so it fits less well than the result."
    if wording := graph.latents[len(result.graph.latents) :]:
        yield f"What reversed items share beyond their scale is in {listing(wording, len(wording))}."
    if unplaced := [name for name in result.graph.columns if name not in graph.columns]:
        yield f"Left out, since they have no place: {', '.join(map(_inert, unplaced))}"
    if any(edge.is_open for edge in graph):
        yield "The data leave open the direction of each path marked undirected. As written, these paths form"
        yield "one DAG of the equivalence class. The others fit equally well, so read no cause from them."
    for block in rotating:
        yield f"{listing((names[latent] for latent in block), len(block))} are identified only up to rotation."
        yield "The loadings left out pick one rotation, so their weights differ from those that causalrep reports."
    if ordinal := _ordinal(result, graph):
        yield "causalrep took these columns as ordinal. In lavaan, name them in ordered= and set parameterization="
        yield "to theta. Weights differ without the first, and the fit may not converge without the second."
        yield from (
            f"  {line}" for line in wrap(", ".join(names[name] for name in ordinal), 100, break_long_words=False)
        )
    if result.options.weights:
        yield f"Rows were weighted. In lavaan, give as sampling.weights: {_inert(result.options.weights)}"
    if result.options.missing:
        yield f"Set these codes to missing first: {', '.join(map(_inert, result.options.missing))}"
    if result.data.covariates:
        covariates = ", ".join(_inert(column.name) for column in result.data.covariates)
        yield f"The model is for what is left of the columns after regression on: {covariates}"
    if respelt := {name: legal for name, legal in names.items() if name != legal}:
        yield "For R or semopy, rename columns to match. On the right are the original names, with %-codes as in a URL:"
        yield from (f"  {legal} = {_inert(name)}" for name, legal in respelt.items())


def _inert(text: str) -> str:
    return UNSAFE_IN_COMMENT.sub(lambda found: quote(found[0]).replace("~", "%7E"), text)


def _formulas(terms: Sequence[sem.Term], names: Mapping[str, str]) -> Iterator[str]:
    for (left, operator, directed), group in groupby(terms, lambda term: (term.left, term.operator, term.directed)):
        right = " + ".join(term.modifier + names.get(term.right, term.right) for term in group)
        yield f"{names.get(left, left)} {operator} {right}" + ("" if directed else "  # undirected")
