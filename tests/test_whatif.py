import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from models import COLLIDER, TWO_TRAITS, fit, graph, sample

from causalrep import InputError, plan, simulate
from causalrep.cli import main
from causalrep.simulate import Experiment, LinearModel, as_items, matched_correlation


def test_a_latent_of_one_table_moves_its_descendants_by_the_true_effects_and_nothing_else():
    rng = np.random.default_rng(0)
    model = LinearModel.random(rng, COLLIDER)
    table = model.sample(rng, 20_000) * 10 + 3
    result = fit(table)
    (latent,) = result.graph.parents("a1")
    high, low = (result.whatif(table.head(5), {latent: value}) for value in (1, 0))
    effects = (high.measurements - low.measurements).abs().mean() / 10
    np.testing.assert_allclose(effects, model.effects.loc[effects.index, "H1"].abs(), atol=0.02)
    np.testing.assert_allclose(high.measurements["b1"], table["b1"].head(5))
    np.testing.assert_allclose(high.latents[latent], 1)
    listed = high.effects.set_index("outcome").loc[effects.index]
    np.testing.assert_allclose(listed["effect"].abs(), effects * 10 / table.std(), atol=1e-3)


def test_setting_an_effect_leaves_its_causes_and_answers_stay_on_their_scale():
    answers = as_items(np.random.default_rng(0), sample(COLLIDER), skipped=0.02)
    result = fit(answers)
    after = result.whatif(answers, {result.graph.parents("c1")[0]: 5}).measurements
    pd.testing.assert_frame_equal(after.filter(regex="a|b"), answers.filter(regex="a|b"))
    assert after["c1"].dropna().between(1, 5).all()
    assert abs(after["c1"].mean() - answers["c1"].mean()) > 1
    assert (after.isna() == answers.isna()).all().all()


@pytest.fixture(scope="module")
def experiment():
    rng = np.random.default_rng(1)
    true = Experiment.random(rng, 3, 6, density=1)
    return true, *true.sample(rng, 10_000)


def test_a_disentangled_latent_gives_the_true_counterfactual(experiment):
    true, table, z = experiment
    result = fit(table, env="env", control="control", interventions="hard")
    (latent,) = [name for name, number in matched_correlation(result.latents, z)[1].items() if number == 1]
    slope = np.polyfit(result.latents[latent], z[:, 1], 1)
    moves = np.polyval(slope, 2) - z[:50, 1]
    expected = table.iloc[:50, :-1] + np.outer(moves, true.mixing @ true.mechanisms["control"].effects()[:, 1])
    error = result.whatif(table.head(50), {latent: 2}).measurements - expected
    assert error.abs().mean().mean() < 0.05 * np.abs(moves).mean()


def test_an_undirected_link_gives_a_range_and_leaves_empty_what_it_decides():
    table = sample(TWO_TRAITS)
    result = fit(table)
    after, (link,) = result.whatif(table, {"L1": 1}), result.graph.links()
    other = after.effects.set_index("outcome").loc["L2"]
    assert sorted([other["smallest"], other["largest"]]) == pytest.approx(sorted([0, link.weight]))
    assert np.isnan(other["effect"]) and "is open" in after.notes[-1]
    assert set(after.measurements.dropna(axis=1)) == {edge.target for edge in result.graph.indicators("L1")}
    assert after.latents["L2"].isna().all() and after.latents["L1"].tolist() == pytest.approx([1] * len(table))


def test_a_declared_cause_is_set_in_its_own_units():
    table, options, truth = simulate("causes", rows=3000)
    result = fit(table, **options)
    for cause, value, amounts in [("age", 60, table["age"]), ("sex", "male", table["sex"] == "male")]:
        (true,), (latent,) = truth.graph.children(cause), result.graph.children(cause)
        after = result.whatif(table, {cause: value})
        effect = after.effects.set_index("outcome").loc[latent]
        slope = np.polyfit(amounts.astype(float), truth.latents[true], 1)[0]
        assert abs(effect["effect"]) == pytest.approx(abs(slope), rel=0.15)
        assert effect["low"] < effect["effect"] < effect["high"]
        change = after.latents[latent] - result.latents[latent]
        np.testing.assert_allclose(change, effect["effect"] * ((60 if cause == "age" else 1) - amounts), atol=1e-6)
    with pytest.raises(InputError, match="Give female or male"):
        result.whatif(table, {"sex": "other"})
    with pytest.raises(InputError, match="rows need that column"):
        result.whatif(table.drop(columns="age"), {"age": 30})


def test_a_diary_gives_effects_step_by_step_and_changes_no_other_occasion():
    table, options, _ = simulate("diary", rows=1800)
    result = fit(table, **options)
    edge = next(edge for edge in result.graph if edge.lag and edge.source != edge.target)
    after = result.whatif(table, {edge.source: 1})
    steps = after.effects[after.effects["outcome"] == edge.target]
    assert steps["effect"].tolist()[:2] == pytest.approx([0, edge.weight])
    assert abs(steps["effect"].iloc[-1]) < 0.02 < abs(steps["effect"].iloc[2])
    np.testing.assert_allclose(after.latents[edge.target], result.latents[edge.target], atol=1e-6)
    assert "Time directs the lagged arrows" in str(plan(result))


def test_it_refuses_what_is_not_identified(experiment):
    table = sample(graph("H1 H2 > a b c d e f"), 5000)
    with pytest.raises(InputError, match="up to rotation"):
        fit(table).whatif(table, {"L1": 1})
    soft = fit(experiment[1], env="env", control="control")
    for latent in soft.graph.latents:
        with pytest.raises(InputError, match="not identified"):
            soft.whatif(experiment[1], {latent: 1})


def test_the_command(tmp_path):
    table = sample(COLLIDER, 500)
    table.to_csv(tmp_path / "data.csv", index=False)
    fit(table).save(tmp_path / "fit")

    def run(setting):
        arguments = ["whatif", tmp_path / "fit", tmp_path / "data.csv", "--set", setting, "--out", tmp_path / "out"]
        return CliRunner().invoke(main, list(map(str, arguments)))

    assert [run(setting).exit_code for setting in ("L9=1", "L1=high", "L1", "L1=-1.5")] == [2, 2, 2, 0]
    assert pd.read_csv(tmp_path / "out/measurements.csv").shape == table.shape
    effects = pd.read_csv(tmp_path / "out/effects.csv").set_index("outcome")
    assert set(effects.index) == {*table, "L2", "L3"} and "Effects of one unit of L1" in run("L1=1").stdout


def test_a_latent_that_a_rows_own_intervention_cut_off_stays_where_it_is(experiment):
    table = experiment[1]
    result = fit(table, env="env", control="control", interventions="hard")
    edge = next(iter(result.graph))
    (cutting,) = [name for name, hit in result.targets.items() if hit == [edge.target]]
    for label, moves in [(cutting, False), ("control", True)]:
        rows = table[table["env"] == label].head(20)
        change = result.whatif(rows, {edge.source: 2}).latents - result.apply(rows).latents
        assert (change[edge.target].abs().max() > 1e-9) == moves
