import numpy as np
import pandas as pd
import pytest
from questionnaires import answers, letters, links, responses

import causalrep
from causalrep.errors import InputError
from causalrep.graph import Edge
from causalrep.measure.row_scores import RowScores
from causalrep.methods.table.scales.designs.effects import describe
from causalrep.methods.table.scales.designs.regressions import Regressions
from causalrep.methods.table.scales.designs.root_checks import check_arrows
from causalrep.methods.table.scales.designs.roots import Root
from causalrep.report import figures, render

TRIAL = {"env": "arm", "control": "none", "resamples": 0, "jobs": 1}
MODEL = "A =~ a1 + a2 + a3 + a4\nB =~ b1 + b2 + b3 + b4\n"


def trial(seed, rows=2000, effect=0.6, hidden=0.0, on_b=0.0):
    """The drug moves a by 0.8, a causes b, and the talk moves b. Within arms both have variance one."""
    rng = np.random.default_rng(seed)
    arm = rng.choice(["none", "drug", "talk"], rows)
    noise = rng.multivariate_normal([0, 0], [[1, hidden], [hidden, 1]], rows)
    a = 0.8 * (arm == "drug") + noise[:, 0]
    b = effect * a + on_b * (arm == "talk") + np.sqrt(1 - effect**2) * noise[:, 1]
    return answers(rng, np.c_[a, b] - [a.mean(), b.mean()], 5).assign(arm=arm), rng


def by_letter(result, name, *keys):
    return result.tables[name].replace(letters(result)).set_index([*keys, "outcome"])


@pytest.fixture(scope="module")
def fitted():
    table, rng = trial(0, on_b=0.5)
    age = rng.normal(size=len(table))
    return causalrep.discover(
        table.assign(age=age, pulse=rng.normal(size=len(table)) - 0.7 * (table.arm == "talk")), causes="age", **TRIAL
    )


def test_an_arms_effect_is_split_into_its_direct_and_mediated_part(fitted):
    effects = by_letter(fitted, "arm_effects", "arm")
    true = {("drug", "a"): (0.8, 0.8), ("drug", "b"): (0.48, 0), ("talk", "b"): (0.5, 0.5), ("talk", "a"): (0, 0)}
    assert effects.loc[list(true), ["total", "direct"]].to_numpy() == pytest.approx(
        np.array([*true.values()]), abs=0.15
    )
    assert effects.total.to_numpy() == pytest.approx(effects.direct + effects.mediated)
    assert effects.loc[("drug", "b"), "mediated low"] > 0.3
    assert effects.loc[("drug", "b"), "through"] == "a"
    (edge,) = fitted.graph.links()
    assert (edge.weight, edge.correlation, edge.partial_correlation) == pytest.approx([0.6] * 3, abs=0.07)
    assert 0.01 < edge.standard_error < 0.03
    assert len(fitted.tables["effects"]) == len(fitted.tables["links"]) == 1


def test_a_trial_is_shown_with_its_arms_and_its_limits(fitted, tmp_path):
    assert "pulse" in fitted.targets["talk"]
    statuses = [fitted.check(name).status for name in ("hidden_common_cause", "balance", "mediation")]
    assert statuses == ["pass", "pass", "untestable"]
    fitted.save(tmp_path / "out")
    result = causalrep.load(tmp_path / "out").rename({old: new.upper() for old, new in letters(fitted).items()})
    drawn = figures(result)
    assert "arm: talk lowers pulse (oriented by randomisation)" in drawn["graph"]
    assert ">B<" in drawn["effects-of-the-arms"]
    for text in (" ".join(str(result).split()), render(result)):
        assert "Randomisation secures the total effect" in text
        assert "The arms were assigned at random" in text


def regressions(rng, clusters, size):
    """Whole clusters get the arm, which moves m by 0.5; m moves y by 0.6. A third of each score is error."""
    units = np.repeat(np.arange(clusters), size)
    arm = units % 2.0
    noise = (0.5 * rng.normal(size=(clusters, 2))[units] + 0.75**0.5 * rng.normal(size=(len(units), 2))) * [1, 0.8]
    m = 0.5 * arm + noise[:, 0]
    values = np.c_[m, 0.6 * m + noise[:, 1]] + 0.5**0.5 * rng.normal(size=noise.shape)
    scores = RowScores(("m", "y"), values, 0.5 * np.eye(2), rng.uniform(0.3, 1.7, len(units)), units, 1.0, 1.0)
    return Regressions(scores.beside(["arm"], arm[:, None]), [Root("arm", "randomisation", arm)])


def arm_effects(fit, edges):
    return next(p for p in describe(fit, edges)[1] if getattr(p, "name", "") == "arm_effects").frame()


