"""Translation between unpaired domains of digits, judged by classifiers that the method never sees.

python benchmarks/translation.py DATA [--seeds 0 1 2] [--parts mnist ablation adversarial usps] [--sheets docs/images]

DATA holds mnist/data.npz and usps_mnist/data.npz.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import print_table, timed
from digit_domains import Judge, Split, mnist_domains, usps_and_mnist
from translation_adversarial import fit_adversarial

import causalrep

Translate = Callable[[np.ndarray, str, str], np.ndarray]  # pictures, their domain, the target
SHOWN = 12


def scores(translate: Translate, split: Split, judge: Judge) -> pd.DataFrame:
    rows = []
    for source, target in permutations(split.held_out, 2):
        given, labels = split.held_out[source]
        translated = translate(given, source, target)
        (before, _), (digit, domain) = judge.sees(given), judge.sees(translated)
        row = {
            "from": source,
            "to": target,
            "same digit": np.mean(digit == before),
            "true digit": np.mean(digit == labels),
            "right domain": np.mean(domain == list(split.held_out).index(target)),
        }
        if split.are_matched:
            # The brightest channel is the stroke whatever its hue, which no source determines.
            row["stroke error"] = np.mean(np.square(translated.max(-1) / 255 - split.held_out[target][0].max(-1) / 255))
        rows.append(row)
    return pd.DataFrame(rows)


def by_likelihood(split: Split, seed: int, device: str, **options: float) -> tuple[Translate, causalrep.Result]:
    data = {"images": split.pictures, "domain": split.domains}
    result = causalrep.discover(
        data, env="domain", method="translate", resamples=0, jobs=1, seed=seed, device=device, **options
    )
    return lambda x, source, target: causalrep.translate(result, x, target, source=source).pictures, result


def save_sheets(folder: Path, name: str, result: causalrep.Result, split: Split) -> None:
    names = list(split.held_out)
    each, rng = SHOWN // len(names), np.random.default_rng(0)
    given = np.concatenate([rng.choice(split.held_out[own][0], each, replace=False) for own in names])
    data = {"images": given, "domain": np.repeat(names, each)}
    grid = np.array([given, *(causalrep.translate(result, data, own).pictures for own in names)])
    causalrep.save_sheet(folder / f"translate-{name}.png", grid, ["given", *(f"to {own}" for own in names)])
    if name == "mnist":
        drawn = causalrep.translate(result, draw=SHOWN).pictures.reshape(SHOWN, len(names), *given.shape[1:])
        causalrep.save_sheet(folder / "translate-tuples.png", drawn.swapaxes(0, 1), result.details["domains"])


def run(part: str, split: Split, judge: Judge, seed: int, arguments: argparse.Namespace) -> dict[str, object]:
    found: dict[str, object] = {}
    if part == "adversarial":
        translate, seconds = timed(fit_adversarial, split.pictures, split.domains, seed, arguments.device)
    else:
        options = {"sparsity": 0} if part == "ablation" else {}
        (translate, result), seconds = timed(by_likelihood, split, seed, arguments.device, **options)
        given = np.concatenate([pictures for pictures, _ in split.held_out.values()])
        truth = np.repeat(list(split.held_out), [len(labels) for _, labels in split.held_out.values()])
        inferred = causalrep.translate(result, given, truth[0]).rows["from"]
        found = {"changing": len(result.blocks["changing"]), "source inferred": np.mean(inferred == truth)}
        print(*(f"{check.name}: {check.status}. {check.message}" for check in result.checks), sep="\n")
        if arguments.sheets and part != "ablation" and seed == arguments.seeds[0]:
            save_sheets(arguments.sheets, part, result, split)
    print(f"\n{part}, seed {seed}:\n")
    print_table(table := scores(translate, split, judge))
    return {"part": part, "seed": seed, **table.drop(columns=["from", "to"]).mean(), **found, "seconds": round(seconds)}


def main() -> None:
    parts = ["mnist", "ablation", "adversarial", "usps"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--sheets", type=Path, help="The folder for picture sheets.")
    parser.add_argument("--device", default="cpu")
    arguments, rows = parser.parse_args(), []
    torch.set_num_threads(1)
    for make, own in ((mnist_domains, parts[:3]), (usps_and_mnist, parts[3:])):
        judge = None
        for seed in arguments.seeds if set(own) & set(arguments.parts) else ():
            split = make(arguments.data, seed)
            if judge is None or not split.are_matched:  # the MNIST judge has images of its own, whatever the seed
                judge = Judge(split, arguments.device)
            for k, (name, (pictures, labels)) in enumerate(split.held_out.items()):
                digit, domain = judge.sees(pictures)
                print(
                    f"The judge on real {name}: digit {np.mean(digit == labels):.3f}, domain {np.mean(domain == k):.3f}"
                )
            rows += [run(part, split, judge, seed, arguments) for part in own if part in arguments.parts]
    print_table(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
