"""Choose between an exact graph and, for data that none fits, an approximate one."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from causalrep.errors import InputError
from causalrep.methods.table.latent_graph.scoring import Scored, Scorer
from causalrep.methods.table.latent_graph.search import search_graph
from causalrep.methods.table.latent_graph.simple_structure import simple_structure, with_latent_graph
from causalrep.progress import report
from causalrep.relate.knowledge_check import DECISIVE
from causalrep.stats.correlations import Correlations
from causalrep.stats.fit_indices import dispersion, fits_exactly, rmsea, srmr

Route = Literal["exact", "approximate"]

# The customary limits beyond which a factor model is called poor.
POOR_SRMR, POOR_RMSEA = 0.10, 0.10
# A graph that misfits too must shorten the description of the data by a quarter. Patching the factors with many
# small arrows does not: each costs about what it saves. Finding a truly different structure does.
CLEARLY_SHORTER = 0.75
# A search that is neither this much shorter nor this close to exact fit is only patching, and is cut short.
ON_TRACK, NEARLY_EXACT_RMSEA = 0.85, 0.025


class Found(NamedTuple):
    scored: Scored
    route: Route
    orientable: bool = True  # whether the arrows missing between latents are missing in the data too


def find_structure(data: Correlations, latents: int | None = None, route: Route | None = None) -> Found:
    """The graph of the correlations, with this many `latents` and by this `route` if they are given."""
    scorer = Scorer(data)
    report("Extracting factors")
    factors = simple_structure(scorer)
    if factors and route == "approximate" and latents is None:
        return approximate(factors, scorer)
    if route != "approximate":
        found = _better_route(factors, scorer, may_approximate=route is None)
        if latents in (None, found.scored.structure.latents):
            return found
    counted = simple_structure(scorer, latents) if latents else None
    if counted:
        return approximate(counted, scorer)
    if latents is None or route is not None:
        return _better_route(factors, scorer, may_approximate=False)
    raise InputError(
        f"These columns do not split into {latents} latents with at least two columns each. "
        f"Left to itself, the search finds {found.scored.structure.latents}: change --latents or leave it out."
    )


def _better_route(factors: Scored | None, scorer: Scorer, may_approximate: bool) -> Found:
    if factors is None:
        return Found(search_graph(scorer), "exact")
    start = with_latent_graph(factors, scorer, scorer.data.rows)
    if not may_approximate or fits_exactly(start.fit) or not _describes_the_data(factors):
        searched = search_graph(scorer, [start])
        stands = start.fit.df > 0 and fits_exactly(start.fit) and start.score < searched.score + _lost(start, searched)
        return Found(start if stands else searched, "exact")
    length = _description_length(start)

    def on_track(scored: Scored) -> bool:
        is_as_sparse = len(scored.structure.arrows) < len(start.structure.arrows) / CLEARLY_SHORTER
        is_nearly_exact = is_as_sparse and rmsea(scored.fit) < NEARLY_EXACT_RMSEA
        return is_nearly_exact or _description_length(scored) < ON_TRACK * length

    searched = search_graph(scorer, [start], on_track)
    if fits_exactly(searched.fit):
        margin = DECISIVE + _lost(start, searched)
        wins = rmsea(factors.fit) > POOR_RMSEA or _description_length(searched) < length - margin
    else:
        wins = _description_length(searched) < CLEARLY_SHORTER * length
    return Found(searched, "exact") if wins else approximate(factors, scorer)


def _lost(factors: Scored, searched: Scored) -> float:
    """To explain an identified factor away takes decisive evidence: in few rows, a chain is nearly as good.

    Coarse answers blur what tells the two apart, and leave the chain as much cheaper. So it takes more with them.
    """
    structure = factors.structure
    identified = sum(len(structure.neighbours(latent)) >= 4 for latent in structure.sizes)
    return DECISIVE * factors.fit.data.blur * max(identified - searched.structure.latents, 0)


def _describes_the_data(factors: Scored) -> bool:
    """Whether the residual correlations are small, once sampling error is allowed for."""
    data = factors.fit.data
    return factors.fit.df > 0 and srmr(factors.fit) ** 2 - data.blur**2 / data.rows < POOR_SRMR**2


def _description_length(scored: Scored) -> float:
    """-2 log marginal likelihood, if misfit is spread over all correlations as extra variance (Wu and Browne 2015)."""
    fit, inflation = scored.fit, dispersion(scored.fit)
    return float(max(fit.df, 0) * np.log(inflation) + fit.deviance / inflation + scored.score - fit.deviance)


def approximate(factors: Scored, scorer: Scorer) -> Found:
    """An arrow no larger than the model's own misfit is no evidence, so rows count for less by the dispersion."""
    sparse = with_latent_graph(factors, scorer, scorer.data.rows / dispersion(factors.fit))
    return Found(sparse, "approximate", orientable=sparse.score <= factors.score)
