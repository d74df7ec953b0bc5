"""`--model` beside lavaan: the same models on the same rows, and the export of `scales` as a model.

    python benchmarks/confirmatory.py [questionnaire.csv ...]

It needs Rscript with lavaan, which also supplies the two classic data sets. Each further file gets its scales found,
exported, and fitted by both programs.
"""

from __future__ import annotations

import subprocess
import sys
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import print_table, timed

from causalrep import discover
from causalrep.export.names import identifiers

ABILITIES = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
DEMOCRACY = """ind60 =~ x1 + x2 + x3
dem60 =~ y1 + a*y2 + b*y3 + c*y4
dem65 =~ y5 + a*y6 + b*y7 + c*y8
dem60 ~ ind60; dem65 ~ ind60 + dem60
y1 ~~ y5; y2 ~~ y4 + y6; y3 ~~ y7; y4 ~~ y8; y6 ~~ y8"""
BIFACTOR = (
    "g =~ x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9; t =~ x4 + x5 + x6; s =~ x7 + x8 + x9; g ~~ 0*t + 0*s; t ~~ 0*s"
)
ITEMS = "f =~ x1 + x2 + x3 + x4; g =~ x5 + x6 + x7 + x8; h =~ x9 + x10 + x11 + x12; g ~ f; h ~ g; x1 ~~ x5"
LAVAAN = """
suppressMessages(library(lavaan)); given <- commandArgs(TRUE); ordinal <- given[3] == "WLSMV"
fit <- sem(readLines(given[2]), read.csv(given[1]), ordered = ordinal)
table <- parameterEstimates(fit, standardized = TRUE); table$std.se <- standardizedSolution(fit)$se
test <- fitMeasures(fit, c(if (ordinal) "chisq.scaled" else "chisq", "df"))
write.csv(cbind(table, chisq = test[[1]], df = test[[2]]), stdout())
"""


def from_r(code: str, *arguments: object) -> pd.DataFrame:
    run = subprocess.run(["Rscript", "-e", code, *map(str, arguments)], capture_output=True, text=True, check=True)
    return pd.read_csv(StringIO(run.stdout), index_col=0)


def items(cuts: list[float], rows: int = 1000) -> pd.DataFrame:
    """Answers under the model `ITEMS`, of mixed difficulty."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(rows, 3)) @ np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(range(3), range(3)))).T
    noise, loadings = rng.normal(size=(rows, 12)), np.tile([0.8, 0.7, 0.6, 0.7], 3)
    noise[:, 4] = 0.3 * noise[:, 0] + 0.91**0.5 * noise[:, 4]
    values = np.repeat(z, 4, 1) * loadings + noise * np.sqrt(1 - loadings**2) + np.linspace(-0.8, 0.8, 12)
    return pd.DataFrame(np.digitize(values, cuts), columns=[f"x{j + 1}" for j in range(12)])


def compared(name: str, rows: pd.DataFrame, model: str, estimator: str = "ML") -> dict[str, object]:
    types = {"types": "*=continuous"} if estimator == "ML" else {}
    result, seconds = timed(discover, rows, model=model, **types)
    with TemporaryDirectory() as folder:
        fitted = rows[result.rows["set_aside"].isna().to_numpy()] if "set_aside" in result.rows else rows
        fitted.to_csv(data := Path(folder, "data.csv"), index=False)
        (syntax := Path(folder, "model.lav")).write_text(model)
        theirs = from_r(LAVAAN, data, syntax, estimator)
    ours = result.tables["parameters"].query("operator != '~~' or left != right")
    both = ours.merge(theirs, left_on=["left", "operator", "right"], right_on=["lhs", "op", "rhs"])
    both = both[both["std.se"] > 0]
    gaps = (both["standardised"].abs() - both["std.all"].abs()).abs()
    chi_square = result.details["likelihood_ratio"] if estimator == "ML" else result.details["fit"]["chi_square"]
    return {
        "model": name,
        "lavaan's estimator": estimator,
        "χ²": f"{chi_square:.3f}",
        "lavaan's χ²": f"{theirs['chisq'].iloc[0]:.3f}",
        "df": result.details["fit"]["df"],
        "lavaan's df": int(theirs["df"].iloc[0]),
        "largest gap, standardised": float(gaps.max()),
        "in standard errors": float((gaps / both["std.se"]).max()),
        "median ratio of errors": float(((both["high"] - both["low"]) / 3.92 / both["std.se"]).median()),
        "seconds": seconds,
    }


def exported(file: Path) -> dict[str, object]:
    rows = pd.read_csv(file).select_dtypes("number").dropna().head(2000)
    rows = rows.rename(columns=identifiers(rows.columns))
    return compared(f"export for {file}", rows, discover(rows, method="scales", resamples=0).export("lavaan"))


def main() -> None:
    pupils, countries = (
        from_r(f"write.csv(lavaan::{name})") for name in ("HolzingerSwineford1939", "PoliticalDemocracy")
    )
    table = [
        compared("Holzinger and Swineford", pupils.iloc[:, -9:], ABILITIES),
        compared("the same, second order", pupils.iloc[:, -9:], f"{ABILITIES}; g =~ visual + textual + speed"),
        compared("the same, bifactor", pupils.iloc[:, -9:], BIFACTOR),
        compared(
            "the same, on sex and age", pupils.drop(columns="school"), f"{ABILITIES}; visual + speed ~ sex + ageyr"
        ),
        compared("political democracy", countries, DEMOCRACY),
        compared("12 items with five answers", items([-1.2, -0.4, 0.4, 1.2]), ITEMS, "WLSMV"),
        compared("12 items with two answers", items([0]), ITEMS, "WLSMV"),
        *(exported(Path(file)) for file in sys.argv[1:]),
    ]
    print_table(pd.DataFrame(table))


if __name__ == "__main__":
    main()