def test_intervals_cover_with_error_weights_and_clusters():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame([arm_effects(regressions(rng, 40, 15), [Edge("m", "y")]).iloc[1] for _ in range(40)])
    for part, true in {"total": 0.3, "direct": 0.0, "mediated": 0.3}.items():
        assert rows[part].mean() == pytest.approx(true, abs=0.08)
        assert (rows[f"{part} high"] - rows[f"{part} low"]).mean() / 4 == pytest.approx(rows[part].std(), rel=0.3)


def test_an_undirected_link_leaves_a_range_over_both_directions():
    fit = regressions(np.random.default_rng(0), 500, 2)
    forward, backward, opened = (
        arm_effects(fit, [edge]) for edge in (Edge("m", "y"), Edge("y", "m"), Edge("m", "y", directed=False))
    )
    assert opened.direct.isna().all()
    assert opened.total.equals(forward.total)
    assert opened["direct low"].to_numpy() == pytest.approx(np.minimum(forward["direct low"], backward["direct low"]))


def test_causes_are_reported_by_category_and_by_standard_deviation():
    rng = np.random.default_rng(1)
    region, sex, age = (
        rng.choice(list("NES"), 3000),
        rng.choice(["f", "m"], 3000, p=[0.8, 0.2]),
        rng.normal(40, 9, 3000),
    )
    a = pd.Series(region).map({"N": 0.5, "E": -0.5, "S": 0}) + 0.6 * (sex == "m") + 0.88 * rng.normal(size=3000)
    b = 0.3 * (age - 40) / 9 + 0.5 * a + 0.81 * rng.normal(size=3000)
    table = responses(rng, np.c_[a, b], 4).assign(region=region, sex=sex, age=age)
    result = causalrep.discover(table, causes="region,sex,age", resamples=0, jobs=1)
    total = by_letter(result, "cause_effects", "cause", "comparison").total
    true = {("region", "N", "a"): 0.5, ("region", "E", "b"): -0.25, ("sex", "m vs f", "a"): 0.6}
    true["age", "per s.d.", "b"] = 0.3
    assert total[list(true)].tolist() == pytest.approx([*true.values()], abs=0.1)
    assert set(result.tables["effects"].replace(letters(result)).cause) == {"sex", "age", "a"}


def test_a_hidden_common_cause_gives_no_arrow_where_the_arms_show_it():
    result = causalrep.discover(trial(2, effect=0.0, hidden=0.5, on_b=0.8)[0], **TRIAL)
    assert result.check("hidden_common_cause").status == "warn"
    assert links(result) == {"a -- b"}


def test_an_arrow_that_an_arm_refutes_is_named():
    fit = regressions(np.random.default_rng(0), 2000, 1)
    assert next(check_arrows(fit, [Edge("m", "y")])).status == "pass"
    fit.scores.values[:, 1] -= 0.3 * fit.roots[0].values  # now the arm moves m, and y not at all
    assert next(check_arrows(Regressions(fit.scores, fit.roots), [Edge("m", "y")])).arrows == (("m", "y"),)


def test_uneven_arms_and_dropout_are_flagged():
    table, rng = trial(3, 900)
    table["age"] = rng.normal(size=900) + 0.5 * (table.arm == "talk")
    table.loc[(table.arm == "drug") & (rng.random(900) < 0.3), "b1":"b5"] = np.nan
    result = causalrep.discover(table, causes="age", **TRIAL)
    assert result.check("balance").status == result.check("dropout").status == "warn"
    assert result.check("dropout").statistic == pytest.approx(0.15, abs=0.05)
    assert "drug" in result.check("dropout").message and "talk" not in result.check("dropout").message


@pytest.mark.parametrize("arm", ["arm", "drug"])
def test_a_model_names_the_scales_and_paths_of_a_trial(arm):
    model = f"{MODEL}A ~ {arm}\nB ~ A"
    result = causalrep.discover(trial(4, 600)[0], model=model, knowledge={"forbid": "B -> a1"}, **TRIAL)
    assert [(str(edge), edge.oriented_by) for edge in result.graph.links()] == [("A -> B", "knowledge")]
    assert "A" in result.targets["drug"]
    assert result.data.left_out == dict.fromkeys(["a5", "b5"], "not in the model")
    assert any(f"{arm} -> A" in note for note in result.notes)


@pytest.mark.parametrize(("line", "message"), [("arm ~ A", "nothing causes"), ("A ~ durg", "drug")])
def test_a_model_that_goes_against_the_design_is_refused(line, message):
    with pytest.raises(InputError, match=message):
        causalrep.discover(trial(4, 300)[0], model=MODEL + line, **TRIAL)
