"""Background knowledge on scales: which items belong together, and which arrows may be."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from causalrep.errors import InputError
from causalrep.graph import Edge
from causalrep.graph.rules import Rules
from causalrep.measure.scales.factor_model import in_order
from causalrep.measure.scales.items import Measurement, measure_scales
from causalrep.measure.screening import Screened
from causalrep.relate.graph_search import Known


def members(rules: Rules) -> dict[str, list[str]]:
    """Return the columns of each cluster."""
    p = len(rules.columns)
    return {
        name: [rules.columns[j] for j in np.flatnonzero(row[:p])] for name, row in zip(rules.clusters, rules.members)
    }


def no_items(rules: Rules) -> set[str]:
    """Return the columns that the knowledge treats as variables of their own: causes, and the ends of its edges."""
    p = len(rules.columns)
    is_apart = rules.forbidden[rules.unnamed, :p] | rules.linked[:p].any(1)
    return {rules.columns[j] for j in np.flatnonzero(is_apart & ~rules.members.any(0))}


def with_clusters(
    found: Measurement, screened: Screened, rules: Rules, apart: set[str]
) -> tuple[Measurement, dict[int, str], float]:
    """Return the scales with each cluster's columns on a scale of its own, the scales' names, and what that costs.

    The cost is in deviance: that of the loadings which the items had elsewhere.
    """
    clusters = members(rules)
    listed = {column for columns in clusters.values() for column in columns}
    while True:
        model, k = found.model, len(found.model.correlations)
        is_member = np.array([[item in columns for columns in clusters.values()] for item in found.items], bool)
        is_member = is_member.reshape(len(found.items), len(clusters))
        # A scale is the cluster that most of its strongest items are in.
        scales, matched = linear_sum_assignment((model.loadings**2).T @ is_member, maximize=True)
        home = model.home.copy()
        for scale, cluster in zip(scales, matched):
            home[is_member[:, cluster]] = scale
        is_whole = len(matched) == len(clusters) and np.bincount(home + 1, minlength=k + 1)[1:].min() >= 2
        if is_whole and listed <= set(found.items):
            break
        count = k if not listed <= set(found.items) else len(clusters) if k < len(clusters) else k - 1
        if count < len(clusters) or not (again := measure_scales(screened, count, apart, listed)):
            raise InputError("The clusters of the knowledge cannot be told apart in these data. Join or change them.")
        found = again
    names = dict(zip(scales.tolist(), np.array(list(clusters))[matched].tolist()))
    for item, name in enumerate(found.items):
        source = rules.names.index(names[home[item]]) if home[item] in names else rules.unnamed
        home[item] = -1 if rules.forbidden[source, rules.names.index(name)] else home[item]
    squares, moved = model.loadings**2 / model.extraction.unique[:, None], np.flatnonzero(home != model.home)
    lost = sum(squares[j, model.home[j]] * (model.home[j] >= 0) - squares[j, home[j]] * (home[j] >= 0) for j in moved)
    obedient = in_order(replace(model, home=home).refitted(model.data))
    named = {int(obedient.home[np.flatnonzero(home == scale)[0]]): name for scale, name in names.items()}
    return found._replace(model=obedient, traits=np.arange(k)), named, float(model.data.rows * np.log1p(max(lost, 0)))


def known_among(rules: Rules, names: Sequence[str]) -> Known:
    """Return what the knowledge says of these variables."""
    places = [rules.names.index(name) if name in rules.names else rules.unnamed for name in names]
    among = np.ix_(places, places)
    forbidden, linked = (
        np.argwhere(table[among] & ~np.eye(len(names), dtype=bool)) for table in (rules.forbidden, rules.linked)
    )
    return Known({(int(a), int(b)): "knowledge" for a, b in forbidden}, [(int(a), int(b)) for a, b in linked])


def is_allowed(edge: Edge, rules: Rules) -> bool:
    source, target = (
        rules.names.index(end) if end in rules.names else rules.unnamed for end in (edge.source, edge.target)
    )
    return not rules.forbidden[source, target]


def required_of_items(rules: Rules, found: Measurement, drawn: Sequence[Edge], named: dict[int, str]) -> list[Edge]:
    """Return the edges that the knowledge requires of items, beyond those to their own scales."""
    model, edges = found.model, []
    present, scale_of = (
        {frozenset((edge.source, edge.target)) for edge in drawn},
        {name: k for k, name in named.items()},
    )
    for a, b in np.argwhere(rules.linked & ~rules.required.T & (np.triu(rules.linked) | rules.required)):
        source, target = rules.names[a], rules.names[b]
        if frozenset((source, target)) not in present:
            weight = None
            if target in found.items and source in scale_of:
                weight = float(model.loadings[found.items.index(target), scale_of[source]])
            edges.append(Edge(source, target, bool(rules.required[a, b]), weight=weight))
    return edges
