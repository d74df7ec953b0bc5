"""How often the 95% intervals of the tables hold the population's figure, on ordinal items with skipped answers."""

from __future__ import annotations

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import print_table

import causalrep

ROWS, SKIPPED, CUTS = 1500, 0.03, [-1.0, -0.1, 0.7, 1.4]
LOADINGS = np.array([0.8, 0.7, -0.7, 0.6])
COLLIDER = np.array([[0, 0, 0.5, 0], [0, 0, 0.4, 0], [0, 0, 0, 0.5], [0, 0, 0, 0]])  # [cause, effect]
GENERAL = np.array([0.8, 0.75, 0.7, 0.7])
SCALES = list("abcd")
ITEMS = [f"{scale}{k}" for scale in SCALES for k in range(len(LOADINGS))]
PATTERN = np.kron(np.eye(len(SCALES)), LOADINGS[:, None])


def correlations_of(paths: np.ndarray) -> np.ndarray:
    among = np.eye(len(paths))
    for k in range(1, len(paths)):
        among[k, :k] = among[:k, k] = paths[:k, k] @ among[:k, :k]
    return among


def answers(rng: np.random.Generator, among: np.ndarray) -> pd.DataFrame:
    covariance = PATTERN @ among @ PATTERN.T
    np.fill_diagonal(covariance, 1)
    values = np.digitize(rng.multivariate_normal(np.zeros(len(ITEMS)), covariance, ROWS), CUTS)
    return pd.DataFrame(values, columns=ITEMS).mask(rng.random(values.shape) < SKIPPED)


def covered(result: causalrep.Result, among: np.ndarray, is_hierarchy: bool) -> Iterator[tuple[str, bool]]:
    tables = {name: table.set_index(table.columns[0]) for name, table in result.tables.items()}

    def within_errors(kind: str, name: str, errors: str, true: pd.DataFrame) -> Iterator[tuple[str, bool]]:
        z = ((tables[name] - true) / tables[errors][true.columns]).loc[true.index, true.columns].to_numpy(float)
        return ((kind, abs(value) < 1.96) for value in z[np.isfinite(z)])

    def holds(row: pd.Series, name: str, true: float) -> bool:
        return bool(row[f"{name} low"] < true < row[f"{name} high"])

    tables["loadings"] = tables["loadings"][SCALES]
    yield from within_errors("loadings", "loadings", "loading_errors", pd.DataFrame(PATTERN, ITEMS, SCALES))
    true = pd.DataFrame(among, SCALES, SCALES)
    yield from within_errors("factor correlations", "factor_correlations", "factor_correlation_errors", true)
    size, count, squares = np.abs(LOADINGS).sum(), len(LOADINGS), (LOADINGS**2).sum()
    variance = size**2 + count - squares
    for _, row in tables["reliability"].iterrows():
        if row.name in SCALES:
            yield "omega", holds(row, "omega", size**2 / variance)
            yield "alpha", holds(row, "alpha", count / (count - 1) * (1 - count / variance))
        elif is_hierarchy and row["items"] == len(ITEMS):
            whole = size**2 * among.sum() + len(SCALES) * (count - squares)
            yield "omega hierarchical", holds(row, "omega_h", (size * GENERAL.sum()) ** 2 / whole)
    totals = pd.DataFrame(np.linalg.inv(np.eye(len(SCALES)) - COLLIDER), SCALES, SCALES)
    for cause, row in tables["effects"].iterrows() if "effects" in tables and not is_hierarchy else ():
        if row["depends on links"] == "no":
            yield "total effects", holds(row, "total", totals.loc[cause, row["effect"]])


def main(draws: int = 100) -> None:
    general = np.outer(GENERAL, GENERAL) + np.diag(1 - GENERAL**2)
    found = []
    for method, is_hierarchy in [("scales", False), ("scales", True), ("rlcd", False)]:
        among = general if is_hierarchy else correlations_of(COLLIDER)
        for seed in range(draws):
            table = answers(np.random.default_rng([is_hierarchy, seed]), among)
            result = causalrep.discover(table, method=method, resamples=0, jobs=1)
            names = {k: own[0].target[0] for k in result.graph.latents if (own := result.graph.indicators(k))}
            if sorted(names.values()) == SCALES:
                hits = covered(result.rename(names), among, is_hierarchy)
                found += [(result.method, kind, is_covered) for kind, is_covered in hits]
    table = pd.DataFrame(found, columns=["route", "figure", "covered"])
    print_table(table.groupby(["route", "figure"])["covered"].agg(intervals="size", coverage="mean").reset_index())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
