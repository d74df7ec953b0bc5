"""`lscale` beside `lcd`, over mechanisms, kinds of intervention and sizes."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import print_table, timed

import causalrep
from causalrep.simulate import matched_correlation, wrong_pairs
from causalrep.simulate.nonlinear_experiments import NonlinearExperiment


class Setting(NamedTuple):
    linear_share: float = 0.0  # of the mechanisms
    std: float = 2.0  # of a target, beside its usual noise
    rows: int = 5000
    latents: int = 5
    noise: float = 0.0  # a share of each column's standard deviation


SETTINGS = {
    "quadratic": Setting(),
    "half linear, targets narrowed": Setting(0.5, 0.5),
    "half linear, targets widened": Setting(0.5),
    "quadratic, 1,000 rows": Setting(rows=1000),
    "quadratic, 10% noise": Setting(noise=0.1),
    "quadratic, 8 latents": Setting(latents=8),
}


def run(setting: Setting, seed: int, method: str) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    model = NonlinearExperiment.random(rng, setting.latents, 25, changes=[(0, setting.std)])
    linear = rng.random(setting.latents) < setting.linear_share
    slopes = rng.uniform(0.5, 1, model.weights.shape) * rng.choice([-1, 1], model.weights.shape)
    model = replace(model, forms=model.forms * ~linear[:, None, None], weights=model.parents * linear[:, None] * slopes)
    table, latents = model.sample(rng, setting.rows)
    values = latents @ model.mixing
    values += setting.noise * values.std(0) * rng.normal(size=values.shape)
    data = pd.DataFrame(values).add_prefix("x").assign(env=table["env"])
    options = {"env": "env", "control": "control", "interventions": "hard", "resamples": 0, "jobs": 1}
    result, seconds = timed(causalrep.discover, data, method=method, **options)
    mcc, numbers = matched_correlation(result.latents, latents)
    shd = wrong_pairs(result.graph, numbers, model.parents)
    return {"mcc": mcc, "shd": shd, "called full": result.identifiability.level == "full", "seconds": seconds}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--methods", nargs="+", default=["lscale", "lcd"])
    arguments = parser.parse_args()
    rows = [
        {"setting": name, "method": method}
        | pd.DataFrame([run(setting, seed, method) for seed in range(arguments.seeds)]).mean().to_dict()
        for name, setting in SETTINGS.items()
        for method in arguments.methods
    ]
    print_table(pd.DataFrame(rows))
