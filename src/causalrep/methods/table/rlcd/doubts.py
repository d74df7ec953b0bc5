"""Ways in which a graph can fit exactly and still mislead."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.errors import listing
from causalrep.graph import Graph
from causalrep.measure.linear_scores import LinearGaussian
from causalrep.methods.table.latent_graph.naming import Named
from causalrep.methods.table.latent_graph.scoring import Scored
from causalrep.methods.table.rlcd.confounding import UNSEEN_CAUSES, check_hidden_causes
from causalrep.result import Check
from causalrep.study import Study

# The customary floor of a loading. Below it, two latents part only if their columns' correlations (a loading's square)
# are some 20 standard errors: the tetrad that tells them apart is a product of two, of which a fraction is at stake.
WEAK_LOADING, CLEAR_CORRELATION = 0.4, 20
# Faults too slight to show leave edges under this weight. One needs so many standard errors to be no accident.
SLIGHT_WEIGHT, CLEAR_EDGE = 0.15, 5
# The share of a latent's variance in its most extreme 1% of rows is 0.08 if it is Gaussian, and 0.23 if exponential.
EXTREME_ROWS, CARRIED = 0.01, 0.3
# Under this, that 1% is too few rows to judge by.
FEWEST_ROWS = 500


def checks(estimate: Estimate[LinearGaussian], scored: Scored, named: Named, study: Study) -> tuple[Check, ...]:
    return (
        *check_indicators(named.graph, scored.fit.data.rows),
        *check_outliers(estimate, study),
        *check_hidden_causes(scored, named),
        *check_slight_edges(named.graph),
        UNSEEN_CAUSES,
    )


def check_slight_edges(graph: Graph) -> Iterator[Check]:
    """A little noise or curvature in a variable lets a slight edge bypass it, and chance adds slight ones anywhere."""
    edges, doubtful = graph.structural_edges(), []
    # A cross-loading counts too, unless it belongs to a block's arbitrary rotation and so has no standard error.
    loadings = (edge for latent in graph.latents for edge in graph.indicators(latent))
    edges += [edge for edge in loadings if edge.standard_error and len(graph.parents(edge.target)) > 1]
    for edge in edges:
        size, is_bypass = abs(edge.weight or 0), set(graph.neighbours(edge.source)) & set(graph.neighbours(edge.target))
        if size < SLIGHT_WEIGHT and (is_bypass or size < CLEAR_EDGE * (edge.standard_error or 0)):
            doubtful.append(edge)
    if doubtful:
        message = (
            f"The weight of {listing(doubtful, 4)} is under {SLIGHT_WEIGHT}, which chance, a little noise or a "
            "slight curve could give. Do not rely on it before new rows confirm it."
        )
        ends = tuple(name for name in graph.latents if any(name in (edge.source, edge.target) for edge in doubtful))
        yield Check("slight_edges", "warn", float(len(doubtful)), message, latents=ends)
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
        yield Check("indicator_strength", "warn", least, message, latents=tuple(weak))
    else:
        yield Check("indicator_strength", "pass", least, f"Every latent's median loading is {least:.2f} or more.")


def check_outliers(estimate: Estimate[LinearGaussian], study: Study) -> Iterator[Check]:
    """A few rows that are far out in many columns at once make a latent of their own."""
    is_continuous = all(column.kind == "continuous" for column in study.columns)
    if not (estimate.graph.latents and is_continuous and study.covariance is None and study.rows >= FEWEST_ROWS):
        return
    scores = estimate.model.transform(study.take(study.spaced_rows))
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
    yield Check("outliers", "warn", worst, message, latents=(latent,))
