"""Waves and diaries: the lagged effect and its interval, wrong arrows under broken assumptions, and the cost."""

from __future__ import annotations

import argparse
import tracemalloc
from collections.abc import Callable

import numpy as np
import pandas as pd
from common import print_table, timed
from scipy.linalg import solve_discrete_lyapunov

import causalrep
from causalrep.simulate.diaries import LAGGED, diary, states

DESIGN = {"time": "day", "series": "person"}
QUICK = {"resamples": 0, "jobs": 1}
VARIANCES = solve_discrete_lyapunov(LAGGED.T, np.eye(3)).diagonal()
EFFECT = LAGGED[0, 1] * np.sqrt(VARIANCES[0] / VARIANCES[1])
PASSING = np.r_[0.7 * np.eye(3), [[0, 0.7, 0.7]]]
LASTING = np.block([[LAGGED, np.zeros((3, 1))], [np.array([[0, 0.4, 0.4, 0.7]])]])


def leaving(rng: np.random.Generator) -> pd.DataFrame:
    table = diary(rng, states(rng, 1000, 5))
    leaves = (table.filter(regex=r"b\d").mean(axis=1) > 3.5) & (rng.random(len(table)) < 0.5)
    return table[leaves.groupby(table.person).cumsum() <= leaves]


BROKEN: dict[str, Callable[[np.random.Generator], pd.DataFrame]] = {
    "effects take half a step": lambda rng: diary(rng, states(rng, 100, 80, 1.5 * LAGGED)[:, ::2]),
    "a passing common cause": lambda rng: diary(rng, states(rng, 100, 40, shocks=PASSING)),
    "a lasting common cause": lambda rng: diary(rng, states(rng, 100, 40, LASTING)[:, :, :3]),
    "people high in a trait leave": leaving,
}


def judged(table: pd.DataFrame) -> dict[str, float]:
    """Only a -> b is true within people, at any lag, and only a -- c between them."""
    result = causalrep.discover(table, **DESIGN, **QUICK)
    letter = {latent: own.abs().idxmax()[0] for latent, own in result.loadings.items()}
    arrows = [e for e in result.graph.links() if e.directed and e.source != e.target]
    wrong = [e for e in arrows if (letter.get(e.source), letter.get(e.target)) != ("a", "b")]
    alarms = [
        c for c in result.checks if c.name in ("sampling_rate", "attrition", "stationarity") and c.status != "pass"
    ]
    lagged = result.tables["lagged"].replace(letter).set_index(["from", "to"])
    effect, error = lagged.loc[[("a", "b")], ["effect", "standard error"]].iloc[0]
    between = [{letter.get(e.source), letter.get(e.target)} == {"a", "c"} for e in result.between]
    return {
        "drawn": len(arrows) > len(wrong),
        "bias": effect - EFFECT,
        "covered": abs(effect - EFFECT) < 1.96 * error,
        "wrong arrow": bool(wrong),
        "unflagged": any(not any(c.touches(e.source) or c.touches(e.target) for c in alarms) for e in wrong),
        "alarm": bool(alarms),
        "found between": any(between),
        "false between": not all(between),
    }


def cost(people: int, times: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    table = diary(rng, states(rng, people, times))
    plain = timed(causalrep.discover, table.drop(columns=["day", "person"]), **QUICK)[1]
    seconds = timed(causalrep.discover, table, **DESIGN, **QUICK)[1]
    tracemalloc.start()
    causalrep.discover(table, **DESIGN, **QUICK)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return {"people": people, "occasions": times, "no design (s)": plain, "over time (s)": seconds, "peak (MB)": peak}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    sizes = {
        f"{people} × {times}": lambda rng, size=(people, times): diary(rng, states(rng, *size))
        for people, times in [(2000, 3), (1000, 5), (100, 40), (1, 500)]
    }
    means = {
        name: pd.DataFrame([judged(make(np.random.default_rng(seed))) for seed in seeds]).mean()
        for name, make in (sizes | BROKEN).items()
    }
    table = pd.DataFrame(means).T
    print_table(table.loc[list(sizes)].reset_index(names="people × occasions"))
    print_table(table.loc[list(BROKEN), ["wrong arrow", "unflagged", "alarm"]].reset_index(names="case"))
    print_table(pd.DataFrame([cost(*size) for size in [(200, 50), (2000, 50), (200, 500)]]).astype(object))
