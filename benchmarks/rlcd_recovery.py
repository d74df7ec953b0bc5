"""How often rlcd returns the true skeleton from a population covariance, and the rank test's level."""

from __future__ import annotations

import numpy as np
import pandas as pd
from common import print_table

import causalrep
from causalrep.options import Options
from causalrep.simulate import LinearModel, as_items, measurement_graph, random_dag, random_hierarchy, skeleton_f1
from causalrep.stats import correlate, rank_test
from causalrep.study import read_study

FAMILIES = {
    "12 columns, no latent": lambda rng: random_dag(rng, 12, 0.25),
    "6 latents in a random DAG, 4 columns each": lambda rng: measurement_graph(rng, 6, 4, 0.5),
    "tree of 5 covers of 1 or 2": lambda rng: random_hierarchy(rng, 5),
    "tree of 4 covers of 1 to 3": lambda rng: random_hierarchy(rng, 4, largest=3),
}


def recovery(graphs: int = 50) -> None:
    runs = []
    for name, draw in FAMILIES.items():
        scores = []
        for rng in map(np.random.default_rng, range(1000, 1000 + graphs)):
            true = draw(rng)
            found = causalrep.discover(LinearModel.random(rng, true).covariance(), n=10**7, resamples=0)
            scores.append(skeleton_f1(found.graph, true))
        runs.append((name, f"{scores.count(1.0)} of {graphs}", float(np.mean(scores))))
    print_table(pd.DataFrame(runs, columns=["graphs", "exact", "mean F1"]))


def level(samples: int = 2000) -> None:
    rng, runs = np.random.default_rng(0), []
    for kind in ("continuous", "five-point, 3% skipped"):
        rejected = 0
        for _ in range(samples):
            table = LinearModel.random(rng, measurement_graph(rng, 2, 4, 1.0)).sample(rng, 1000)
            data = correlate(read_study(table if kind == "continuous" else as_items(rng, table, 5, 0.03), Options()))
            rejected += rank_test(data, data.names[:2], data.names[2:], 1).p_value < 0.05
        runs.append((kind, rejected / samples))
    print_table(pd.DataFrame(runs, columns=["columns", "rejected at 5%"]))


if __name__ == "__main__":
    level()
    recovery()
