"""`--weights` and `--unit` beside R's survey package and lavaan, and the coverage of their intervals.

    python benchmarks/survey.py [--pisa pisa.csv] [--surveys 200]

It needs Rscript with survey and lavaan. `pisa.csv` is `pisa.be.2003` of the R package lavaan.survey.
"""

from __future__ import annotations

from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import print_table, timed
from confirmatory import from_r

from causalrep import Options, discover
from causalrep.measure.row_scores import RowScores
from causalrep.measure.screening import screen
from causalrep.stats.influence import sampling_errors
from causalrep.study import read_study
from causalrep.study.design.units import with_units

R = """
suppressMessages({library(survey); library(lavaan)}); given <- commandArgs(TRUE); rows <- read.csv(given[1])
design <- svydesign(if (is.null(rows[["school"]])) ~1 else ~school, weights = ~w, data = rows)
figures <- function(estimate, error, names = NULL) write.csv(data.frame(estimate, error, row.names = names))
if (given[2] == "svyvar") {
  both <- apply(combn(setdiff(names(rows), c("w", "school")), 2), 2, function(pair) {
    found <- svyvar(reformulate(pair), design); v <- as.vector(found); r <- v[2] / sqrt(v[1] * v[4])
    slopes <- r * c(-0.5, 1, 0, -0.5) / v
    c(r, sqrt(slopes %*% vcov(found) %*% slopes))
  })
  figures(both[1, ], both[2, ])
} else if (given[2] == "svyglm") {
  fit <- svyglm(as.formula(given[3]), design); figures(coef(fit)[-1], SE(fit)[-1])
} else if (given[2] == "lavCor") {
  items <- setdiff(names(rows), "w")
  fit <- lavCor(rows, ordered = items, sampling.weights = "w", estimator = "DWLS", se = "robust.sem", output = "fit")
  found <- subset(parameterEstimates(fit), op == "~~" & lhs != rhs); figures(found$est, found$se)
} else {
  fit <- cfa(given[3], rows, sampling.weights = "w", cluster = if (!is.null(rows[["school"]])) "school",
             estimator = given[2], ordered = given[2] == "WLSMV")
  found <- subset(standardizedSolution(fit), op == "=~"); figures(found$est.std, found$se)
}
"""
SLOPE, EFFECT, LOADING = 0.4, 0.5, 0.8


def survey(seed: int, schools: int = 100, cuts: list[float] | None = None) -> pd.DataFrame:
    """Traits a -> b and c, a third of whose variance is the school's. Half of the schools are treated, which moves a.

    Of 30 pupils a school, those high in a and c are four times as likely to be asked.
    """
    rng, school = np.random.default_rng(seed), np.repeat(np.arange(schools), 30)
    traits = np.sqrt(2 / 3) * rng.normal(size=(len(school), 3)) + np.sqrt(1 / 3) * rng.normal(size=(schools, 3))[school]
    traits[:, 0] += EFFECT * (school % 2)
    traits[:, 1] = SLOPE * traits[:, 0] + np.sqrt(1 - SLOPE**2) * traits[:, 1]
    values = LOADING * np.repeat(traits, 4, axis=1) + np.sqrt(1 - LOADING**2) * rng.normal(size=(len(school), 12))
    names = [f"{trait}{k}" for trait in "abc" for k in range(4)]
    rows = pd.DataFrame(values if cuts is None else np.digitize(values, cuts), columns=names)
    chance = np.where(traits[:, 0] + traits[:, 2] > 0, 0.8, 0.2)
    return rows.assign(arm=school % 2, school=school, w=1 / chance)[rng.random(len(school)) < chance]


def design_of(rows: pd.DataFrame) -> dict[str, str]:
    return {"weights": "w"} | ({"unit": "school"} if "school" in rows else {})


def correlations(rows: pd.DataFrame, kind: str = "continuous") -> tuple[np.ndarray, np.ndarray]:
    screened = screen(with_units(read_study(rows, Options(types=[f"*={kind}"], **design_of(rows)))))
    names = screened.study.names
    pairs, errors = np.triu_indices(len(names), 1), sampling_errors(screened, 1000, names=names)
    return screened.correlations.select(names).matrix[pairs], errors.std(0)[pairs]


def difference(rows: pd.DataFrame, column: str, group: str) -> tuple[np.ndarray, np.ndarray]:
    """Between two groups, by the bootstrap that gives the designs their errors."""
    weights, units = (rows["w"] / rows["w"].mean()).to_numpy(), rows["school"].to_numpy() if "school" in rows else None
    scores = RowScores((column,), rows[[column]].to_numpy(), np.zeros((1, 1)), weights, units, 1.0, 1.0)
    low, high = (np.flatnonzero(rows[group] == label) for label in np.unique(rows[group]))
    found = [each.take(high).mean() - each.take(low).mean() for each in (scores, *scores.reweighted(1000))]
    return found[0], np.std(found[1:], axis=0)


def parameters(rows: pd.DataFrame, model: str, **options: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The model's parameters, and the rows that they were fitted to."""
    result = discover(rows, model=model, jobs=1, **design_of(rows) | options)
    fitted = rows[result.rows["set_aside"].isna().to_numpy()] if "set_aside" in result.rows else rows
    return result.tables["parameters"], fitted


def beside_r(rows: pd.DataFrame, ours: tuple[np.ndarray, np.ndarray], *asked: str) -> dict[str, object]:
    with TemporaryDirectory() as folder:
        rows.to_csv(data := Path(folder, "data.csv"), index=False)
        estimates, errors = from_r(R, data, *asked).to_numpy().T
    gaps, ratios = np.abs(ours[0] - estimates), np.asarray(ours[1] / errors)
    return {
        "against": asked[0],
        "count": len(estimates),
        "largest gap": float(gaps.max()),
        "in standard errors": float((gaps / errors).max()),
        "ratio of errors": f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})",
    }


