"""`programmes` beside the usual analyses of a screen, on pathways planted in real cells.

Run it as `screens_peers.py CELLS.h5ad COLUMN LABEL,LABEL,...`: raw counts, and the labels in `obs` of untreated cells.
The peers are written here from their descriptions, and are told the true number of programmes.
"""

from __future__ import annotations

import sys
from itertools import permutations
from typing import NamedTuple

import anndata
import networkx as nx
import numpy as np
import pandas as pd
from common import print_table, timed
from scipy import stats
from scipy.special import logsumexp
from sklearn.cluster import AgglomerativeClustering
from sklearn.decomposition import NMF
from sklearn.metrics import adjusted_rand_score

import causalrep
from causalrep.simulate import Pathway

SEEDS, LEVEL, FEWEST_GENES = 5, 0.05, 3
SIZES = [(4, 12_000), (8, 12_000), (4, 3000)]  # programmes, cells
# The nested effects model's rates of false and of missed effects.
FALSE, MISSED = 0.05, 0.2


class Answer(NamedTuple):
    members: list[list[str]]  # each programme's perturbations
    genes: np.ndarray  # (programmes, genes) which belong to it
    above: np.ndarray | None = None  # [upper, lower]


def expression(screen: pd.DataFrame) -> pd.DataFrame:
    counts = screen.drop(columns="guide")
    return np.log1p(counts.div(counts.sum(axis=1), axis=0) * counts.sum(axis=1).median())


def welch(values: pd.DataFrame, guides: pd.Series, groups: list[list[str]]) -> tuple[np.ndarray, np.ndarray]:
    """Return t (groups, columns) against the control, and which pass at a false discovery rate of 5%."""
    tests = [stats.ttest_ind(values[guides.isin(own)], values[guides == "control"], equal_var=False) for own in groups]
    p = np.nan_to_num([test.pvalue for test in tests], nan=1)
    return np.nan_to_num([test.statistic for test in tests]), stats.false_discovery_control(p, axis=1) < LEVEL


