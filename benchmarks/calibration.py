"""The level of the checks and the coverage of intervals, for answers of each kind.

    calibration.py model [DRAWS]     the true model and a wrong one, with and without calibration
    calibration.py default [DRAWS]   the default method from end to end, with all its checks
    calibration.py lavaan            beside lavaan's WLSMV, for which `Rscript` must be on the path
    calibration.py time              what calibration costs

Three traits form a chain, and each has five items.
"""

from __future__ import annotations

import subprocess
import sys
import time
from collections import Counter
from io import StringIO

import numpy as np
import pandas as pd
from common import print_table
from scipy.special import ndtri

import causalrep
from causalrep.measure.screening import Screened, screen
from causalrep.methods.table.calibrated import calibrate_path
from causalrep.methods.table.checks import check_fit
from causalrep.stats.calibration import calibrate, factor_directions
from causalrep.stats.factors import extract
from causalrep.stats.fit_indices import fit_indices
from causalrep.stats.path_model import PathFit, PathModel, maximise
from causalrep.study import read_study

ITEMS, LINK = 15, 0.5
NAMES = [f"x{j}" for j in range(ITEMS)]
HOMES, LOADINGS = np.arange(ITEMS) // 5, np.tile([0.8, 0.6, 0.75, 0.65, 0.7], 3)
TRAITS = LINK ** np.abs(np.subtract.outer(range(3), range(3)))
WEIGHTS = np.r_[LOADINGS, LINK, LINK]
FIVE_POINT = np.array([-1.4, -0.6, 0.2, 1.0]) + np.linspace(-0.5, 0.5, ITEMS)[:, None]
MIXED = ndtri(np.resize([0.15, 0.5, 0.85, 0.3, 0.7, 0.9], ITEMS))[:, None]
RARE = -ndtri(np.resize([0.03, 0.05, 0.1, 0.07], ITEMS))[:, None]
# Rows, the thresholds of the first so many items, and the share of answers skipped.
KINDS = {
    "binary, 10% to 85% yes": (1000, MIXED, 0.0),
    "binary, 3% to 10% yes": (2000, RARE, 0.0),
    "five-point": (500, FIVE_POINT, 0.0),
    "five-point, 30% skipped": (1000, FIVE_POINT, 0.3),
    "binary and continuous, 10% skipped": (1000, MIXED[:8], 0.1),
    "continuous, 30% skipped": (1000, MIXED[:0], 0.3),
    "binary and five-point, 300 rows": (300, np.where(np.arange(ITEMS)[:, None] % 2, FIVE_POINT, MIXED), 0.0),
}
LAVAAN = """
suppressMessages(library(lavaan)); x <- read.csv(file("stdin"))
scale <- function(name, items) paste(name, "=~", paste0("x", items, collapse = "+"))
fitted <- function(model) sem(model, x, ordered = names(x), missing = if (anyNA(x)) "pairwise" else "listwise")
true <- fitted(paste(scale("a", 0:4), scale("b", 5:9), scale("c", 10:14), "b ~ a", "c ~ b", sep = "\n"))
wrong <- fitMeasures(fitted(scale("g", 0:14)), c("rmsea.robust", "cfi.robust"))
cat(standardizedSolution(true)$se[1:17], fitMeasures(true, "chisq.scaled"), wrong)
"""


def answers(kind: str, seed: int) -> pd.DataFrame:
    rng, (rows, cuts, skipped) = np.random.default_rng(seed), KINDS[kind]
    traits = rng.normal(size=(rows, 3)) @ np.linalg.cholesky(TRAITS).T
    values = traits[:, HOMES] * LOADINGS + rng.normal(size=(rows, ITEMS)) * np.sqrt(1 - LOADINGS**2)
    values[:, : len(cuts)] = (values[:, : len(cuts), None] > cuts).sum(2)
    return pd.DataFrame(np.where(rng.random(values.shape) < skipped, np.nan, values), columns=NAMES)


def screened_of(table: pd.DataFrame) -> Screened:
    return screen(read_study(table, causalrep.Options()))


def fitted(screened: Screened, traits: int) -> PathFit:
    """The chain of three traits, or one trait for all items."""
    homes, hidden = HOMES % traits, ITEMS + np.arange(traits)
    sources, targets = np.r_[hidden[homes], hidden[:-1]], np.r_[np.arange(ITEMS), hidden[1:]]
    effects = np.vstack([np.eye(traits)[homes] * LOADINGS[:, None], np.eye(traits)])
    start = effects @ TRAITS[:traits, :traits] @ effects.T
    np.fill_diagonal(start, 1)
    model = PathModel(ITEMS + traits, sources, targets, tuple((k,) for k in hidden))
    return maximise(model, screened.correlations.select(NAMES), start)


