import numpy as np
import pandas as pd
import pytest
import semopy
from click.testing import CliRunner
from models import COLLIDER, graph, sample
from questionnaires import answers, rated, traits

import causalrep
from causalrep import InputError, discover
from causalrep.cli import main

SCALES = "F =~ a1 + a2 + a3 + a4\nG =~ b1 + b2 + b3 + b4\nK =~ c1 + c2 + c3 + c4\n"
DEMOCRACY = """ind60 =~ x1 + x2 + x3
dem60 =~ y1 + a*y2 + b*y3 + c*y4
dem65 =~ y5 + a*y6 + b*y7 + c*y8
dem60 ~ ind60; dem65 ~ ind60 + dem60
y1 ~~ y5; y2 ~~ y4 + y6; y3 ~~ y7; y4 ~~ y8; y6 ~~ y8"""


@pytest.fixture(scope="module")
def data():
    return sample(COLLIDER)


def parameters(result):
    table = result.tables["parameters"]
    return table.set_index(table["left"] + table["operator"] + table["right"])


def verdicts(result):
    return {f"{row[0]} -> {row[1]}": row[2] for row in result.tables["directions"].to_numpy()}


@pytest.mark.parametrize("as_matrix", [False, True])
def test_political_democracy_as_lavaan_fits_it(as_matrix):
    rows = semopy.examples.political_democracy.get_data()
    result = discover(rows.cov(), n=75, model=DEMOCRACY) if as_matrix else discover(rows, model=DEMOCRACY)
    assert (result.details["likelihood_ratio"], result.details["fit"]["df"]) == (pytest.approx(40.179, abs=2e-3), 38)
    found = parameters(result).loc[["ind60=~x2", "dem65=~y6", "dem60~ind60", "y2~~y6", "dem65~~dem65"]]
    assert list(found["estimate"]) == pytest.approx([2.180, 1.191, 1.471, 2.183, 0.164], abs=2e-3)
    assert list(found["standard error"]) == pytest.approx([0.138, 0.139, 0.392, 0.737, 0.227], abs=2e-3)
    assert set(verdicts(result).values()) == {"equivalent"}


def test_holzinger_swineford_as_lavaan_fits_it():
    model = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
    result = discover(semopy.examples.holzinger39.get_data(), model=model)
    assert result.details["likelihood_ratio"] == pytest.approx(85.306, abs=2e-3)
    assert result.data.left_out["school"] == "not in the model" and not result.data.covariates
    added = result.tables["additions"].set_index("parameter")["expected change"]
    assert (added["visual =~ x9"], added["x7 ~~ x8"]) == pytest.approx((0.515, 0.859), abs=2e-3)
    assert {"loadings", "reliability", "comparison"} <= result.tables.keys()


def test_the_way_to_set_a_scale_changes_no_fit(data):
    marker = discover(data, model=SCALES)
    unit = discover(data * 1e4, model=SCALES.replace("a1", "NA*a1").replace("b1", "-2*b1") + "F ~~ 1*F")
    assert unit.details["fit"] == pytest.approx(marker.details["fit"], abs=1e-3)
    np.testing.assert_allclose(unit.loadings * [1, -1, 1], marker.loadings, atol=1e-3)


def test_which_arrows_the_data_tell_from_their_reverse(data):
    collider = discover(data, model=SCALES + "K ~ F + G; F ~~ 0*G")
    assert verdicts(collider) == {"F -> K": "fits worse", "G -> K": "fits worse"}
    assert {edge.oriented_by for edge in collider.graph.links()} == {"model"}
    saturated = discover(data, model=SCALES + "K ~ F + G")
    assert set(verdicts(saturated).values()) == {"equivalent"} and saturated.check("directions").status == "warn"
    assert {edge.oriented_by for edge in saturated.graph.links()} == {"model alone"}
    chain = discover(data, model=SCALES + "K ~ F; G ~ K")
    assert verdicts(chain) == {"F -> K": "equivalent", "K -> G": "fits better"}
    assert chain.check("directions").status == "fail"
    assert verdicts(discover(data, model=SCALES + "K ~ F; K ~~ 0*K")) == {"F -> K": "could not be fitted"}


