"""Graph error against rows: the algorithm of Squires et al. beside the likelihood, on 5 latents behind 10 columns.

The paper's algorithm is told the number of latents, and the threshold on its weights that serves it best at each size.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from common import print_table
from threadpoolctl import threadpool_limits

import causalrep
from causalrep.methods.interventions.lcd.algebra import iterative_difference_projection
from causalrep.simulate import Experiment, matched_correlation, wrong_pairs

SEEDS, SIZES, THRESHOLDS = 30, (250, 790, 2500, 7900, 25_000, 79_000, 250_000), np.geomspace(0.01, 0.5, 15)


def paper(table: pd.DataFrame, true: Experiment, latents: np.ndarray) -> list[int]:
    covariances = np.array([part.drop(columns="env").cov() for _, part in table.groupby("env")])
    solution = iterative_difference_projection(covariances[0], covariances[1:])
    numbers = matched_correlation(table.drop(columns="env") @ solution.encoder.T, latents)[1]
    place = np.argsort([numbers[k] for k in range(len(numbers))])
    wrong = [(np.abs(solution.weights[np.ix_(place, place)]) > cut) != (true.weights != 0) for cut in THRESHOLDS]
    return [int(np.triu(each | each.T, 1).sum()) for each in wrong]


def likelihood(table: pd.DataFrame, true: Experiment, latents: np.ndarray) -> int:
    result = causalrep.discover(table, env="env", control="control", interventions="hard", resamples=0)
    return wrong_pairs(result.graph, matched_correlation(result.latents, latents)[1], true.weights)


def main() -> None:
    runs = []
    for rows in SIZES:
        theirs, ours = [], []
        for rng in map(np.random.default_rng, range(SEEDS)):
            true = Experiment.random(rng, 5, 10, density=0.75)
            table, latents = true.sample(rng, rows)
            theirs.append(paper(table, true, latents))
            ours.append(likelihood(table, true, latents))
        runs.append((rows, np.mean(theirs, 0).min(), np.mean(ours)))
    print_table(pd.DataFrame(runs, columns=["rows an environment", "paper: wrong pairs", "likelihood: wrong pairs"]))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
