"""The check that background knowledge and data agree."""

from __future__ import annotations

from causalrep.errors import listing
from causalrep.graph import Graph
from causalrep.graph.rules import Rules
from causalrep.result import Check

# Twice the log Bayes factors that Kass and Raftery (1995) call positive, strong and very strong.
POSITIVE, STRONG, DECISIVE = 2.0, 6.0, 10.0


def check_knowledge(rules: Rules, free: Graph, obedient: Graph, evidence: float) -> Check:
    """`evidence` is twice the log Bayes factor of the graph found without the knowledge over the one found with it."""
    broken = listing(rules.broken_by(free))
    if evidence > POSITIVE and broken:
        message = f"The graph obeys the knowledge, but the data speak against it. Left alone, they give {broken}."
        return Check("knowledge", "fail" if evidence > DECISIVE else "warn", evidence, message)
    place = {name: k for k, name in enumerate(rules.names)}
    idle = [
        edge
        for edge in obedient
        if rules.linked[place.get(edge.source, -1), place.get(edge.target, -1)]
        and abs(edge.weight or 0) < 2 * (edge.standard_error or 0)
    ]
    if idle:
        return Check(
            "knowledge", "warn", evidence, f"The data show no sign of {listing(idle)}, which the knowledge requires."
        )
    return Check("knowledge", "pass", evidence, "The graph obeys the knowledge, and the data do not contradict it.")
