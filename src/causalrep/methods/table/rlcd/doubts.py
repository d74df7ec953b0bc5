"""Ways in which a graph can fit exactly and still mislead."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from causalrep.errors import listing
from causalrep.graph import Graph
from causalrep.graph.equivalence import Pattern
from causalrep.methods.knowledge_check import DECISIVE, POSITIVE
from causalrep.methods.table.latent_graph.naming import Named
from causalrep.methods.table.latent_graph.scoring import Proposal, Scored, Scorer
from causalrep.methods.table.latent_graph.search import Search
from causalrep.methods.table.latent_graph.structure import Arrow, Structure
from causalrep.methods.table.scores import transform
from causalrep.result import Check, Estimate
from causalrep.study import Study

# Each trial is a fit, so only this many edges are tried.
MOST_TRIALS = 12
# The customary floor of a loading. Below it, two latents part only if their columns' correlations (a loading's square)
# are some 20 standard errors: the tetrad that tells them apart is a product of two, of which a fraction is at stake.
WEAK_LOADING, CLEAR_CORRELATION = 0.4, 20
# Cohen's small effect. An edge below it needs so many standard errors to be no accident of the search.
SLIGHT_WEIGHT, CLEAR_EDGE = 0.1, 5
# The share of a latent's variance in its most extreme 1% of rows is 0.08 if it is Gaussian, and 0.23 if exponential.
EXTREME_ROWS, CARRIED = 0.01, 0.3
# Under the first, that 1% is too few rows to judge by. The second is all that is read.
FEWEST_ROWS, MOST_ROWS = 500, 20_000

UNSEEN_CAUSES = Check(
    "unmeasured_causes",
    "untestable",
    None,
    "A hidden cause of just two variables can leave the same correlations as an edge between them, and so can noise "
    "in a column that lies between them. Such an edge is taken as real.",
)


def with_doubts(estimate: Estimate, scored: Scored, named: Named, study: Study) -> Estimate:
    checks = (
        *check_indicators(named.graph, scored.fit.data.rows),
        *check_outliers(estimate, study),
        *check_hidden_causes(scored, named),
        *(check_slight_edges(named.graph) if estimate.details["route"] == "exact" else ()),
        UNSEEN_CAUSES,
    )
    return replace(estimate, checks=(*estimate.checks, *checks))


def check_hidden_causes(scored: Scored, named: Named) -> Iterator[Check]:
    """Put a common cause in place of each edge where that could show, and compare the two graphs."""
    structure, scorer = scored.structure, Scorer(scored.fit.data)
    among_indicators = [arrow for arrow in structure.arrows if all(_is_indicator(structure, end) for end in arrow)]
    # To imitate a common cause, an arrow needs a second one that cancels what it passes on from its own parent.
    shielded = [
        (a, b)
        for a, b in structure.arrows
        if structure.neighbours(a) & structure.parents[b]
        and structure.size(a, b) == 2
        and (a in structure.sizes) == (b in structure.sizes)
    ]
    doubtful = []
    for arrow in list(dict.fromkeys([*among_indicators, *shielded]))[:MOST_TRIALS]:
        # Errors of indicators often have a common cause, so there the edge bears the burden of proof.
        if _loss_with_common_cause(scored, arrow, scorer) < (DECISIVE if arrow in among_indicators else -POSITIVE):
            doubtful.append(" – ".join(sorted(named.names[end][0] for end in arrow)))
    if doubtful:
        message = (
            f"A hidden common cause would explain {listing(sorted(doubtful), 4)} as well as an edge does, or better. "
            "Do not read these as effects: measure more of what their ends share, or --exclude one end."
        )
        yield Check("hidden_causes", "warn", float(len(doubtful)), message)
    elif among_indicators or shielded:
        yield Check("hidden_causes", "pass", 0.0, "Where a hidden common cause could show, an edge fits better.")


def _is_indicator(structure: Structure, node: int) -> bool:
    return node < structure.columns and not structure.parents[node].isdisjoint(structure.sizes)


def _loss_with_common_cause(scored: Scored, arrow: Arrow, scorer: Scorer) -> float:
    """In score, after dropping the arrows that are then idle. The common cause costs what the arrow did."""
    structure, new = scored.structure, scored.structure.unused_node
    # Of the equivalent graphs, take the one in which the two ends have all the parents that they may.
    arrows = Pattern.of_dag(structure.arrows).extension(lambda node: (node in arrow, *structure.seniority(node)))
    structure = Structure(structure.columns, arrows, structure.sizes)
    added = [(new, end) for end in arrow]
    confounded = structure.edit(add=added, drop=[arrow, arrow[::-1]], sizes={new: 1})
    start = scorer.attempt(Proposal(confounded), scored)
    kept = [other for other in confounded.arrows if other in added or other[1] not in arrow]
    pruned = Search(scorer).prune(start, kept, as_is=True)
    return pruned.score - scorer.penalty(confounded) - scored.fit.deviance


def check_slight_edges(graph: Graph) -> Iterator[Check]:
    """A little noise in a column lets a slight edge bypass it, and chance adds slight ones anywhere."""
    edges, doubtful = graph.structural_edges(), []
    for edge in edges:
        size, is_bypass = abs(edge.weight or 0), set(graph.neighbours(edge.source)) & set(graph.neighbours(edge.target))
        if size < SLIGHT_WEIGHT and (is_bypass & set(graph.columns) or size < CLEAR_EDGE * (edge.standard_error or 0)):
            doubtful.append(edge)
    if doubtful:
        message = (
            f"The weight of {listing(doubtful, 4)} is under {SLIGHT_WEIGHT}, which chance or a little noise in a "
            "column could give. Do not rely on it before new rows confirm it."
        )
        yield Check("slight_edges", "warn", float(len(doubtful)), message)
    elif edges:
        yield Check("slight_edges", "pass", 0.0, "No edge is slight enough to come from chance or a little noise.")


def check_indicators(graph: Graph, rows: float) -> Iterator[Check]:
    """Weakly measured latents merge into one, and the merged model fits."""
    typical = {
        latent: float(np.median([abs(edge.weight or 0) for edge in edges]))
        for latent in graph.latents
        if (edges := graph.indicators(latent)) and any(len(graph.parents(edge.target)) == 1 for edge in edges)
    }
    if not typical:
        return
    floor, least = min(WEAK_LOADING, float(np.sqrt(CLEAR_CORRELATION / np.sqrt(rows)))), min(typical.values())
    if weak := [latent for latent, loading in typical.items() if loading < floor]:
        message = (
            f"The columns of {listing(weak)} are mostly noise (median loading {least:.2f}), so several latents would "
            "pass for one. Use more reliable measures, or more rows."
        )
        yield Check("indicator_strength", "warn", least, message)
    else:
        yield Check("indicator_strength", "pass", least, f"Every latent's median loading is {least:.2f} or more.")


def check_outliers(estimate: Estimate, study: Study) -> Iterator[Check]:
    """A few rows that are far out in many columns at once make a latent of their own."""
    is_continuous = all(column.kind == "continuous" for column in study.columns)
    if not (estimate.graph.latents and is_continuous and study.covariance is None and study.rows >= FEWEST_ROWS):
        return
    scores = transform(estimate, study.take(np.arange(0, study.rows, -(-study.rows // MOST_ROWS))))
    squares = np.sort(np.nan_to_num(scores) ** 2, axis=0)
    shares = squares[-int(EXTREME_ROWS * len(squares)) :].sum(0) / np.maximum(squares.sum(0), 1e-300)
    worst, latent = float(shares.max()), estimate.graph.latents[shares.argmax()]
    if worst <= CARRIED:
        yield Check("outliers", "pass", worst, "No latent rests on a few rows.")
        return
    message = (
        f"{worst:.0%} of the variance of {latent} comes from {EXTREME_ROWS:.0%} of the rows, which may have made it. "
        "Look at its extreme scores, and take out faulty rows or transform the columns."
    )
    yield Check("outliers", "warn", worst, message)
