"""`modalities` on a simulated experiment that is read out twice, beside `lcd` on its first modality alone.

python benchmarks/modalities.py [--runs 10]
"""

from __future__ import annotations

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from common import print_table, timed

import causalrep
from causalrep.simulate import Experiment

LATENTS, COLUMNS, NOISE = 4, {"rna": 60, "protein": 25}, 0.3
DESIGN = {"env": "env", "control": "control", "interventions": "hard", "resamples": 0}


def wrong_arrows(result: causalrep.Result, system: Experiment) -> int:
    """Missing and false ones, with each latent known by the perturbation that hits it alone."""
    number = {hit[0]: system.targets[label][0] for label, hit in result.targets.items() if len(hit) == 1}
    found = {(number.get(edge.target, edge.target), number.get(edge.source, edge.source)) for edge in result.graph}
    return len(found ^ set(map(tuple, np.argwhere(system.weights).tolist())))


def run(seed: int, rows: int, shift: float) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    system = Experiment.random(rng, LATENTS, LATENTS, kind=None)
    system = replace(system, mixing=np.eye(LATENTS)).with_interventions(
        rng, [(i,) for i in range(LATENTS)], shift=shift
    )
    tables, truth = {}, []
    for name, columns in COLUMNS.items():
        env, latents = system.draw_latents(rng, rows)
        values = np.column_stack([latents, rng.normal(size=len(env))]) @ rng.normal(size=(LATENTS + 1, columns))
        tables[name] = pd.DataFrame(values + NOISE * rng.normal(size=values.shape)).add_prefix(name).assign(env=env)
        truth.append(latents)
    result, seconds = timed(causalrep.discover, tables, **DESIGN)
    scores = result.latents[result.blocks["shared"]].to_numpy()

    def mcc(found: np.ndarray, true: np.ndarray) -> float:
        return np.abs(np.corrcoef(true.T, found.T)[:LATENTS, LATENTS:]).max(1, initial=0).mean()

    return {
        "count right": len(result.blocks["shared"]) == LATENTS,
        "mcc within": np.mean(list(map(mcc, np.split(scores, 2), truth))),
        "mcc across": mcc(scores, np.vstack(truth)),
        "wrong arrows": wrong_arrows(result, system),
        "from rna alone": wrong_arrows(causalrep.discover(tables["rna"], **DESIGN), system),
        "seconds": seconds,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    seeds, lines = range(parser.parse_args().runs), []
    for rows, shift in ((1500, 1.0), (1500, 0.0), (200, 1.0)):
        means = pd.DataFrame([run(seed, rows, shift) for seed in seeds]).mean()
        lines.append({"rows": str(rows), "shift": shift, **means})
    print_table(pd.DataFrame(lines))
