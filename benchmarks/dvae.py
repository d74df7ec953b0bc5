"""Double perturbations that were never run: the error of `dvae` beside that of adding the single effects."""

from __future__ import annotations

import argparse
from itertools import combinations

import numpy as np
import pandas as pd
from common import print_table, timed

from causalrep import discover
from causalrep.simulate import Screen

KINDS = ["polynomial", "saturating", "gated", "rectified"]


def run(kind: str, doubles: int, seed: int, cells: int, resamples: int) -> dict[str, object]:
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    screen = Screen.random(rng, 5, 100, kind)  # type: ignore[arg-type]
    pairs = rng.permutation(["+".join(pair) for pair in combinations(screen.perturbations, 2)]).tolist()
    table, _ = screen.sample(rng, cells, ["control", *screen.perturbations, *pairs[:doubles]])
    options = {"env": "env", "control": "control", "seed": seed, "resamples": resamples, "jobs": 1}
    result, seconds = timed(discover, table, method="dvae", **options)
    unseen, means = pairs[doubles:], table.groupby("env").mean()
    truth = np.array([screen.mean(rng, pair) for pair in unseen])
    added = np.array([means.loc[pair.split("+")].sum() - means.loc["control"] for pair in unseen])
    found = result.combine(*unseen)
    model, shrunk, additive = (
        np.sqrt(np.mean((np.asarray(own) - truth) ** 2)) for own in (found.network, found.predicted, added)
    )
    # Each perturbation has a programme of its own, so a latent is known by the one that hits it.
    hit = {result.targets[name][0]: own.target for name, own in screen.perturbations.items() if result.targets[name]}
    ancestors = np.linalg.matrix_power(screen.parents + np.eye(5), 5) > 0
    right = sum(bool(ancestors[hit[edge.target], hit[edge.source]]) for edge in result.graph)
    return {
        "interaction": kind,
        "doubles run": doubles,
        "additive error": additive,
        "dvae error": model,
        "ratio": model / additive,
        "ratio once shrunk": shrunk / additive,
        "latents": len(result.graph.latents),
        "targets told apart": len(hit),
        "true links": int(ancestors.sum() - 5),
        "found": right,
        "false": len(result.graph.edges) - right,
        "seconds": round(seconds),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--doubles", type=int, nargs="+", default=[0, 4], help="how many of the ten pairs are run")
    parser.add_argument("--cells", type=int, default=1000, help="in each condition")
    parser.add_argument("--resamples", type=int, default=0)
    asked = parser.parse_args()
    seeds = range(asked.first_seed, asked.first_seed + asked.seeds)
    for doubles in asked.doubles:
        for kind in asked.kinds:
            print_table(pd.DataFrame([run(kind, doubles, seed, asked.cells, asked.resamples) for seed in seeds]))
