"""Coverage of the effects' intervals, and how often the checks of a trial alarm: python benchmarks/trial_effects.py"""

from collections import Counter

import numpy as np
import pandas as pd

import causalrep

CHECKS = ("hidden_common_cause", "balance", "dropout", "item_bias")
# (total, direct, mediated) where a causes b with weight 0.5.
TRUE = {("drug", "a"): [0.8], ("drug", "b"): [0.4, 0, 0.4], ("talk", "a"): [0], ("talk", "b"): [0.5, 0.5, 0]}


def fitted(seed, rows=900, effect=0.5, hidden=0.0, talk=0.5, cross=0.0):
    """Three arms and two scales of five items, with a declared cause and 3% of the answers skipped."""
    rng = np.random.default_rng(seed)
    arm = rng.choice(["none", "drug", "talk"], rows)
    noise = rng.multivariate_normal([0, 0], [[1, hidden], [hidden, 1]], rows)
    a = 0.8 * (arm == "drug") + noise[:, 0]
    b = effect * a + talk * (arm == "talk") + np.sqrt(1 - effect**2) * noise[:, 1]
    own = np.repeat(np.eye(2), 5, axis=1)
    loadings = 0.7 * own + (1 - own) * rng.normal(0, cross, own.shape)
    items = np.c_[a - a.mean(), b - b.mean()] @ loadings + 0.7 * rng.normal(size=(rows, 10))
    table = pd.DataFrame(
        np.digitize(items, [-1.2, -0.4, 0.4, 1.2]), columns=[f"{s}{k}" for s in "ab" for k in range(5)]
    )
    table = table.mask(rng.random(table.shape) < 0.03).assign(arm=arm, age=rng.normal(size=rows))
    result = causalrep.discover(table, env="arm", control="none", causes="age", resamples=0, jobs=1)
    return result.rename({name: result.graph.indicators(name)[0].target[0] for name in result.graph.latents})


def alarms(result):
    return [check.name for check in result.checks if check.name in CHECKS and check.status == "warn"]


def valid(seeds, cross):
    covered, alarmed = {"total": [], "direct": [], "mediated": []}, Counter()
    for result in (fitted(seed, cross=cross) for seed in range(seeds)):
        alarmed.update(alarms(result) + ["any"] * bool(alarms(result)))
        effects = result.tables["arm_effects"].set_index(["arm", "outcome"])
        for pair in TRUE.keys() & set(effects.index):
            row = effects.loc[pair]
            for part, true in zip(covered, TRUE[pair]):
                covered[part].append(row[f"{part} low"] <= true <= row[f"{part} high"])
    print(
        f"{seeds} trials, cross-loadings of s.d. {cross}. Coverage:",
        {part: f"{np.mean(own):.1%} of {len(own)}" for part, own in covered.items()},
    )
    print("Alarms:", dict(alarmed))


def confounded(seeds, talk):
    results = [fitted(seed, effect=0.0, hidden=0.5, talk=talk) for seed in range(seeds)]
    arrows = sum(bool(set(map(str, result.graph)) & {"a -> b", "b -> a"}) for result in results)
    flagged = sum("hidden_common_cause" in alarms(result) for result in results)
    print(f"Hidden cause, talk moves b by {talk}: of {seeds}, {flagged} flagged and {arrows} with a wrong arrow")


if __name__ == "__main__":
    valid(200, cross=0.0)
    valid(200, cross=0.05)
    confounded(40, talk=0.5)
    confounded(40, talk=0.0)