def judged(table: pd.DataFrame) -> dict[tuple[str, str], float]:
    screened = screened_of(table)
    true, wrong, data = fitted(screened, 3), fitted(screened, 1), screened.correlations
    calibration, figures = calibrate_path(screened, true), {}
    for way, indices, covariance, of_wrong in [
        ("normal theory", fit_indices(true), None, fit_indices(wrong)),
        ("calibrated", *calibration, calibrate_path(screened, wrong).indices),
    ]:
        weights, errors = true.standardised(covariance)
        covered = np.abs(weights - WEIGHTS) < ndtri(0.975) * errors
        figures |= {
            ("passes", way): check_fit(indices).status == "pass",
            ("p < 0.05", way): indices["p_value"] < 0.05,
            ("loadings covered", way): covered[:ITEMS].mean(),
            ("links covered", way): covered[ITEMS:].mean(),
            ("one factor fails", way): check_fit(of_wrong).status == "fail",
            ("its RMSEA", way): of_wrong["rmsea"],
        }
    loadings = extract(data.covariance, 3, data.noise + 0.5, data.noise, tolerance=1e-4).loadings
    matrix = np.where(np.eye(ITEMS), 1, loadings @ loadings.T)
    free = calibrate(screened, data, matrix, factor_directions(loadings), 63).indices
    return figures | {("passes with all cross-loadings", "calibrated"): check_fit(free).status == "pass"}


def model(draws: int = 200) -> None:
    for kind in KINDS:
        print(kind)
        print_table(pd.DataFrame([judged(answers(kind, seed)) for seed in range(draws)]).mean().pipe(_by_way))


def _by_way(means: pd.Series) -> pd.DataFrame:
    return pd.Series(means.to_dict()).unstack(0).reset_index(names="")


def default(draws: int = 40) -> None:
    rows = []
    for kind in KINDS:
        results = [causalrep.discover(answers(kind, seed), resamples=0, jobs=1) for seed in range(draws)]
        alarms = [[check.name for check in each.checks if check.status in ("warn", "fail")] for each in results]
        rows.append(
            {
                "answers": kind,
                "exact route": np.mean([each.details["route"] == "exact" for each in results]),
                "three latents": np.mean([len(each.graph.latents) == 3 for each in results]),
                "model_fit passes": np.mean(["model_fit" not in names for names in alarms]),
                "no extra edge": np.mean(is_right := [len(each.graph.edges) == len(WEIGHTS) for each in results]),
                "alarm without one": np.mean([bool(names) for names, right in zip(alarms, is_right) if right]),
                "any alarm": np.mean([bool(names) for names in alarms]),
                "alarms": dict(Counter(name for names in alarms for name in names)),
            }
        )
    print_table(pd.DataFrame(rows))


def lavaan() -> None:
    rows = []
    for kind in list(KINDS)[:4]:
        table = answers(kind, 0)
        printed = subprocess.check_output(["Rscript", "-e", LAVAAN], input=table.to_csv(index=False), text=True)
        *errors, chi_square, rmsea, cfi = np.genfromtxt(StringIO(printed))
        true = fitted(screened := screened_of(table), 3)
        (indices, covariance), wrong = calibrate_path(screened, true), calibrate_path(screened, fitted(screened, 1))
        ratios = true.standardised(covariance)[1] / errors
        rows.append(
            {
                "answers": kind,
                "errors over lavaan's": f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})",
                "χ²": f"{indices['chi_square']:.0f} / {chi_square:.0f}",
                "one factor: RMSEA": f"{wrong.indices['rmsea']:.3f} / {rmsea:.3f}",
                "CFI": f"{wrong.indices['cfi']:.2f} / {cfi:.2f}",
            }
        )
    print_table(pd.DataFrame(rows))


def seconds() -> None:
    rng = np.random.default_rng(0)
    for rows, items in [(20_000, 50), (500, 240), (20_000, 240)]:
        values = np.repeat(rng.normal(size=(rows, items // 10)), 10, axis=1) + rng.normal(size=(rows, items))
        screened = screened_of(pd.DataFrame(np.digitize(values, [-1.5, -0.5, 0.5, 1.5])))
        data, k = screened.correlations, items // 10
        loadings = extract(data.covariance, k, data.noise + 0.5, data.noise).loadings
        matrix, df = np.where(np.eye(items), 1, loadings @ loadings.T), ((items - k) ** 2 - items - k) // 2
        start = time.process_time()
        indices = calibrate(screened, data, matrix, factor_directions(loadings), df).indices
        print(f"{rows:,} x {items}: {time.process_time() - start:.2f} s, χ²/df {indices['chi_square'] / df:.3f}")


if __name__ == "__main__":
    {"model": model, "default": default, "lavaan": lavaan, "time": seconds}[sys.argv[1]](*map(int, sys.argv[2:]))