@pytest.mark.parametrize("is_ordinal", [False, True])
def test_a_true_model_passes_and_a_misplaced_item_shows(data, is_ordinal):
    if is_ordinal:
        data = rated(data / data.std()).mask(np.random.default_rng(0).random(data.shape) < 0.1)
    true = discover(data, model=SCALES)
    assert {true.check(name).status for name in ("model_fit", "omitted_parameters", "proper_solution")} == {"pass"}
    wrong = discover(data, model=SCALES.replace(" + a4", "").replace("b4", "b4 + a4"))
    assert wrong.check("model_fit").status != "pass"
    assert wrong.tables["additions"]["parameter"][0] == "F =~ a4"
    assert wrong.tables["items_elsewhere"].iloc[:, [0, 1, 3]].to_numpy().tolist() == [["a4", "G", "F"]]
    assert list(wrong.tables["removals"]["parameter"]) == ["G =~ a4"]


def test_a_false_equality_is_released_and_a_true_one_passes():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 1)) * [1, 1, 1, 1, 2] + rng.standard_t(6, (3000, 5)) * [1, 1, 2, 0.5, 1]
    rows = pd.DataFrame(values, columns=list("abcde"))
    true = discover(rows, model="f =~ a + w*b + w*c + w*d + e")
    assert true.details["fit"]["df"] == 7 and true.check("model_fit").status == "pass"
    first = discover(rows, model="f =~ a + w*b + w*c + w*d + w*e").tables["additions"].iloc[0]
    assert list(first[:2]) == ["f =~ e", "release the equality"] and first["expected change"] > 0


