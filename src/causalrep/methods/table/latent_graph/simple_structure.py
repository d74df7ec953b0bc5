"""A factor model as a start for the search: each column measures one latent."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from causalrep.measure.scales.count import choose_count, with_count
from causalrep.measure.scales.factor_model import FactorModel, factor_model
from causalrep.methods.table.latent_graph import moves
from causalrep.methods.table.latent_graph.scoring import Proposal, Scored, Scorer, carry_over
from causalrep.methods.table.latent_graph.structure import Structure
from causalrep.stats.fit_indices import SLACK, dispersion, fits_exactly


def simple_structure(scorer: Scorer, latents: int | None = None) -> Scored | None:
    """Return the columns assigned to freely correlated factors, or None where there is no factor."""
    solution = with_count(scorer.data, latents) if latents else (choose_count(scorer.data) or [None])[0]
    found = solution and without_cross_loadings(factor_model(scorer.data, solution, merge=False), scorer)
    return found if latents or found is None else with_weak_factors(found, scorer)


def with_weak_factors(factors: Scored, scorer: Scorer) -> Scored:
    """Return the model with further factors, if one with them fits exactly and pays for them.

    Where a model fits exactly there is no misfit to mistake for a factor, so the likelihood decides.
    """
    best, count = factors, factors.structure.latents
    while dispersion(best.fit) > SLACK and (count := count + 1) <= best.structure.latents + 2:
        more = simple_structure(scorer, count)
        if more and fits_exactly(more.fit):
            gain = best.fit.deviance - more.fit.deviance
            # The noise suits the average pair. Those within a factor are more precise, by about the root of the blur.
            best = more if gain * scorer.data.blur**0.5 > more.score - best.score + gain else best
    return best


def without_cross_loadings(model: FactorModel, scorer: Scorer) -> Scored:
    """Return the fit in which each item has only its own scale, and other columns are unrelated."""
    data, p = scorer.data, len(scorer.data.names)
    loadings = [
        (p + int(home), data.names.index(name)) for name, home in zip(model.data.names, model.home) if home >= 0
    ]
    nodes = np.unique([factor for factor, _ in loadings]).tolist()
    structure = Structure(p, [*loadings, *combinations(nodes, 2)], dict.fromkeys(nodes, 1))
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
