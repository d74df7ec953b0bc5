"""The graph among the latents, for given targets: exact search for few latents, greedy search for many."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations

import networkx as nx
import numpy as np

from causalrep.methods.interventions.lcd.judging import Costs
from causalrep.methods.interventions.lcd.likelihood import Design, Fit, maximise

# The exact search fits every order of the targeted latents.
MOST_FOR_EXACT = 4
# A fit takes the sixth power of the number of latents. This much work allows 100 fits of 24, and 20,000 of 10.
MOST_EXACT_WORK = 2e10
MOST_MOVES_OF_A_KIND = 6


def search_edges(fit: Fit, costs: Costs) -> Fit:
    best = greedy_search(fit, costs)
    return exact_search(best, costs) if best.design.targeted.sum() <= MOST_FOR_EXACT else best


def prune(fit: Fit, costs: Costs) -> Fit:
    """Backward elimination under the likelihood's quadratic approximation, then a refit; until nothing goes."""
    while edges := costs.edges(fit.design):
        values, covariance = fit.coefficients[fit.design.regimes[2]], fit.coefficient_covariance()
        places, parents = _places(fit, edges), fit.design.parents.copy()
        for edge in sorted(edges, key=lambda edge: _wald(values, covariance, places[edge]) - edges[edge][1]):
            at = places[edge]
            if _wald(values, covariance, at) < edges[edge][1]:
                gain = np.linalg.solve(covariance[np.ix_(at, at)], covariance[at]).T
                values, covariance = values - gain @ values[at], covariance - gain @ covariance[at]
                parents[edge[0], edges[edge][0]] = False
        if (parents == fit.design.parents).all():
            break
        smaller = _refit(fit, parents)
        if costs.score(smaller) >= costs.score(fit):  # the approximation misled: drop one edge at a time
            trials = (_refit(fit, _without(fit.design, edge, edges[edge][0])) for edge in _weakest(fit, costs))
            smaller = next((trial for trial in trials if costs.score(trial) < costs.score(fit)), fit)
            if smaller is fit:
                break
        fit = smaller
    return fit


def greedy_search(fit: Fit, costs: Costs) -> Fit:
    """Prune, then add or reverse an edge whenever that pays after pruning again."""
    best = prune(fit, costs)
    while True:
        score = costs.score(best)
        designs = (best.design.with_parents(parents) for parents in _moves(best, costs))
        limit = best.deviance + 3 * costs.group(1)
        trials = (maximise(best.moments, design, best.encoder, limit) for design in designs if design.order())
        pruned = (prune(trial, costs) for trial in trials if trial.deviance < limit)
        better = next((trial for trial in pruned if costs.score(trial) < score - 0.1), None)
        if better is None:
            return best
        best = better


def exact_search(best: Fit, costs: Costs) -> Fit:
    """Branch and bound over all DAGs. No graph fits better than a complete one that contains it.

    With many latents it stops at the best so far, which is no worse than the graph that it is given.
    """
    targeted, untargeted = (np.flatnonzero(mask).tolist() for mask in (best.design.targeted, ~best.design.targeted))
    for_hits, start, seen = costs.hits(best.design), best, set[bytes]()
    fits_left = MOST_EXACT_WORK / best.moments.size**6

    def descend(design: Design, encoder: np.ndarray, undecided: list, paid: float) -> None:
        nonlocal best, fits_left
        if (fits_left := fits_left - 1) < 0:
            return
        limit = costs.score(best) - for_hits - paid - 0.1
        fit = maximise(start.moments, design, encoder, limit)
        if costs.score(fit) < costs.score(best) - 0.1:
            best = fit
        for k, (edge, (parents, cost)) in enumerate(undecided):
            if fit.deviance >= costs.score(best) - for_hits - paid - 0.1:
                return
            smaller = _without(design, edge, parents)
            if (key := smaller.tobytes() + str([e for e, _ in undecided[k + 1 :]]).encode()) not in seen:
                seen.add(key)
                descend(design.with_parents(smaller), fit.encoder, undecided[k + 1 :], paid)
            paid += cost

    for order in permutations(targeted):
        complete = Design.complete(start.design.hard, start.design.hits, [*untargeted, *order])
        # Deciding the present graph's edges first spends the bound soonest.
        edges = sorted(costs.edges(complete).items(), key=lambda e: not start.design.parents[e[0][0], e[1][0][0]])
        descend(complete, start.encoder, edges, 0.0)
    return best


def _moves(fit: Fit, costs: Costs) -> Iterator[np.ndarray]:
    design, (nodes, _, _) = fit.design, fit.design.regimes
    falls, size = np.zeros(design.parents.shape), len(design.parents)
    regresses = (np.arange(len(nodes)) < size) == design.hard
    np.add.at(falls, nodes[regresses], fit.score_statistics(regresses) - 1)
    # A descendant would close a cycle, and always seems to explain much.
    below = nx.to_numpy_array(nx.transitive_closure(nx.DiGraph(design.parents.T), reflexive=True), dtype=bool)
    falls[design.parents | below | ~design.targeted[:, None]] = 0
    for child, parent in zip(*np.unravel_index(np.argsort(-falls, axis=None)[:MOST_MOVES_OF_A_KIND], falls.shape)):
        if falls[child, parent] > costs.group(1) / 2:
            parents = design.parents.copy()
            parents[child, parent if design.targeted[parent] else ~design.targeted] = True
            yield parents
    for child, parent in _weakest(fit, costs):
        if parent >= 0:
            parents = design.parents.copy()
            parents[child, parent], parents[parent, child] = False, True
            yield parents


def _weakest(fit: Fit, costs: Costs) -> list[tuple[int, int]]:
    edges = costs.edges(fit.design)
    if not edges:
        return []
    values, covariance, places = (
        fit.coefficients[fit.design.regimes[2]],
        fit.coefficient_covariance(),
        _places(fit, edges),
    )
    return sorted(edges, key=lambda edge: _wald(values, covariance, places[edge]))[:MOST_MOVES_OF_A_KIND]


def _places(fit: Fit, edges: dict[tuple[int, int], tuple[np.ndarray, float]]) -> dict[tuple[int, int], np.ndarray]:
    """Each edge's places among the coefficients."""
    nodes, _, regressors = fit.design.regimes
    regime, regressor = np.nonzero(regressors)
    child, parent = nodes[regime], np.where(fit.design.targeted[regressor], regressor, -1)
    return {edge: np.flatnonzero((child == edge[0]) & (parent == edge[1])) for edge in edges}


def _wald(values: np.ndarray, covariance: np.ndarray, at: np.ndarray) -> float:
    return float(values[at] @ np.linalg.solve(covariance[at[:, None], at], values[at]))


def _without(design: Design, edge: tuple[int, int], parents: np.ndarray) -> np.ndarray:
    smaller = design.parents.copy()
    smaller[edge[0], parents] = False
    return smaller


def _refit(fit: Fit, parents: np.ndarray) -> Fit:
    return maximise(fit.moments, fit.design.with_parents(parents), fit.encoder)