def active(values: pd.DataFrame, guides: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return the perturbations that move several genes, and their t."""
    names = np.array(sorted(set(guides) - {"control"}))
    t, moved = welch(values, guides, [[name] for name in names])
    is_active = moved.sum(1) >= FEWEST_GENES
    return names[is_active], t[is_active]


def clustering(screen: pd.DataFrame, count: int) -> Answer:
    names, t = active(values := expression(screen), screen["guide"])
    labels = AgglomerativeClustering(min(count, len(names)), metric="correlation", linkage="average").fit_predict(t)
    members = [list(names[labels == label]) for label in np.unique(labels)]
    return Answer(members, welch(values, screen["guide"], members)[1])


def factorisation(screen: pd.DataFrame, count: int) -> Answer:
    """Each active perturbation goes to the factor that it moves most. Spare factors take up the cells' own states."""
    names, _ = active(values := expression(screen), screen["guide"])
    model = NMF(count + 6, init="nndsvda", tol=1e-3, max_iter=1000, random_state=0)
    usage = pd.DataFrame(model.fit_transform(values), values.index)
    factors = np.abs(welch(usage, screen["guide"], [[name] for name in names])[0]).argmax(1)
    used = np.unique(factors)
    # A factor's largest weights are just the commonest genes, so its genes are those that correlate most with it.
    correlations = np.nan_to_num(stats.zscore(usage[used].to_numpy()).T @ stats.zscore(values.to_numpy()))
    ranks = stats.rankdata(-np.abs(correlations), axis=1)
    return Answer([list(names[factors == factor]) for factor in used], ranks <= 14)  # the true size


def nested_effects(screen: pd.DataFrame, count: int) -> Answer:
    """Markowetz et al. 2005 on the clusters' genes: a greedy search for the likeliest transitive graph."""
    members, moved, _ = clustering(screen, count)
    evidence = np.where(moved, np.log((1 - MISSED) / FALSE), np.log(MISSED / (1 - FALSE)))

    def attached(reach: np.ndarray) -> np.ndarray:  # (programmes + 1, genes); the last row is for none
        return np.vstack([reach.T @ evidence, np.zeros(moved.shape[1])])

    reach = np.eye(len(members), dtype=bool)
    while True:
        wider = (reach | np.outer(reach[:, a], reach[b]) for a, b in permutations(range(len(members)), 2))
        best = max([reach, *wider], key=lambda graph: logsumexp(attached(graph), axis=0).sum())
        if best is reach:
            return Answer(members, attached(reach).argmax(0) == np.arange(len(members))[:, None], reach)
        reach = best


def programmes(screen: pd.DataFrame, count: int) -> Answer:
    result = causalrep.discover(screen, env="guide", control="control", counts=True, resamples=0, jobs=1)
    latents, columns = result.graph.latents, screen.columns.drop("guide")
    arrows = {(edge.source, edge.target) for edge in result.graph.links() if edge.directed}
    return Answer(
        [[name for name, hit in result.targets.items() if hit[:1] == [latent]] for latent in latents],
        result.loadings.reindex(columns, fill_value=0).to_numpy().T != 0,
        np.array([[(a, b) in arrows for b in latents] for a in latents]),
    )


def ancestors(adjacency: np.ndarray) -> set[tuple[int, int]]:
    return set(nx.transitive_closure(nx.DiGraph(adjacency != 0)).edges)


def score(answer: Answer, truth: Pathway) -> dict[str, float]:
    """A found programme stands for the true one that most of its perturbations hit."""
    true = {name: -1 if target is None else target for name, target in truth.targets.items()}
    found = {name: k for k, own in enumerate(answer.members) for name in own}
    stands_for = [max(hit := [true[name] for name in own] or [-1], key=hit.count) for own in answer.members]
    overlaps = np.zeros(len(truth.loadings))
    for k, genes in zip(stands_for, answer.genes):
        if k >= 0:
            own = truth.loadings[k] != 0
            overlaps[k] = max(overlaps[k], 2 * (own & genes).sum() / (own.sum() + genes.sum()))
    figures = {
        "grouping (ARI)": adjusted_rand_score(list(true.values()), [found.get(name, -1) for name in true]),
        "genes (F1)": overlaps.mean(),
    }
    if answer.above is None:
        return figures
    pairs, planted = {(stands_for[a], stands_for[b]) for a, b in ancestors(answer.above)}, ancestors(truth.weights)
    pairs = {(a, b) for a, b in pairs if a != b}
    return figures | {"pairs": len(planted), "found": len(pairs & planted), "wrong": len(pairs - planted)}


def main(path: str, column: str, labels: str) -> None:
    real = anndata.read_h5ad(path)
    untreated, rows = real.to_df()[real.obs[column].isin(labels.split(","))].reset_index(drop=True), []
    for count, size in SIZES:
        for seed in range(SEEDS):
            rng = np.random.default_rng(seed)
            cells = untreated.sample(size, random_state=rng)
            truth = Pathway.random(rng, cells, count, density=1.8 / count, idle=8)
            screen, _ = truth.plant(rng, cells)
            for method in (programmes, clustering, factorisation, nested_effects):
                answer, seconds = timed(method, screen, count)
                about = {"programmes": count, "cells": size, "method": method.__name__}
                rows.append(about | score(answer, truth) | {"seconds": seconds})
    runs = pd.DataFrame(rows).groupby(["programmes", "cells", "method"], sort=False)
    means, sums = (
        runs[["grouping (ARI)", "genes (F1)", "seconds"]].mean(),
        runs[["pairs", "found", "wrong"]].sum(min_count=1),
    )
    print_table(means.join(sums).reset_index())


if __name__ == "__main__":
    main(*sys.argv[1:])
