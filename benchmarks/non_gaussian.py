"""gin beside causal-learn's GIN, and lingam beside DirectLiNGAM. Needs the extra `peers`."""

from __future__ import annotations

from itertools import combinations

import lingam
import networkx as nx
import numpy as np
import pandas as pd
from causallearn.search.HiddenCausal.GIN.GIN import GIN
from common import print_table, timed, timed_apart

import causalrep
from causalrep.graph import Graph
from causalrep.simulate import LinearModel, measurement_graph, random_dag
from causalrep.simulate.linear import skewed

TIME_LIMIT = 200.0


def our_clusters(table: pd.DataFrame) -> list[set[str]]:
    result = causalrep.discover(table, method="gin", resamples=0)
    return [{edge.target for edge in result.graph.indicators(latent)} for latent in result.details["order"]]


def peer_clusters(table: pd.DataFrame) -> list[set[str]]:
    return [set(table.columns[cluster]) for cluster in GIN(table.to_numpy())[1]]


def pairs_in_order(found: list[set[str]], true: Graph) -> float:
    """The share of pairs of true clusters that are both found exactly, and in the right order."""
    order = nx.topological_sort(nx.DiGraph((edge.source, edge.target) for edge in true.structural_edges()))
    clusters = [{edge.target for edge in true.indicators(latent)} for latent in order]
    pairs = combinations(clusters, 2)
    return float(np.mean([a in found and b in found and found.index(a) < found.index(b) for a, b in pairs]))


def gin(seeds: int = 3) -> None:
    runs = []
    for rng in map(np.random.default_rng, range(seeds)):
        model = LinearModel.random(rng, measurement_graph(rng, 3, 3, 1.0))
        small = model.sample(rng, 1000, skewed)
        for method, table in [
            (our_clusters, small),
            (peer_clusters, small),
            (our_clusters, model.sample(rng, 10**6, skewed)),
        ]:
            found, seconds = timed_apart(TIME_LIMIT, method, table)
            runs.append(
                (method.__name__, len(table), found is not None, pairs_in_order(found or [], model.graph), seconds)
            )
    table = pd.DataFrame(runs, columns=["method", "rows", "share finished", "pairs in order", "seconds"])
    print_table(table.groupby(["method", "rows"], as_index=False).mean())


def our_arrows(table: pd.DataFrame) -> set[tuple[str, str]]:
    return {(e.source, e.target) for e in causalrep.discover(table, method="lingam", resamples=0).graph if e.directed}


def peer_arrows(table: pd.DataFrame) -> set[tuple[str, str]]:
    weights = lingam.DirectLiNGAM().fit(table).adjacency_matrix_
    return {(table.columns[parent], table.columns[child]) for child, parent in np.argwhere(weights)}


def direct_lingam(seeds: int = 5) -> None:
    runs = []
    for rng in map(np.random.default_rng, range(seeds)):
        model = LinearModel.random(rng, random_dag(rng, 20, 0.15))
        table, true = model.sample(rng, 2000, skewed), {(edge.source, edge.target) for edge in model.graph}
        for method in (our_arrows, peer_arrows):
            found, seconds = timed(method, table)
            runs.append((method.__name__, 2 * len(found & true) / (len(found) + len(true)), seconds))
    print_table(pd.DataFrame(runs, columns=["method", "arrow F1", "seconds"]).groupby("method", as_index=False).mean())


if __name__ == "__main__":
    for warm_up in (our_arrows, our_clusters):  # imports are not part of a fit
        warm_up(pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3))))
    direct_lingam()
    gin()
