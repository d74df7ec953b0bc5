"""An answer's accuracy, its false claims and its alarms."""

from __future__ import annotations

from typing import NamedTuple

from causalrep.benchmark.answer import Answered
from causalrep.benchmark.claims import false_claims
from causalrep.benchmark.matching import Matching, known_by_columns, match
from causalrep.graph import Graph
from causalrep.simulate.scenario import Truth


class Score(NamedTuple):
    mcc: float | None  # the true latents' mean |rank correlation| with their matches; one without a match counts 0
    f1: float | None  # of the adjacencies, each with its lag
    level: str | None
    false_claims: list[str]
    alarms: list[str]  # the checks that fail or warn

    @property
    def is_silently_wrong(self) -> bool:
        return bool(self.false_claims) and not self.alarms


def score(answer: Answered, truth: Truth) -> Score:
    """Compare a `Result`, or an `Answer` of your own, with the truth."""
    matching = match(answer, truth)
    has_mcc = (
        truth.latents is not None and truth.graph.latents and (answer.latents is not None or answer.identifiability)
    )
    return Score(
        sum(matching.agreement.values()) / len(truth.graph.latents) if has_mcc else None,
        _f1(answer.graph, truth, matching) if answer.graph is not None and truth.graph.edges else None,
        answer.identifiability.level if answer.identifiability else None,
        false_claims(answer, truth, matching),
        [check.name for check in answer.checks if check.status in ("warn", "fail")],
    )


def _f1(found: Graph, truth: Truth, matching: Matching) -> float:
    def links(graph: Graph) -> set[object]:
        edges = graph.edges if known_by_columns(truth) else graph.structural_edges()
        return {(e.source, e.target, e.lag) if e.lag else frozenset((e.source, e.target)) for e in edges}

    names = {name: matching.names.get(name, f"?{name}") for name in found.latents}
    ours, theirs = links(found.renamed(names)), links(truth.graph)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))
