"""rlcd beside causal-learn's RLCD, and its cost in columns and in rows. Needs the extra `peers`."""

from __future__ import annotations

import numpy as np
import pandas as pd
from causallearn.search.HiddenCausal.RLCD import RLCD
from common import print_table, timed, timed_apart

import causalrep
from causalrep.graph import Edge, Graph
from causalrep.measure.screening import screen
from causalrep.methods.table.rlcd.method import find_structure
from causalrep.options import Options
from causalrep.simulate import LinearModel, measurement_graph, skeleton_f1
from causalrep.study import read_study

SEEDS = 4
TIME_LIMIT = 20.0  # seconds; only the seeds on which the peer finishes are compared


def ours(table: pd.DataFrame) -> Graph:
    return causalrep.discover(table, resamples=0).graph


def ours_resampled(table: pd.DataFrame) -> Graph:
    return causalrep.discover(table, jobs=1).graph


def peer(table: pd.DataFrame) -> Graph:
    found = RLCD(table.to_numpy(), node_names=list(table.columns))
    names, linked = found.all_vars, np.asarray(found.adjacency) != 0
    edges = tuple(Edge(names[i], names[j], directed=False) for i, j in np.argwhere(np.triu(linked | linked.T, 1)))
    return Graph(tuple(name for name in names if name not in table.columns), tuple(table.columns), edges)


def model(seed: int, latents: int, items: int, density: float) -> tuple[LinearModel, np.random.Generator]:
    rng = np.random.default_rng(seed)
    return LinearModel.random(rng, measurement_graph(rng, latents, items, density)), rng


def beside_the_peer() -> None:
    runs = []
    for seed in range(SEEDS):
        true, rng = model(seed, 5, 4, 0.3)
        table = true.sample(rng, 2000)
        if (theirs := timed_apart(TIME_LIMIT, peer, table))[0] is None:
            continue
        outcomes = {"peer": theirs} | {method.__name__: timed(method, table) for method in (ours, ours_resampled)}
        for name, (found, seconds) in outcomes.items():
            runs.append((name, *(skeleton_f1(found, true.graph, among) for among in (False, True)), seconds))
    print(f"The peer finished {len(runs) // 3} of {SEEDS} runs on 20 columns within {TIME_LIMIT:.0f} s.")
    if runs:
        means = pd.DataFrame(runs, columns=["method", "F1", "F1 among latents", "seconds"]).groupby("method").mean()
        print_table(means.assign(**{"peer's time / this": means["seconds"]["peer"] / means["seconds"]}).reset_index())


def on_a_wide_table() -> None:
    runs = []
    for seed in range(SEEDS):
        true, rng = model(seed, 30, 8, 0.08)
        found, seconds = timed(ours, true.sample(rng, 10_000))
        runs.append((240, *(skeleton_f1(found, true.graph, among) for among in (False, True)), seconds))
    table = pd.DataFrame(runs, columns=["columns", "F1", "F1 among latents", "seconds"])
    print_table(table.groupby("columns", as_index=False).mean())


def by_rows() -> None:
    runs = []
    for rows in (1000, 1_000_000):
        for seed in range(SEEDS):
            true, rng = model(seed, 5, 4, 0.45)
            table = true.sample(rng, rows)
            screened, one_pass = timed(screen, read_study(table, Options()))
            runs.append((rows, one_pass, timed(find_structure, screened, None, False)[1], timed(ours, table)[1]))
    table = pd.DataFrame(runs, columns=["rows", "pass to fit (s)", "search (s)", "whole call (s)"])
    print_table(table.groupby("rows", as_index=False).mean())


if __name__ == "__main__":
    ours(pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3))))  # imports are not part of a fit
    by_rows()
    on_a_wide_table()
    beside_the_peer()
