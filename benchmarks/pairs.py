"""`ilcm` at several numbers of latents, and `content-style` with style that depends on content."""

from __future__ import annotations

import argparse

import numpy as np
import pandas as pd
from common import print_table, timed
from sklearn.ensemble import HistGradientBoostingRegressor

from causalrep import Result, discover
from causalrep.simulate import PairedSystem, as_pairs, matched_correlation, random_mixing, two_views, wrong_pairs

OPTIONS = {"pair": "pair", "resamples": 0, "jobs": 1}


def verdict(result: Result, seconds: float) -> dict[str, object]:
    flagged = [f"{check.name} {check.status}" for check in result.checks if check.status in ("warn", "fail")]
    return {"level": result.identifiability.level, "flagged": ", ".join(flagged), "seconds": round(seconds)}


def ilcm(latents: int, pairs: int, seed: int) -> dict[str, object]:
    rng = np.random.default_rng([seed, latents])
    system = PairedSystem.random(rng, latents, density=min(0.5, 3 / latents))
    table, z, targets = system.sample(rng, pairs)
    result, seconds = timed(discover, table, **OPTIONS)
    mcc, numbers = matched_correlation(result.latents, z, ranks=True)
    found = result.predictions["target"].iloc[::2].map(numbers | {"none": -1})
    return {
        "latents": latents,
        "seed": seed,
        "mcc": mcc,
        "arrows": np.count_nonzero(system.weights),
        "shd": wrong_pairs(result.graph, numbers, system.weights),
        "targets right": float((found == targets).mean()),
    } | verdict(result, seconds)


def explained(source: np.ndarray, target: np.ndarray) -> float:
    """The mean held-out R² of a line and, on what that leaves, boosted trees."""
    half, source = len(source) // 2, np.column_stack([source, np.ones(len(source))])
    left = target - source @ np.linalg.lstsq(source[:half], target[:half])[0]
    trees = HistGradientBoostingRegressor(early_stopping=True, random_state=0)
    errors = np.column_stack([y[half:] - trees.fit(source[:half], y[:half]).predict(source[half:]) for y in left.T])
    return float(np.mean(1 - (errors**2).mean(0) / target[half:].var(0)))


def content_style(content: int, style: int, pairs: int, seed: int) -> dict[str, object]:
    rng = np.random.default_rng([seed, content, style])
    z = two_views(rng, pairs, content, style, dependence=1.0)
    table = as_pairs(rng, z, random_mixing(rng, content + style))
    result, seconds = timed(discover, table, method="content-style", **OPTIONS)
    found, (shared, own) = result.latents[result.blocks["content"]].to_numpy()[::2], np.split(z[:, 0], [content], 1)
    return {
        "content": content,
        "style": style,
        "seed": seed,
        "size found": found.shape[1],
        "content R²": explained(found, shared),
        "R² of style's own part": explained(found, own - shared @ np.linalg.lstsq(shared, own)[0]),
    } | verdict(result, seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--pairs", type=int, default=20_000)
    parser.add_argument("--latents", type=int, nargs="*", default=[10], help="for ilcm")
    parser.add_argument("--content", type=int, nargs="*", default=[2, 5], help="for content-style, beside 5 of style")
    asked = parser.parse_args()
    if asked.latents:
        print_table(pd.DataFrame([ilcm(count, asked.pairs, seed) for count in asked.latents for seed in asked.seeds]))
    if asked.content:
        runs = [content_style(size, 5, asked.pairs, seed) for size in asked.content for seed in asked.seeds]
        print_table(pd.DataFrame(runs))
