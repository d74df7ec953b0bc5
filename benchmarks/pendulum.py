"""`causalvae` on the pendulum: whatif on new pictures without labels, against the renderer's true counterfactual.

Usage: python benchmarks/pendulum.py [--seeds 0 1 2] [--sheets docs/images]
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table, timed
from PIL import Image

import causalrep
from causalrep.pictures.codec.codec import Codec
from causalrep.simulate import Pendulum

TRAINING, TEST = 5000, 300
QUANTILES = (0.1, 0.35, 0.65, 0.9)
# Rows of a picture of 32, in which only this part is ever drawn.
PARTS = {"light": slice(0, 7), "pendulum": slice(7, 24), "shadow": slice(24, 32)}


def without_causal_layer(result: causalrep.Result) -> causalrep.Result:
    """The same trained networks with no arrow, so that a setting reaches the decoder and nothing else changes."""
    return replace(result, graph=replace(result.graph, edges=()))


def interventions(result: causalrep.Result, scenes: Pendulum) -> Iterator[dict]:
    """Errors and changes in grey levels of 255."""
    before, codec, flat = scenes.pictures(), Codec.of(result.arrays), without_causal_layer(result)
    redrawn = 255 * codec.decode(codec.encode(before))
    for concept, values in scenes.factors().items():
        for value in values.quantile(QUANTILES):
            true = scenes.pictures({concept: value})
            drawn = {
                "causalvae": result.whatif(before, {concept: value}).pictures,
                "no causal layer": flat.whatif(before, {concept: value}).pictures,
                "floor": 255 * codec.decode(codec.encode(true)),
            }
            row = {"set": concept}
            for name, pictures in drawn.items():
                errors = pictures - true.astype(float)
                row |= {f"squared: {name}": np.square(errors).mean(), f"absolute: {name}": np.abs(errors).mean()}
            for part, rows in PARTS.items():
                row[f"moved: {part}"] = np.abs(drawn["causalvae"] - redrawn)[:, rows].mean()
                row[f"moved: {part}, true"] = np.abs(true - before.astype(float))[:, rows].mean()
            yield row


def section(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    return table.set_index(["seed", "set"]).filter(like=f"{kind}: ").rename(columns=lambda name: name.split(": ")[1])


def error_table(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Means over the seeds, and the ratio's range."""
    errors = section(table, kind).reset_index()
    causes = errors[errors["set"].isin(["angle", "light"])]
    groups = pd.concat([errors, causes.assign(set="both causes"), errors.assign(set="all four")])
    each = groups.groupby(["set", "seed"], sort=False).mean()
    ratios = (each["causalvae"] / each["no causal layer"]).groupby("set", sort=False)
    means = each.groupby("set", sort=False).mean()
    return means.assign(ratio=ratios.mean(), lowest=ratios.min(), highest=ratios.max()).reset_index()


def write_sheets(result: causalrep.Result, scenes: Pendulum, folder: Path) -> None:
    """The first test scene, and beside it five settings: the truth, causalvae, and no causal layer, in three rows."""
    one = replace(scenes, noises=scenes.noises[:1], tints=scenes.tints[:1])
    models = result, without_causal_layer(result)
    for concept, values in scenes.factors().items():
        settings = [{concept: value} for value in values.quantile([0.05, 0.25, 0.5, 0.75, 0.95])]
        rows = [[one.pictures(setting) for setting in settings]]
        rows += [[model.whatif(one.pictures(), setting).pictures for setting in settings] for model in models]
        grid = np.array([np.concatenate([one.pictures(), *row]) for row in rows[: 2 if "shadow" in concept else 3]])
        framed = np.pad(grid, [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], constant_values=190)
        sheet = Image.fromarray(np.vstack([np.hstack(row) for row in framed]).repeat(2, 0).repeat(2, 1))
        sheet.quantize(128).save(folder / f"pendulum-{concept.replace('_', '-')}.png", optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sheets", type=Path, help="A folder for the first seed's sheets.")
    arguments, fits, rows = parser.parse_args(), [], []
    for seed in arguments.seeds:
        rng = np.random.default_rng(seed)
        data, scenes = Pendulum.random(rng, TRAINING).data(), Pendulum.random(rng, TEST)
        result, seconds = timed(causalrep.discover, data, labels=Pendulum.graph.latents, seed=seed, jobs=1)
        read, true = result.apply(scenes.pictures()).latents, scenes.factors()
        fits.append(
            {
                "seed": seed,
                "wrong edges": len(set(map(str, result.graph)) ^ set(map(str, Pendulum.graph))),
                "level": result.identifiability.level,
                "lowest R²": (1 - ((read - true) ** 2).mean() / true.var()).min(),
                "checks in doubt": ", ".join(c.name for c in result.checks if c.status in ("warn", "fail")) or "none",
                "seconds": seconds,
            }
        )
        rows += [{"seed": seed, **row} for row in interventions(result, scenes)]
        if arguments.sheets and seed == arguments.seeds[0]:
            write_sheets(result, scenes, arguments.sheets)
    table = pd.DataFrame(rows)
    print_table(pd.DataFrame(fits))
    for kind in ("squared", "absolute"):
        print(f"Mean {kind} error")
        print_table(error_table(table, kind))
    print("Mean absolute change in each part of the picture")
    print_table(section(table, "moved").groupby("set", sort=False).mean().reset_index())


if __name__ == "__main__":
    main()
