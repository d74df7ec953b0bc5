"""Sampling weights give the population's answer, with errors that allow for them and for the units."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from causalrep import Options, discover, limits
from causalrep.errors import InputError
from causalrep.estimators import RLCD
from causalrep.measure.groups import within_groups
from causalrep.measure.row_scores import RowScores
from causalrep.measure.screening import screen
from causalrep.stats.correlations import correlate, measure_pairs
from causalrep.stats.influence import sampling_errors
from causalrep.study import read_study

QUICK = {"resamples": 0, "jobs": 1}


def survey(seed=0, people=6000, size=1, cuts=None):
    """Traits a -> b and an unrelated c, of people who take part less often if both a and c are low."""
    rng = np.random.default_rng(seed)
    traits = 0.8 * rng.normal(size=(people, 3)) + 0.6 * np.repeat(rng.normal(size=(people // size, 3)), size, axis=0)
    traits[:, 1] = 0.4 * traits[:, 0] + 0.92 * traits[:, 1]
    values = 0.8 * np.repeat(traits, 4, axis=1) + 0.6 * rng.normal(size=(people, 12))
    names = [f"{trait}{k}" for trait in "abc" for k in range(4)]
    rows = pd.DataFrame(values if cuts is None else np.digitize(values, cuts), columns=names)
    chance = np.where(traits[:, 0] + traits[:, 2] > 0, 0.9, 0.15)
    rows = rows.assign(w=1 / chance, **({"school": np.arange(people) // size} if size > 1 else {}))
    return rows[rng.random(people) < chance].reset_index(drop=True)


def mixed(seed=0, **design):
    rows = survey(seed, **design).drop(columns=["a2", "a3", "b2", "b3", "c2", "c3"])
    rows = rows.assign(a0=np.digitize(rows["a0"], [-1, 0, 1]), b0=1 * (rows["b0"] > 0), c0=1 * (rows["c0"] > 0.5))
    gaps = np.random.default_rng(seed).random((len(rows), 2)) < 0.1
    return rows.assign(a0=rows["a0"].mask(gaps[:, 0]), c1=rows["c1"].mask(gaps[:, 1]))


def links(result):
    trait = {latent: max(result.graph.children(latent))[0] for latent in result.graph.latents}
    pairs = ([trait.get(end, end) for end in (e.source, e.target)] for e in result.graph.structural_edges())
    return {"-".join(sorted(pair)) for pair in pairs}


def figures(result):
    return np.array([(edge.weight, edge.standard_error) for edge in result.graph], float)


@pytest.mark.parametrize(("method", "cuts"), [("rlcd", None), ("scales", [-1.2, -0.4, 0.4, 1.2])])
def test_weights_remove_a_link_that_the_sampling_made(method, cuts):
    rows = survey(cuts=cuts)
    assert links(discover(rows, method=method, exclude="w", **QUICK)) == {"a-b", "a-c"}
    weighted = discover(rows, method=method, weights="w", **QUICK)
    assert links(weighted) == {"a-b"}
    assert "w" not in weighted.graph.columns
    effective = rows["w"].sum() ** 2 / (rows["w"] ** 2).sum()
    assert f"effective sample size is {effective:,.0f} of {len(rows):,}" in " ".join(str(weighted).split())


def test_weights_remove_an_effect_that_the_sampling_gave_a_cause():
    rows = survey()
    rows = rows.assign(income=rows[["c0", "c1", "c2", "c3"]].sum(axis=1)).drop(columns=["c0", "c1", "c2", "c3"])
    assert links(discover(rows, causes="income", exclude="w", **QUICK)) == {"a-b", "a-income"}
    assert links(discover(rows, causes="income", weights="w", **QUICK)) == {"a-b"}


def test_weights_give_the_lagged_effect_of_the_population():
    """A third of the sample stands for four fifths of the population, and only in them does a move b."""
    rng, moved = np.random.default_rng(0), np.arange(600) < 200
    traits = rng.normal(size=(600, 12, 2))
    traits[:, 1:, 1] = 0.87 * traits[:, 1:, 1] + 0.5 * moved[:, None] * traits[:, :-1, 0]
    answers = np.digitize(np.repeat(traits.reshape(-1, 2), 4, axis=1) + 0.6 * rng.normal(size=(7200, 8)), [-1, 0, 1])
    person, day = np.divmod(np.arange(7200), 12)
    rows = pd.DataFrame(answers).add_prefix("q").assign(person=person, day=day, w=np.where(moved, 8, 1)[person])
    graph = discover(rows, time="day", series="person", weights="w", **QUICK).graph
    (effect,) = (edge.weight for edge in graph if edge.lag and edge.source != edge.target)
    assert effect == pytest.approx(0.8 * 0.5, abs=0.06)


def test_a_whole_weight_moves_the_estimates_as_so_many_copies_do():
    rows = mixed(people=3000)
    rows["w"] = rows["w"].round()
    options = Options(weights="w", covariates=["b1"])
    weighted = read_study(rows, options)
    copied = replace(weighted.take(np.repeat(np.arange(len(rows)), rows["w"].astype(int))), weights=None)
    assert correlate(weighted).matrix == pytest.approx(correlate(copied).matrix, abs=2e-3)  # the prior is one row
    assert measure_pairs(weighted).scores == pytest.approx(measure_pairs(copied).scores)
    means = [
        within_groups(screen(study), 1 * (study.covariate_values[:, 0] > 0))[1].means for study in (weighted, copied)
    ]
    assert means[0] == pytest.approx(means[1], abs=2e-3)


def test_rows_of_tiny_weight_still_relate_the_columns_that_only_they_have():
    rows = mixed(people=3000).assign(w=1.0)
    extra = rows.assign(w=1e6, a0=np.nan, a1=np.nan, b1=rows["b1"] + 1e-3)
    alone, pooled = (measure_pairs(read_study(part, Options(weights="w"))) for part in (rows, pd.concat([rows, extra])))
    assert pooled.matrix[:2] == pytest.approx(alone.matrix[:2], abs=1e-4)
    assert pooled.together[:2] == pytest.approx(alone.together[:2])


def test_only_the_ratios_of_the_weights_matter():
    rows = survey(people=1500, cuts=[-1, 0, 1])
    fitted = figures(discover(rows, weights="w", **QUICK))
    assert figures(discover(rows.assign(w=rows["w"] * 1e-200), weights="w", **QUICK)) == pytest.approx(fitted, abs=1e-6)
    equal, plain = discover(rows.assign(w=7.3), weights="w", **QUICK), discover(rows, exclude="w", **QUICK)
    assert np.array_equal(figures(equal), figures(plain))


def test_rows_without_weight_are_scored_but_not_fitted_and_new_rows_need_none():
    rows = survey(people=1500)
    idle = rows.head(100).assign(w=0.0, a0=lambda part: -part["a0"])
    whole, kept = (discover(part, weights="w", **QUICK) for part in (pd.concat([rows, idle]), rows))
    assert figures(whole) == pytest.approx(figures(kept))
    assert (whole.rows["set_aside"].tail(100) == "a weight of 0").all()
    assert whole.latents.tail(100).to_numpy() == pytest.approx(kept.apply(idle.drop(columns="w")).latents.to_numpy())


def test_an_estimator_takes_weights():
    rows = survey(people=1500)
    estimator = RLCD(resamples=0).fit(rows.drop(columns="w"), weights=rows["w"])
    assert figures(estimator.result_) == pytest.approx(figures(discover(rows, weights="w", **QUICK)))


@pytest.mark.parametrize("source", ["decimal commas", "disk", "dask"])
def test_weights_are_the_same_from_every_source(source, tmp_path, monkeypatch):
    rows = mixed(people=3000).round(4)
    expected = discover(rows, weights="w", **QUICK)
    rows.to_csv(data := tmp_path / "data.csv", index=False, **({"sep": ";", "decimal": ","} if " " in source else {}))
    if source != "decimal commas":
        for name, value in {"HELD_BYTES": 0, "PARTITION_VALUES": 4000, "SLAB_VALUES": 2000}.items():
            monkeypatch.setattr(limits, name, value)
        data = pytest.importorskip("dask.dataframe").from_pandas(rows, npartitions=3) if source == "dask" else data
        assert read_study(data, Options(weights="w")).is_on_disk
    assert figures(discover(data, weights="w", **QUICK)) == pytest.approx(figures(expected), abs=1e-5)


@pytest.mark.parametrize(
    ("cell", "said"), [(-1, "has '-1'"), (np.inf, "has 'inf'"), ("heavy", "has 'heavy'"), (None, "is empty")]
)
def test_a_bad_weight_is_named_with_its_row(cell, said):
    rows = survey(people=300).astype({"w": object})
    rows.loc[6, "w"] = cell
    with pytest.raises(InputError, match=rf"--weights 'w' {said} \(row 7\)"):
        discover(rows, weights="w")


@pytest.mark.parametrize(
    ("weights", "options", "said"),
    [
        (0.0, {}, "0 in every row"),
        (np.geomspace(1, 1e60, 100), {}, "nearly all of the weight"),
        (1.0, {"weights": "a*"}, "takes one column"),
        (1.0, {"n": 100}, "needs rows"),
        (1.0, {"method": "gin"}, "gin cannot use --weights.*rlcd"),
        (1.0, {"method": "vae"}, "vae cannot use --weights"),
    ],
)
def test_weights_that_cannot_serve_are_refused(weights, options, said):
    with pytest.raises(InputError, match=said):
        discover(survey(people=300).head(100).assign(w=weights), **{"weights": "w"} | options)


@pytest.mark.parametrize("size", [1, 20], ids=["weights", "weights and units"])
def test_the_drawn_errors_are_those_of_new_surveys(size):
    first = read_study(mixed(people=2000, size=size), Options(weights="w", exclude=["school"] * (size > 1)))
    estimates, drawn = [], []
    for seed in range(120):
        rows = mixed(seed, people=2000, size=size)
        units = rows["school"].to_numpy() if size > 1 else None
        values, weights = rows[first.names].to_numpy(float), rows["w"].to_numpy()
        screened = screen(replace(first, rows=len(rows), values=values, weights=weights, units=units, design=rows[[]]))
        estimates.append(screened.correlations.select(first.names).matrix)
        drawn += [*sampling_errors(screened, 100, names=first.names)] if seed < 20 else []
    claimed, real = (np.std(each, 0)[np.triu_indices(6, 1)] for each in (drawn, estimates))
    assert claimed == pytest.approx(real, rel=0.25)
    assert claimed.mean() == pytest.approx(real.mean(), rel=0.1)


def test_clustered_errors_of_a_weighted_regression_are_the_sandwich():
    rows = survey(people=3000, size=20)[["a0", "b0", "c0", "w", "school"]]
    result = discover(rows, model="b0 ~ a0 + c0", weights="w", unit="school")
    ours = result.tables["parameters"].query("operator == '~'")
    x, y, w = np.c_[np.ones(len(rows)), rows[["a0", "c0"]]], rows["b0"].to_numpy(), rows["w"].to_numpy()
    solver = np.linalg.solve(x.T * w @ x, x.T * w)
    pulls = pd.DataFrame((solver * (y - x @ solver @ y)).T).groupby(rows["school"]).sum()
    assert ours["estimate"].to_numpy() == pytest.approx((solver @ y)[1:], abs=1e-4)
    assert ours["standard error"].to_numpy() == pytest.approx(np.sqrt((pulls**2).sum())[1:].to_numpy(), rel=0.08)


def test_the_bootstrap_of_a_weighted_mean_is_the_sandwich():
    rows = survey(people=3000, size=20)
    weights, units = (rows["w"] / rows["w"].mean()).to_numpy(), rows["school"].to_numpy()
    scores = RowScores(("a0",), rows[["a0"]].to_numpy(), np.zeros((1, 1)), weights, units, 1.0, 1.0)
    pulls = np.bincount(units, weights * (scores.values - scores.mean())[:, 0]) / len(rows)
    assert np.std([draw.mean() for draw in scores.reweighted(1000)]) == pytest.approx(np.linalg.norm(pulls), rel=0.08)
