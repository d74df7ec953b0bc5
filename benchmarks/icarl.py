"""icarl beside irm and pooled training, in a new domain where the target's effects are reversed."""

import argparse
import time

import numpy as np

import causalrep
from causalrep.simulate import SpuriousSystem

TARGETS = {"binary": 2, "three classes": 3, "continuous": 0}


def figure(predicted, y, classes):
    return np.mean(predicted == y) if classes else np.sqrt(np.mean((predicted - y) ** 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--wide", action="store_true", help="24 latents, mixed linearly, for invariant-block")
    arguments = parser.parse_args()
    print("| Target | True causes | `icarl` | `irm` | `pooled` | Seconds for `icarl` |")
    for name, classes in TARGETS.items():
        rows = []
        for seed in range(arguments.seeds):
            rng = np.random.default_rng([seed, classes])
            sizes = {"causes": 6, "unrelated": 16, "layers": 0} if arguments.wide else {"columns": 8}
            system = SpuriousSystem.random(rng, classes=classes, **sizes)
            table, later = system.sample(rng, 5, 3000, (0.2, 2.0)).table, system.sample(rng, 1, 4000, (-1.5, -1.5))
            y, figures, seconds = later.table["y"], [], []
            for method in ("icarl", "irm", "pooled"):
                began = time.process_time()
                result = causalrep.discover(table, env="env", target="y", method=method, resamples=0, jobs=1)
                seconds.append(time.process_time() - began)
                figures.append(
                    figure(result.apply(later.table.drop(columns=["env", "y"])).predictions["y"], y, classes)
                )
            rows.append([figure(later.best, y, classes), *figures, seconds[0]])
        print(f"| {name} |", " | ".join(f"{value:.3g}" for value in np.mean(rows, axis=0)), "|", flush=True)


if __name__ == "__main__":
    main()
