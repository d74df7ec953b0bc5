"""The tables themselves."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from causalrep.graph import Graph
from causalrep.measure.scales.count import SALIENT
from causalrep.measure.screening import Screened
from causalrep.methods.table.tables.figures import Estimated, Figures
from causalrep.methods.table.tables.solution import Solution, alpha
from causalrep.result.panels import Listing
from causalrep.stats.correlations import Correlations
from causalrep.stats.influence import perturbed

# A standard error from so many draws is good to 7%, which widens an interval by 1%.
DRAWS = 100
INTERVALS = "Low and high bound a 95% interval, which takes the structure as given."

Found = dict[str, Estimated]


def describe(
    screened: Screened,
    solutions: Callable[[Iterable[Correlations]], Iterator[Solution]],
    graph: Graph,
    rotating: Collection[str] = (),
    keep_errors: bool = False,
) -> tuple[Graph, list[Listing]]:
    """Return the graph with correlations and standard errors on its edges, and its tables.

    Args:
        screened: The table's correlations.
        solutions: Gives the fitted solution, and then one for each of the correlations that it is given.
        graph: What the confirm step left of the fitted graph.
        rotating: The latents that are determined only up to a rotation.
        keep_errors: Whether the edges' own standard errors stand.
    """
    fits = solutions(perturbed(screened, DRAWS))
    figures = Figures(graph, next(fits), rotating)
    found = figures.estimated(fits)
    graph = figures.annotated(found, keep_errors)
    tables = [
        _reliability(figures, found, screened),
        *_loadings(figures, found, graph),
        *_correlations(figures, found),
        *edge_tables(figures, found, graph),
        _residuals(figures, found),
    ]
    return graph, [replace(table, decimals=table.decimals or 2) for table in tables if table.rows]


def edge_tables(figures: Figures, found: Found, graph: Graph) -> list[Listing]:
    """Return the tables `effects` and `links`."""
    return [_effects(figures, found, graph), _links(figures, found)]


def cells(*parts: object) -> list[str | float | None]:
    """One row from names, numbers and arrays. JSON has no NaN."""
    flat = (cell for part in parts for cell in (part.ravel().tolist() if isinstance(part, np.ndarray) else [part]))
    return [None if isinstance(cell, float) and not np.isfinite(cell) else cell for cell in flat]  # type: ignore[misc]


def with_limits(name: str) -> list[str]:
    return [name, f"{name} low", f"{name} high"]


def _loadings(figures: Figures, found: Found, graph: Graph) -> list[Listing]:
    loadings, communalities = found["loadings"], found["communalities"]
    used = np.flatnonzero(loadings.values.any(0))
    header = ["item", "scale", *(graph.latents[k] for k in used), "communality"]

    def rows(pattern: np.ndarray, shares: np.ndarray) -> list[list[str | float | None]]:
        return [cells(item, figures.homes.get(item, ""), *own) for item, *own in zip(figures.items, pattern, shares)]

    errors = np.where(loadings.values == 0, np.nan, loadings.errors)
    for k, latent in enumerate(graph.latents):
        for edge in graph.indicators(latent):
            errors[figures.items.index(edge.target), k] = edge.standard_error or np.nan
    return [
        Listing(
            name="loadings",
            title="Loadings",
            caption=f"The standardised pattern, in bold from {SALIENT}. With oblique factors, one may exceed 1. "
            + "The graph fixes those without an arrow at zero. " * bool((loadings.values[:, used] == 0).any())
            + "The communality is the share of an item's variance that the hidden variables account for.",
            header=header,
            rows=rows(loadings.values[:, used], communalities.values),
            salient=SALIENT,
        ),
        Listing(
            name="loading_errors",
            title="Standard errors of the loadings",
            caption="They take the number of scales, and each item's scale, as given.",
            header=header,
            rows=rows(errors[:, used], communalities.errors),
            decimals=3,
            folded=True,
        ),
    ]


def _correlations(figures: Figures, found: Found) -> list[Listing]:
    latents, correlations = figures.graph.latents, found["correlations"]
    errors = np.where(np.eye(len(latents)), np.nan, correlations.errors)
    table = Listing(
        name="factor_correlations",
        title="Factor correlations",
        caption="Of the hidden variables themselves, free of measurement error. Their scores correlate differently.",
        header=["factor", *latents],
        rows=[cells(*row) for row in zip(latents, correlations.values)],
        salient=SALIENT,
    )
    of_errors = Listing(
        name="factor_correlation_errors",
        title="Standard errors of the factor correlations",
        caption="They allow for the error of the loadings.",
        header=table.header,
        rows=[cells(*row) for row in zip(latents, errors)],
        decimals=3,
        folded=True,
    )
    return [table, of_errors] if len(latents) > 1 else []


def _reliability(figures: Figures, found: Found, screened: Screened) -> Listing:
    intervals, scales = found["reliability"].bounded_interval(), figures.scales
    is_higher = np.array([latent not in figures.homes.values() for latent in scales], bool)
    intervals[~is_higher, 1] = np.nan
    kinds = {0: "omega", 2: "alpha", 1: "omega_h"} if is_higher.any() else {0: "omega", 2: "alpha"}
    raw = np.array([_alpha_of_answers(screened, *keyed) for keyed in scales.values()]).reshape(-1, 1)
    has_raw = bool(np.isfinite(raw).any())
    caption = "Of the sum of each scale's standardised items, with the reversed ones keyed. Omega is omega total."
    if is_higher.any():
        caption += " For a higher variable the sum is of all items below it, "
        caption += "and omega_h (hierarchical) is its share of the variance."
    if any(column.kind != "continuous" for column in screened.study.columns):
        caption += " Omega and alpha are ordinal: they describe the normal variables behind the answers."
    caption += " Raw alpha is Cronbach's, for the sum of the answers as coded." * has_raw
    return Listing(
        name="reliability",
        title="Reliability",
        caption=f"{caption} {INTERVALS}",
        header=["scale", "items", "reversed", *(h for kind in kinds.values() for h in with_limits(kind))]
        + ["raw alpha"] * has_raw,
        rows=[
            cells(latent, len(items), int((keys < 0).sum()), own[list(kinds)], of_answers[: int(has_raw)])
            for (latent, (items, keys)), own, of_answers in zip(scales.items(), intervals, raw)
        ],
    )


def _alpha_of_answers(screened: Screened, items: list[str], keys: np.ndarray) -> float:
    """From each pair's table of answers. NaN unless all items are ordinal, and every pair was answered."""
    sums = screened.pairs.sums
    number = {} if sums is None else {screened.study.names[j]: k for k, j in enumerate(sums.ordinal)}
    if sums is None or not number.keys() >= set(items):
        return np.nan
    own = [number[item] for item in items]
    tables, levels = sums.tables[own][:, :, own], np.nan_to_num(sums.levels[own])
    counts, totals = tables.sum((1, 3)), np.einsum("ikjl,ik->ij", tables, levels)
    if counts.min() < 2:
        return np.nan
    products = np.einsum("ikjl,ik,jl->ij", tables, levels, levels)
    return alpha((products - totals * totals.T / counts) / (counts - 1), keys)


