"""The approximate route: each column measures one latent, and only the graph among the latents is searched."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import combinations

import numpy as np

from causalrep.methods.table.latent_graph import moves
from causalrep.methods.table.latent_graph.scoring import Proposal, Scored, Scorer, carry_over
from causalrep.methods.table.latent_graph.structure import Structure
from causalrep.stats.factors import components_above_chance, minimum_average_partial, principal_axes, promax
from causalrep.stats.fit_indices import dispersion, fits_exactly

# A column that shares less than 4% of its variance with every factor is left unplaced.
SMALLEST_LOADING = 0.2
# Elasticity is the relative fall in misfit over the relative rise in factors. Above one, misfit falls faster than
# complexity grows and the factor is taken. Velicer's count is given the benefit of the doubt down to a half.
ELASTICITY_TO_ADD, ELASTICITY_TO_KEEP = 1.0, 0.5


def simple_structure(scorer: Scorer, latents: int | None = None) -> Scored | None:
    """Columns assigned to freely correlated factors, or None where there is no factor."""
    data = scorer.data
    most = len(data.names) // 2

    @cache
    def extracted(factors: int) -> Scored | None:
        return _assigned(scorer, factors) if 1 <= factors <= most else None

    if latents is not None:
        # A factor that no two columns choose is lost, so more may have to be extracted.
        return next(
            filter(lambda s: s and s.structure.latents == latents, map(extracted, range(latents, latents + 4))), None
        )
    count = max(minimum_average_partial(data.matrix), min(components_above_chance(data.matrix, data.rows), 1))
    first = extracted(count)
    return first and _recounted(first, count, extracted)


def _recounted(best: Scored, count: int, extracted: Callable[[int], Scored | None]) -> Scored:
    """Velicer's count finds too few factors of two or three columns, and too many in long scales."""
    first, tried = best, count
    while tried < count + 2 and not fits_exactly(best.fit):
        more = extracted(tried := tried + 1)
        if more and more.score < best.score and _elasticity(best, more) > ELASTICITY_TO_ADD:
            best, count = more, tried
    # Rare answers leave the test of fit too weak to notice a missing factor. A direct comparison still does.
    while (more := extracted(count + 1)) and fits_exactly(more.fit) and _is_worth_it(best, more):
        best, count = more, count + 1
    while best.structure.latents <= first.structure.latents and not fits_exactly(best.fit):
        fewer = extracted(count := count - 1)
        if fewer is None or _elasticity(fewer, best) > ELASTICITY_TO_KEEP:
            break
        best = fewer
    return best


def _is_worth_it(smaller: Scored, larger: Scored) -> bool:
    """The noise suits the average pair. Those within a factor are more precise, by about the root of the blur."""
    gain = smaller.fit.deviance - larger.fit.deviance
    cost = larger.score - smaller.score + gain
    return larger.structure.latents > smaller.structure.latents and gain * larger.fit.data.blur**0.5 > cost


def _elasticity(smaller: Scored, larger: Scored) -> float:
    before, after = dispersion(smaller.fit) - 1, dispersion(larger.fit) - 1
    # With as many factors, whichever fits better wins.
    added = max(1 - smaller.structure.latents / larger.structure.latents, 1e-9)
    return (1 - after / before) / added if before else 0.0


def _assigned(scorer: Scorer, factors: int) -> Scored | None:
    """Each column goes to the factor on which it loads most; a factor needs two columns."""
    data = scorer.data
    p = len(data.names)
    pattern = np.abs(promax(principal_axes(data.matrix, factors)))
    pattern[pattern < max(SMALLEST_LOADING, min(3 / np.sqrt(data.rows), 0.4))] = 0
    pattern[:, np.bincount(pattern.argmax(1), pattern.any(1), factors) < 2] = 0
    loadings = [(p + int(pattern[column].argmax()), int(column)) for column in np.flatnonzero(pattern.any(1))]
    nodes = sorted({factor for factor, _ in loadings})
    structure = Structure(p, [*loadings, *combinations(nodes, 2)], dict.fromkeys(nodes, 1))
    if not nodes:
        return None
    return scorer.score(structure, carry_over(Proposal(structure), Structure(p, [], {}), data.covariance))


def core_nodes(structure: Structure, scorer: Scorer) -> list[int]:
    """The latents, and the columns that are known to be no indicators; causes first."""
    known = scorer.constraints
    columns = [c for c in range(structure.columns) if known and known.forbids(known.rules.unnamed, c)]
    causes = [column for column in columns if structure.parents[column].isdisjoint(structure.sizes)]
    return [node for node in structure.order if node in structure.sizes or node in causes]


def with_latent_graph(factors: Scored, scorer: Scorer, rows: float) -> Scored:
    """Keep the arrows among the factors that are worth their cost in a sample of this many rows."""
    structure, judge = factors.structure, Scorer(scorer.data.with_rows(rows), scorer.constraints)
    restarts = 3 * (structure.latents <= moves.FEW_VARIABLES)
    sparse = moves.reorder(structure, factors.fit.completed, judge, core_nodes(structure, scorer), restarts)
    return scorer.attempt(Proposal(scorer.constraints.enforce(sparse) if scorer.constraints else sparse), factors)
