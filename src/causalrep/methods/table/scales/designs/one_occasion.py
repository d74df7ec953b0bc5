"""The graph of a study with one occasion: its causes and treatments as roots, and its groups as changes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from causalrep.errors import InputError, listing
from causalrep.graph import Edge
from causalrep.measure.moments import Moments
from causalrep.measure.row_scores import RowScores
from causalrep.methods.table.scales.designs.effects import describe
from causalrep.methods.table.scales.designs.regressions import Regressions
from causalrep.methods.table.scales.designs.related import Measured, Related
from causalrep.methods.table.scales.designs.root_checks import check_roots
from causalrep.methods.table.scales.designs.roots import Root, roots_of
from causalrep.methods.table.scales.knowledge import known_among
from causalrep.relate.changes import GroupSearch
from causalrep.relate.graph_search import FINER, Known, Relations, find_graph, link_cost
from causalrep.relate.order_search import OrderSearch
from causalrep.study.design.causes import read_causes

CHANGES = "groups"
# What orients an arrow between scales, by the design. Unlike the arrow from a root itself, it rests on the sample.
DOWNSTREAM = {
    "declared cause": "causes upstream",
    "randomisation": "treatments upstream",
    CHANGES: "changing mechanisms",
}


def relate(measured: Measured) -> Related:
    """Return the graph among the scales, the other columns and the causes, and what each treatment moves."""
    roots, found = roots_of(measured), measured.environments
    terms = np.column_stack([root.values for root in roots]) if roots else np.empty((measured.study.rows, 0))
    scores = measured.scores.beside([root.name for root in roots], terms)
    groups = None
    if found:
        scores = scores.take(labelled := np.flatnonzero(found.groups >= 0))
        groups = None if found.control else found.groups[labelled]
    _refuse_tied(scores, roots)
    relations = search(measured, scores, roots, groups)
    first, size = len(measured.scores.names), len(scores.names)
    arrows = {child: [a for a in parents if a < size] for child, parents in relations.parents.items() if child < size}
    regressions = Regressions(scores if groups is None else scores.centred(groups), roots)
    edges = replace(relations, parents=arrows).edges(moments := regressions.scores.moments())
    arms = [root.name for root in roots if root.reason == "randomisation"]
    scales = scores.names[: measured.levels.scales]
    moved = {
        arm: [scores.names[k] for k in range(first) if any(_is_arm(roots, a - first, arm) for a in arrows[k])]
        for arm in arms
    }
    changing = [scales[k] for k in range(len(scales)) if size in relations.parents[k]]
    free = search(replace(measured, rules=None), scores, roots, groups) if measured.rules else relations
    return Related(
        edges=_one_for_each_cause(edges, relations.arrows, roots, first, size),
        columns=tuple(dict.fromkeys(root.name for root in roots if root.reason == "declared cause")),
        targets=moved,
        blocks={} if groups is None else {"changing": changing},
        details={"causes": _units_of_causes(measured, moments)} if measured.study.roles.causes else {},
        diagnostics=partial(check_roots, regressions, edges, measured),
        describe=partial(describe, regressions),
        against_knowledge=relations.deviance - free.deviance,
    )


def search(measured: Measured, scores: RowScores, roots: list[Root], groups: np.ndarray | None) -> Relations:
    """Return the best graph of the scores, whose last variables are the roots. Any groups are one variable more."""
    moments, first = scores.moments(), len(scores.names) - len(roots)
    reasons = [root.reason for root in roots] + [CHANGES] * (groups is not None)
    size = first + len(reasons)
    told = known_among(measured.rules, scores.names) if measured.rules else Known()
    into_roots = {
        (other, root): why for root, why in enumerate(reasons, first) for other in range(size) if other != root
    }
    # Without declared causes, any column may be one. A yes/no column, such as sex, may be one that was not declared.
    may_be_causes = [
        k
        for k in range(measured.levels.scales, first)
        if "declared cause" not in reasons or scores.names[k] in measured.levels.measurement.as_observed
    ]
    known = Known({**told.forbidden, **into_roots}, told.required, may_be_causes)
    sought = FINER * measured.smallest
    cost = np.full((size, size), link_cost(moments, sought))
    for place, root in enumerate(roots, first):
        cost[place] = _cost_of_root(scores, moments, place, first, root, sought)
    cost[len(scores.names) :] = 0
    cost += known.cost(size)
    searching = (
        OrderSearch(moments.covariance, moments.effective_rows, cost)
        if groups is None
        else GroupSearch(scores, groups, sought, cost)
    )
    found = find_graph(searching, known, measured.margin, DOWNSTREAM[reasons[-1]] if reasons else "collider")
    arms = [place for place, root in enumerate(roots, first) if root.reason == "randomisation"]
    among = moments if groups is None else scores.centred(groups).moments()
    return found.shown(among.covariance, measured.smallest, lambda a, b: a in arms or (a, b) in known.required)


def _units_of_causes(measured: Measured, moments: Moments) -> dict[str, dict[str, object]]:
    """For `whatif`: the standard deviation, in its own units, by which each cause's arrows are standardised."""
    left = dict(zip(moments.names, np.sqrt(moments.covariance.diagonal())))
    return {
        cause.name: {"std": float(np.nanstd(cause.values) * left[cause.name]), "categories": cause.categories}
        for cause in read_causes(measured.study)
        if len(cause.categories) < 3 and moments.names.count(cause.name) == 1
    }


def _cost_of_root(scores: RowScores, moments: Moments, place: int, first: int, root: Root, smallest: float) -> float:
    """A treatment must move a scale as much as gives the smallest correlation in a trial of two equal arms."""
    chance = link_cost(moments, 0.0) * scores.inflation(place)
    if root.reason == "declared cause":
        return max(link_cost(moments, smallest), chance)
    own_variance = 1 / np.linalg.inv(moments.covariance[first:, first:])[place - first, place - first]
    return max(float(moments.effective_rows * own_variance * (2 * smallest) ** 2), chance)


def _refuse_tied(scores: RowScores, roots: list[Root]) -> None:
    if not roots:
        return
    among = scores.scored_covariance()[-len(roots) :, -len(roots) :]
    std = np.sqrt(among.diagonal())
    values, vectors = np.linalg.eigh(among / np.outer(*[np.maximum(std, 1e-6)] * 2))
    if values[0] < 1e-4:
        tied = dict.fromkeys(root.name for root, weight in zip(roots, vectors[:, 0]) if abs(weight) > 0.1)
        raise InputError(
            f"The effects of {listing(tied)} cannot be told from each other or from the covariates, since the one "
            "follows from the rest in every row. Leave one out, or give treatments that always go together one label."
        )


def _is_arm(roots: list[Root], place: int, name: str) -> bool:
    return place >= 0 and (roots[place].name, roots[place].reason) == (name, "randomisation")


def _one_for_each_cause(
    edges: list[Edge], arrows: list[tuple[int, int]], roots: list[Root], first: int, size: int
) -> list[Edge]:
    """Treatments are no nodes. The contrasts of a cause with categories make one arrow, which has no sign."""
    kept = {}
    for edge, (source, _) in zip(edges, (arrow for arrow in arrows if arrow[0] < size)):
        root = roots[source - first] if source >= first else None
        if root is None or root.reason == "declared cause":
            is_signless = root is not None and root.is_contrast
            kept[edge.source, edge.target] = replace(edge, weight=None, standard_error=None) if is_signless else edge
    return list(kept.values())