def _effects(figures: Figures, found: Found, graph: Graph) -> Listing:
    arrows, totals = {(edge.source, edge.target): edge for edge in graph if edge.directed}, found["totals"]
    rows = []
    for (pair, is_open), total in zip(figures.effects.items(), totals.interval()):
        direct = np.array([0.0, np.nan, np.nan])
        if (edge := arrows.get(pair)) and edge.weight is not None:
            direct = Estimated(
                np.array(edge.weight), np.array(edge.standard_error or np.nan), totals.quantile
            ).interval()
        is_only_path = np.isclose(direct[0], total[0], rtol=0, atol=1e-9)
        rows.append(cells(*pair, direct, direct if is_only_path else total, "yes" if is_open else "no"))
    return Listing(
        name="effects",
        title="Direct and total effects",
        caption="Standardised, and along arrows only. Where an effect depends on links, it would change with the "
        f"direction of an undirected link, which its interval does not allow for. {INTERVALS}",
        header=["cause", "effect", *with_limits("direct"), *with_limits("total"), "depends on links"],
        rows=rows,
    )


def _links(figures: Figures, found: Found) -> Listing:
    return Listing(
        name="links",
        title="Correlations of the links",
        caption="The partial correlation holds fixed what causes either end or has an undirected link to it. "
        + INTERVALS,
        header=["from", "link", "to", *with_limits("correlation"), *with_limits("partial")],
        rows=[
            cells(edge.source, "→" if edge.directed else "—", edge.target, own)
            for edge, own in zip(figures.given, found["links"].bounded_interval())
        ],
        folded=True,
    )


def _residuals(figures: Figures, found: Found) -> Listing:
    pairs = zip(figures.solution.residuals, found["residuals"].bounded_interval())
    return Listing(
        name="correlated_residuals",
        title="Correlated residuals",
        caption=f"Items that share more than their scales, as near-duplicates do. {INTERVALS}",
        header=["item", "other item", *with_limits("correlation")],
        rows=[cells(*sorted(pair), own) for pair, own in sorted(pairs, key=lambda entry: -abs(entry[1][0]))],
    )