def agreement(rows: pd.DataFrame, regression: str, group: str, scales: dict[str, list[str]]) -> Iterator[dict]:
    outcome, *predictors = regression.replace("~", "+").replace(" ", "").split("+")
    items, design = [item for scale in scales.values() for item in scale], [*design_of(rows).values()]
    part = rows[[*dict.fromkeys([outcome, *predictors, *items]), *design]]
    yield {"figures": "correlations"} | beside_r(part, correlations(part), "svyvar")
    if "school" not in rows:  # lavaan takes no clusters with ordinal items
        part = rows[[*items, "w"]]
        yield {"figures": "polychoric correlations"} | beside_r(part, correlations(part, "ordinal"), "lavCor")
    table, fitted = parameters(rows, regression, types="*=continuous")
    ours = tuple(table.query("operator == '~'")[["estimate", "standard error"]].to_numpy(float).T)
    yield {"figures": "regression"} | beside_r(fitted, ours, "svyglm", regression)
    yield {"figures": "difference"} | beside_r(rows, difference(rows, outcome, group), "svyglm", f"{outcome}~{group}")
    model = "; ".join(f"{name} =~ {' + '.join(scale)}" for name, scale in scales.items())
    for estimator, types in [("MLR", "*=continuous"), ("WLSMV", None)][: 1 if "school" in rows else 2]:
        table, fitted = parameters(rows, model, types=types)
        loadings, low, high = table.query("operator == '=~'")[["standardised", "low", "high"]].to_numpy(float).T
        yield {"figures": "loadings"} | beside_r(fitted, (loadings, (high - low) / 3.92), estimator, model)


def pisa(file: Path) -> Iterator[dict]:
    """Complete rows, shuffled: the file is sorted by school, and its blocks would be taken as units."""
    rows = pd.read_csv(file).dropna().sample(frac=1, random_state=0).rename(columns={"W_FSTUWT": "w"})
    rows["ST32Q02"] *= -1
    scales = {name: [*rows.filter(like=prefix)] for name, prefix in [("efficacy", "ST31"), ("concept", "ST32")]}
    return agreement(rows, "PV1MATH1 ~ ESCS + male + ST31Q01 + ST32Q04", "male", scales)


def covered(seed: int, design: dict[str, str]) -> dict[str, float]:
    """Whether each 95% interval holds the population's value, and whether the trial's graph is the population's."""
    rows = survey(seed, cuts=[-1.2, -0.4, 0.4, 1.2]).sample(frac=1, random_state=0)
    rows = rows.drop(columns=[name for name in ("w", "school") if name not in design.values()])
    model = "a =~ a0 + a1 + a2 + a3; b =~ b0 + b1 + b2 + b3; b ~ a"
    path = discover(rows, model=model, jobs=1, **design).tables["parameters"].query("operator == '~'").iloc[0]
    explained = SLOPE**2 * (1 + EFFECT**2 / 4)
    trial = discover(rows, env="arm", control="0", resamples=0, jobs=1, **design)
    trait = {
        name: Counter(child[0] for child in trial.graph.children(name)).most_common(1)[0][0]
        for name in trial.graph.latents
    }
    effects = trial.tables["arm_effects"]
    truth = effects["outcome"].map(trait).map({"a": EFFECT, "b": EFFECT * SLOPE, "c": 0})
    links = {
        "".join(sorted(trait.get(end, end) for end in (e.source, e.target))): e for e in trial.graph.structural_edges()
    }
    return {
        "a path of --model": path["low"] < np.sqrt(explained / (explained + 1 - SLOPE**2)) < path["high"],
        "an arm's effects": truth.between(effects["total low"], effects["total high"]).mean(),
        "a trial's link": "ab" in links and abs(links["ab"].weight - SLOPE) < 1.96 * links["ab"].standard_error,
        "exactly the true link": set(links) == {"ab"},
    }


def coverage(surveys: int) -> Iterator[dict]:
    """The two wrong analyses get fewer surveys, as their failure needs less precision."""
    whole = {"weights": "w", "unit": "school"}
    for design, count in [({}, surveys // 4), ({"weights": "w"}, surveys // 4), (whole, surveys)]:
        shares = pd.DataFrame([timed(covered, seed, design)[0] for seed in range(count)]).mean()
        options = " ".join(f"--{option}" for option in design) or "neither"
        yield {"options": options, "surveys": count} | shares.map("{:.1%}".format).to_dict()


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--pisa", type=Path)
    parser.add_argument("--surveys", type=int, default=200)
    given = parser.parse_args()
    scales = {trait: [f"{trait}{k}" for k in range(4)] for trait in "abc"}
    table = [{"data": "PISA"} | row for row in (pisa(given.pisa) if given.pisa else ())]
    table += [{"data": "100 schools"} | row for row in agreement(survey(0), "b0 ~ a0 + c0 + arm", "arm", scales)]
    print_table(pd.DataFrame(table))
    print_table(pd.DataFrame(coverage(given.surveys)))


if __name__ == "__main__":
    main()
