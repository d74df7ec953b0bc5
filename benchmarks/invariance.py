"""`--env` on items: its fits and latent means beside lavaan's, its speed, and its errors on simulated groups.

    python benchmarks/invariance.py lavaan [questionnaire.csv COLUMN]
    python benchmarks/invariance.py speed
    python benchmarks/invariance.py errors [SEEDS]

`lavaan` needs Rscript with lavaan. The file has items and a column of groups, and adds a row to the simulated ones.
"""

from __future__ import annotations

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import print_table, timed
from confirmatory import from_r

from causalrep import Result, discover

LAVAAN = """
suppressMessages(library(lavaan)); given <- commandArgs(TRUE); rows <- read.csv(given[1]); model <- readLines(given[2])
steps <- read.csv(given[3], colClasses = "character"); words <- function(text) strsplit(text, " ")[[1]]; found <- NULL
for (k in seq_len(nrow(steps))) {
  seconds <- system.time(fit <- cfa(model, rows, group = "group", meanstructure = TRUE, std.lv = TRUE, se = "none",
    ceq.simple = TRUE, group.equal = words(steps$equal[k]), group.partial = words(steps$free[k])))[[1]]
  found <- rbind(found, c(fitMeasures(fit, c("chisq", "df", "cfi", "rmsea", "srmr")), seconds = seconds))
}
table <- parTable(fit); table$group <- lavInspect(fit, "group.label")[table$group]
write.csv(table[c("lhs", "op", "rhs", "group", "est")], given[4]); write.csv(found)
"""
EQUAL = {"configural": "", "metric": "loadings", "scalar": "loadings intercepts"}
SIZES = [(8, 500, 5, 8), (8, 5000, 5, 8), (50, 200, 5, 5), (500, 200, 5, 5), (8, 1000, 12, 10)]
FIVE_ANSWERS = [-1.2, -0.4, 0.4, 1.2]


def simulated(
    seed: int, groups: int, rows: int, scales: int, items: int, cuts: list[float] | None = None, bias: str = ""
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Return the table, and the true means and standard deviations (groups, scales). `bias` is that of x0_0."""
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(groups), rows)
    means, deviations = rng.normal(0, 0.4, (groups, scales)), rng.uniform(0.8, 1.2, (groups, scales))
    means, deviations = means - means.mean(0), deviations / np.sqrt((deviations**2).mean(0))
    z = means[group] + deviations[group] * (rng.normal(size=(len(group), scales + 1)) @ _shared(scales))
    loadings, own = rng.uniform(0.55, 0.8, scales * items), rng.permutation(np.linspace(-1, 1, groups))[group]
    values = np.repeat(z, items, 1) * loadings + np.sqrt(1 - loadings**2) * rng.normal(size=(len(z), len(loadings)))
    values[:, 0] += {"": 0, "intercept": 0.4 * own, "loading": 0.3 * own * z[:, 0]}[bias]
    names = [f"x{scale}_{item}" for scale in range(scales) for item in range(items)]
    table = pd.DataFrame(values if cuts is None else np.digitize(values, cuts), columns=names)
    return table.assign(group=[f"g{g:02}" for g in group]), means, deviations


def _shared(scales: int) -> np.ndarray:
    return np.r_[0.8**0.5 * np.eye(scales), np.full((1, scales), 0.2**0.5)]


def fitted(table: pd.DataFrame, **options: object) -> Result:
    return discover(table, method="scales", resamples=0, jobs=1, **options)


def by_group(result: Result, column: str) -> pd.DataFrame:
    return result.tables["latent_means"].pivot(index="group", columns="scale", values=column)


def from_lavaan(table: pd.DataFrame, result: Result) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return lavaan's indices of the same models, and the parameters of the last."""
    graph = result.graph
    model = [f"{scale} =~ {' + '.join(edge.target for edge in graph.indicators(scale))}" for scale in graph.latents]
    model += [f"{a} ~~ {b}" for a, b in result.details["correlated_residuals"]]
    biased = result.tables.get("biased_items", pd.DataFrame(columns=["item", "scale", "parameter"]))
    homes = result.loadings.abs().idxmax(axis=1).value_counts()
    biased = biased[2 * biased.groupby("scale")["item"].transform("nunique") < biased["scale"].map(homes)]
    loadings = set(biased.query("parameter == 'loading'")["item"])
    free = [f"{edge.source}=~{edge.target}" for edge in graph if edge.target in loadings]
    free += [f"{item}~1" for item in set(biased["item"])]
    steps = [
        {"equal": EQUAL[name.split()[-1]], "free": " ".join(free) * name.startswith("partial")}
        for name in result.tables["invariance"]["model"]
    ]
    with TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("data.csv", "model.lav", "steps.csv", "parameters.csv")]
        rows = table[result.rows["set_aside"].isna().to_numpy()] if "set_aside" in result.rows else table
        rows.to_csv(files[0], index=False)
        files[1].write_text("\n".join(model) + "\n")
        pd.DataFrame(steps).to_csv(files[2], index=False)
        return from_r(LAVAAN, *files), pd.read_csv(files[3]).query("lhs in @graph.latents")


