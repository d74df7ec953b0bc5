"""From pixels alone: `tdrl` on balls joined by springs, and `ilcm` on a circuit. Neither is told the latents' number.

Usage: python benchmarks/scenes.py [balls] [circuit] [--seeds 0 1] [--sheets docs/images]
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table, timed

from causalrep import Result, discover
from causalrep.pictures.png import save_sheet
from causalrep.simulate import Balls, Circuit, matched_correlation, wrong_pairs

CLIPS, FRAMES, PAIRS = 200, 100, 10_000
QUICK = {"resamples": 0, "jobs": 1}
Sheets = dict[str, tuple]  # the pictures, and their rows' and columns' labels


def verdict(result: Result, seconds: float) -> dict[str, object]:
    flagged = [f"{check.name} {check.status}" for check in result.checks if check.status in ("warn", "fail")]
    return {"level": result.identifiability.level, "flagged": ", ".join(flagged), "seconds": round(seconds)}


def recovery(result: Result, z: np.ndarray) -> tuple[dict[str, object], dict[str, int]]:
    mcc, numbers = matched_correlation(result.latents, z, ranks=True)
    figures = {
        "codes": result.arrays["codec.axes"].shape[1],
        "latents": len(result.graph.latents),
        "mcc": mcc,
        "Pearson mcc": matched_correlation(result.latents, z)[0],
    }
    return figures, numbers


def traversals(result: Result, numbers: dict[str, int]) -> np.ndarray:
    """The report's sheet, with its rows in the order of the true variables."""
    return result.arrays["sheet.traversals"][[result.graph.latents.index(n) for n in sorted(numbers, key=numbers.get)]]


def balls(seed: int) -> tuple[dict[str, object], Sheets]:
    rng = np.random.default_rng(seed)
    scene = Balls.random(rng)
    video, z = scene.sample(rng, CLIPS, FRAMES)
    result, seconds = timed(discover, video, time="t", series="clip", seed=seed, **QUICK)
    figures, numbers = recovery(result, z)
    names = [f"{axis} of {ball}" for ball in ("red", "yellow", "green", "blue", "violet") for axis in "xy"]
    moved = traversals(result, numbers)[:, ::3].swapaxes(0, 1)
    sheets = {
        "frames": (video["images"][None, :10], [], [f"t = {t}" for t in range(10)]),
        "traversals": (moved, ["low", "median", "high"], [names[k] for k in sorted(numbers.values())]),
    }
    return figures | {"springs' F1": scene.spring_f1(result.graph, numbers)} | verdict(result, seconds), sheets


def circuit(seed: int) -> tuple[dict[str, object], Sheets]:
    pairs, z, targets = Circuit().sample(np.random.default_rng(seed), PAIRS)
    result, seconds = timed(discover, pairs, pair="pair", seed=seed, **QUICK)
    figures, numbers = recovery(result, z)
    found = result.predictions["target"].iloc[::2].map(numbers | {"none": -1})
    figures |= {"shd": wrong_pairs(result.graph, numbers, Circuit.parents), "targets right": (found == targets).mean()}
    shown = np.concatenate([np.flatnonzero(targets == k)[:2] for k in range(4)])
    actions = [f"set {Circuit.names[k]}" for k in targets[shown]]
    sheets = {
        "pairs": (pairs["images"][np.array([2 * shown, 2 * shown + 1])], ["before", "after"], actions),
        "traversals": (traversals(result, numbers), [Circuit.names[k] for k in sorted(numbers.values())], []),
    }
    return figures | verdict(result, seconds), sheets


SCENES = {"balls": balls, "circuit": circuit}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", choices=[*SCENES, []], help="Default: both.")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--sheets", type=Path, help="A folder for the first seed's sheets.")
    asked = parser.parse_args()
    for scene in asked.scenes or SCENES:
        runs = [SCENES[scene](seed) for seed in asked.seeds]
        print_table(pd.DataFrame([{"seed": seed} | figures for seed, (figures, _) in zip(asked.seeds, runs)]))
        for name, sheet in runs[0][1].items() if asked.sheets else ():
            save_sheet(asked.sheets / f"{scene}-{name}.png", *sheet)