def test_a_predictor_with_two_values_is_an_amount_and_covariates_are_taken_out():
    rng = np.random.default_rng(0)
    sex, age = rng.integers(2, size=4000), rng.normal(size=4000)
    values = (sex + rng.normal(size=4000))[:, None] + 2 * age[:, None] + rng.normal(size=(4000, 3))
    rows = pd.DataFrame(values, columns=list("abc")).assign(sex=sex, age=age)
    result = discover(rows, model="f =~ a + b + c; f ~ sex", covariates="age")
    assert list(parameters(result)["estimate"][["f~sex", "f~~f"]]) == pytest.approx([1, 1], abs=0.12)
    np.testing.assert_allclose(result.apply(rows).latents, result.latents, atol=1e-6)
    with pytest.raises(InputError, match=r"Line 1.*'age' is not measured"):
        discover(rows, model="f =~ a + b + c; f ~ age", covariates="age")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("F =~ a1 + a2 + a3\nG =~ b1 + B2 + b3", "Line 2.*'B2' is no column.*Did you mean 'b2'"),
        ("c1 =~ a1 + a2 + a3", "Line 1.*name of a column"),
        ("\nF =~ NA*a1 + a2 + a3", r"not identified \(line 2\).*F =~ a1.*F has no scale"),
        ("F =~ a1 + a2 + a3\nG =~ b1 + b2\nF ~~ 0*G", r"\(line 2\): no data can determine G =~ b2 \(line 2\), b"),
        (SCALES + "K ~ F\nK ~~ F + 0*G; F ~~ 0*G", r"K ~ F \(line 4\), K ~~ F \(line 5\).*1 more restriction"),
        ("F =~ 0*a1 + 0*a2", "Line 1.*fixed at zero"),
        ("a1 ~~ 1*a1 + 5*a2; a2 ~~ 1*a2", "fixed values"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_refused(data, model, message):
    with pytest.raises(InputError, match=message):
        discover(data, model=model)


def test_an_impossible_solution_is_named():
    matrix = pd.DataFrame([[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]], list("abc"), list("abc"))
    check = discover(matrix, n=500, model="f =~ a + b + c").check("proper_solution")
    assert check.status == "warn" and "that a would" in check.message


def test_whatif_follows_arrows_and_no_covariance():
    rows = sample(graph("H1 > a1 a2 a3 a4 H2 H3", "H2 > b1 b2 b3 b4 H3", "H3 > c1 c2 c3 c4"))
    result = discover(rows, model=SCALES + "G + K ~ F; G ~~ K")
    before = result.latents[:5]
    moved = causalrep.whatif(result, rows[:5], {"F": 2}).latents - before
    np.testing.assert_allclose(moved["K"], moved["F"] * result.graph.edge("F", "K").weight, atol=1e-6)
    np.testing.assert_allclose(causalrep.whatif(result, rows[:5], {"G": 2}).latents["K"], before["K"], atol=1e-6)


def test_the_command(data, tmp_path):
    data.to_csv(table := tmp_path / "data.csv", index=False)
    (model := tmp_path / "model.lav").write_text(SCALES + "K ~ F + G")
    run = CliRunner().invoke(main, ["discover", str(table), "--model", str(model), "--out", str(tmp_path / "out")])
    assert run.exit_code == 0 and "your model alone" in " ".join(run.stdout.split())
    assert causalrep.load(tmp_path / "out").options.model.text == model.read_text()
    with pytest.raises(InputError, match="needs --model"):
        discover(data, method="confirmatory")


def read_back(result, rows):
    again = discover(rows, model=result.export("lavaan"))
    assert again.check("proper_solution").status == "pass"
    return again


@pytest.mark.parametrize(
    "true",
    [
        graph("H0 > H1 H2 H3 H4", "H1 > a1 a2 a3", "H2 > b1 b2 b3", "H3 > c1 c2 c3", "H4 > d1 d2 d3"),
        graph("u v > H1", "H1 > a1 a2 a3 a4 m", "u > y z"),
        graph("H1 H2 > a1 a2 a3 a4 a5 a6 a7"),
        graph("a b > c", "c > d e"),
    ],
)
def test_the_export_of_an_exact_graph_reads_back_with_the_same_fit(true):
    rows = sample(true, rows=5000).assign(noise=np.random.default_rng(1).normal(size=5000))
    rows.columns = [f"{k} {name}?" for k, name in enumerate(rows)]
    result = discover(rows, resamples=0)
    fit, again = result.details["fit"], read_back(result, rows).details["fit"]
    assert (again["df"], again["chi_square"]) == (fit["df"], pytest.approx(fit["chi_square"], abs=0.05))


def test_the_export_of_a_stated_model_reads_back():
    rows = semopy.examples.political_democracy.get_data()
    result = discover(rows, model=DEMOCRACY.replace("x1", "NA*x1 + w*x1") + "; ind60 ~~ 1*ind60")
    again = read_back(result.rename({"dem60": "early on"}), rows)
    assert again.graph.latents == ("ind60", "early_on", "dem65")
    assert again.details["fit"] == pytest.approx(result.details["fit"], abs=1e-4)


def test_the_export_of_scales_has_their_hierarchy_wording_and_correlated_residuals():
    rng = np.random.default_rng(0)
    z = traits(rng, 4000, {(0, k): 0.75 for k in range(1, 5)}, 7)
    worded = z[:, 5:6] + 0.3 * z[:, 6:] * [1, -1]
    rows = answers(rng, np.hstack([z[:, 1:5], worded * [1, -1]]), items=5)
    rows["b1"] = rows["b1"].where(rng.random(4000) < 0.7, rows["a1"])
    result = discover(rows, method="scales", resamples=0)
    text, again = result.export("lavaan"), read_back(result, rows)
    assert len(again.graph.indicators("Wording1")) == 5 and ("a1 ~~ b1" in text or "b1 ~~ a1" in text)
    assert {str(edge) for edge in result.graph} <= {str(edge) for edge in again.graph}
    assert [len(again.graph.facets(latent)) for latent in again.graph.latents if again.graph.facets(latent)] == [4]
    assert again.details["fit"]["rmsea"] < 0.06


def test_a_lone_pair_of_items_is_exported_identified():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(2000, 2))
    rows = pd.DataFrame(z[:, [0, 0, 0, 0, 1, 1]] + 0.6 * rng.normal(size=(2000, 6)), columns=list("abcdef"))
    rows["f"] *= -100
    result = discover(rows, method="scales", latents=2, resamples=0)
    assert read_back(result, rows).check("model_fit").status == "pass"