def compared(name: str, table: pd.DataFrame, **options: object) -> dict[str, object]:
    result, seconds = timed(fitted, table, env="group", **options)
    steps, (theirs, parameters) = result.tables["invariance"], from_lavaan(table, result)
    print_table(
        steps.iloc[:, :6].assign(**{f"lavaan's {k}": v.to_numpy() for k, v in theirs.items()}).round(4).map(str)
    )
    means, variances = (
        parameters.query(which).pivot(index="group", columns="lhs", values="est")
        for which in ("op == '~1'", "op == '~~' and lhs == rhs")
    )
    shares = by_group(result, "rows") / by_group(result, "rows").sum()
    unit = np.sqrt((shares * variances).sum())
    # The sign of a factor is lavaan's own choice.
    means = (means - (shares * means).sum()) / unit
    means *= np.sign((means * by_group(result, "mean")).sum())
    return {
        "data": name,
        "same df": (steps["df"].to_numpy() == theirs["df"].to_numpy()).all(),
        "largest gap: χ²": np.abs(steps["chi-square"].to_numpy() - theirs["chisq"].to_numpy()).max(),
        "index": np.abs(steps[["CFI", "RMSEA", "SRMR"]].to_numpy() - theirs[["cfi", "rmsea", "srmr"]].to_numpy()).max(),
        "mean": (by_group(result, "mean") - means).abs().max(axis=None),
        "sd": (by_group(result, "sd") - np.sqrt(variances) / unit).abs().max(axis=None),
        "seconds": seconds,
        "lavaan's fits": theirs["seconds"].sum(),
    }


def speed(groups: int, rows: int, scales: int, items: int) -> dict[str, object]:
    table = simulated(0, groups, rows, scales, items, FIVE_ANSWERS, "loading")[0]
    seconds, plain = timed(fitted, table, env="group")[1], timed(fitted, table.drop(columns="group"))[1]
    return {"groups": groups, "rows in each": rows, "items": scales * items, "seconds": seconds, "no design": plain}


def errors(name: str, seeds: int, rows: int = 400, **how: object) -> dict[str, object]:
    figures = []
    for seed in range(seeds):
        table, *truth = simulated(seed, 6, rows, 3, 6, **how)  # type: ignore[arg-type]
        result = fitted(table, env="group", latents=3)
        scales = result.loadings.abs().idxmax(axis=1)[[f"x{scale}_1" for scale in range(3)]]
        covered = {
            f"{figure} covered": np.mean(
                (by_group(result, f"{figure} low")[scales] < true) & (true < by_group(result, f"{figure} high")[scales])
            )
            for figure, true in zip(("mean", "sd"), truth)
        }
        found, true_bias = set(result.biased), {"x0_0"} if how.get("bias") else set()
        warned = result.check("invariance").status == "warn"
        figures.append({"found": len(found & true_bias), "false": len(found - true_bias), "warns": warned, **covered})
    return {"data": name, **pd.DataFrame(figures).mean()}


def main(part: str, *given: str) -> None:
    fitted(simulated(0, 2, 200, 2, 4)[0], env="group")  # imports are not timed
    if part == "errors":
        cases: dict[str, dict[str, object]] = {
            "continuous": {},
            "five answers": {"cuts": FIVE_ANSWERS},
            "five answers, 100 rows": {"cuts": FIVE_ANSWERS, "rows": 100},
            "two answers": {"cuts": [0.5]},
            "a biased intercept": {"cuts": FIVE_ANSWERS, "bias": "intercept"},
            "a biased loading": {"cuts": FIVE_ANSWERS, "bias": "loading"},
        }
        return print_table(pd.DataFrame(errors(name, int(*given or [20]), **how) for name, how in cases.items()))
    if part == "speed":
        return print_table(pd.DataFrame(speed(*size) for size in SIZES))
    table = [compared("8 groups of 500, 40 items", simulated(0, 8, 500, 5, 8, bias="loading")[0])]
    if given:
        real = pd.read_csv(given[0]).rename(columns={given[1]: "group"}).dropna()
        table += [compared("the file, as continuous", real, types="*=continuous"), compared("the file", real)]
    return print_table(pd.DataFrame(table))


if __name__ == "__main__":
    main(*sys.argv[1:])
