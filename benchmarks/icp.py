"""`icp`: `speed` beside causalicp, `errors` over 500 simulations, and `real FOLDER` on college_distance and sachs."""

from __future__ import annotations

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table, timed

import causalrep
from causalrep.benchmark.peers import PEERS
from causalrep.simulate import ShiftingSystem

NOISES = {
    "Gaussian": np.random.Generator.standard_normal,
    "t, 3 df": lambda rng, shape: rng.standard_t(3, shape) / 3**0.5,
    "exponential": lambda rng, shape: rng.exponential(size=shape) - 1,
}
# The noise, the rows in each environment, and whether the target is binary.
SETTINGS = [
    ("Gaussian", [300] * 4, False),
    ("t, 3 df", [300] * 4, False),
    ("exponential", [300, 30, 30, 10], False),
    ("Gaussian", [300] * 4, True),
]


def system(rng: np.random.Generator, columns: int, environments: int) -> tuple[ShiftingSystem, str]:
    """The target stands mid-way and has a parent. Each environment changes half of the other columns."""
    target = f"x{columns // 2 + 1}"
    while not (true := ShiftingSystem.random(rng, columns)).parents(target):
        pass
    others = [name for name in true.names if name != target]
    return true.with_changes(rng, [rng.permutation(others)[: columns // 2] for _ in range(environments - 1)]), target


def ours(table: pd.DataFrame, target: str, **options: object) -> causalrep.Result:
    return causalrep.discover(table, env="env", target=target, resamples=0, **options)


def speed(seeds: str = "10") -> None:
    peer, runs = PEERS["causalicp"].algorithm("causalicp", np.inf).load(), []
    for rng in map(np.random.default_rng, range(int(seeds))):
        true, target = system(rng, 12, 5)
        table, parents = true.sample(rng, 500), set(true.parents(target))
        ours(table, target)
        result, seconds = timed(ours, table, target)
        theirs, their_seconds = timed(peer, table, {"env": "env", "target": target}, 0)
        answers = {
            "icp": (set(result.details["parents"]), seconds),
            "causalicp": (set(theirs.graph.parents(target)), their_seconds),
        }
        runs += [(k, len(got & parents) / len(parents), bool(got - parents), t) for k, (got, t) in answers.items()]
    means = pd.DataFrame(runs, columns=["method", "recall", "any false parent", "seconds"]).groupby("method").mean()
    print_table(means.assign(ratio=means["seconds"] / means["seconds"]["icp"]).reset_index())


def errors(seeds: str = "500") -> None:
    lines = []
    for noise, rows, binary in SETTINGS:
        runs = []
        for rng in map(np.random.default_rng, range(int(seeds))):
            true, target = system(rng, 6, len(rows))
            found = ours(true.sample(rng, rows, NOISES[noise], target if binary else None), target).details
            parents, named = true.parents(target), set(found["parents"])
            inside = [low <= parents.get(name, 0) <= high for name, (low, high) in found["intervals"].items()]
            recall = len(named & set(parents)) / len(parents)
            runs.append((bool(named - set(parents)), bool(inside) and all(inside), not inside, recall))
        lines.append(("binary" if binary else "continuous", noise, str(rows), *np.mean(runs, 0)))
    header = ["target", "noise", "rows", "any false parent", "all intervals cover", "no set invariant", "recall"]
    print_table(pd.DataFrame(lines, columns=header))


def real(folder: str) -> None:
    college = pd.read_csv(Path(folder, "college_distance", "data.csv"))
    far, degree = college.pop("distance"), college.pop("education") >= 16
    college = pd.get_dummies(college.replace({"ethnicity": {"other": "_other"}}), drop_first=True, dtype=int)
    result = ours(college.assign(env=far >= far.median(), degree=degree), "degree")
    print(result, *(f"{key}: {result.details[key]}" for key in ("p_values", "intervals")), sep="\n")

    sachs, truth = pd.read_csv(Path(folder, "sachs", "data.csv")), Path(folder, "sachs", "truth.json").read_text()
    known, conditions, lines = json.loads(truth), sachs.pop("condition"), []
    for target in sachs:
        spared = conditions.map(lambda condition, target=target: target not in known["targets"][condition])
        table = np.log(sachs).assign(env=conditions)[spared]
        result = ours(table, target)
        published, named = " ".join(a for a, b in known["edges"] if b == target), " ".join(result.details["parents"])
        lines.append((target, published, result.details["accepted_count"], result.check("invariance").statistic, named))
    header = ["target", "published parents", "accepted sets", "best p-value", "parents named"]
    print_table(pd.DataFrame(lines, columns=header))


if __name__ == "__main__":
    {"speed": speed, "errors": errors, "real": real}[sys.argv[1]](*sys.argv[2:])
