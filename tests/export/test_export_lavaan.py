import re
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pytest
import semopy
from models import COLLIDER, TWO_TRAITS, fit, graph, sample

from causalrep import Edge, Graph, InputError

CASES = {
    "undirected": TWO_TRAITS,
    "collider": COLLIDER,
    "hierarchy": graph("H0 > H1 H2 H3 H4", "H1 > a1 a2 a3", "H2 > b1 b2 b3", "H3 > c1 c2 c3", "H4 > d1 d2 d3"),
    "mediator": graph("H1 > a1 a2 a3 a4 m", "m > H2", "H2 > b1 b2 b3 b4"),
    "measured causes": graph("u v > H1", "H1 > a1 a2 a3 a4", "u > y z"),
    "two outcomes": graph("H1 > a1 a2 a3 a4 H2 H3", "H2 > b1 b2 b3 b4", "H3 > c1 c2 c3 c4"),
    "block": graph("H1 H2 > a1 a2 a3 a4 a5 a6 a7"),
    "no latents": graph("a b > c", "c > d e"),
}


def refit(result, data, **settings):
    model = semopy.Model(result.export("lavaan"), **settings)
    model.fit(data, options={"ftol": 1e-12, "maxiter": 2000})
    return model


def assert_same_fit(result, data, model):
    ours, theirs = result.details["fit"], semopy.calc_stats(model).iloc[0]
    assert theirs["DoF"] == ours["df"]
    assert theirs["chi2"] == pytest.approx(ours["chi_square"], abs=0.05)
    assert min(theirs["CFI"], 1) == pytest.approx(ours["cfi"], abs=1e-3)  # semopy does not cap it
    assert theirs["TLI"] == pytest.approx(ours["tli"], abs=1e-3)
    # semopy divides by one row fewer than lavaan and we do.
    assert theirs["RMSEA"] * np.sqrt(1 - 1 / len(data)) == pytest.approx(ours["rmsea"], abs=5e-4)


def standardised(model, result):
    table = model.inspect(std_est=True, information=None).query("op == '~'").set_index(["rval", "lval"])
    return np.array([table.loc[(edge.source, edge.target), "Est. Std"] for edge in result.graph], dtype=float)


def standard_errors(model, result):
    """semopy has errors only for raw weights: the delta method carries them over, with numerical slopes."""
    best, covariance = model.param_vals.copy(), np.linalg.inv(model.calc_fim())

    def at(parameters):
        model.param_vals = parameters
        model.update_matrices(parameters)
        return standardised(model, result)

    slopes = np.array([(at(best + step) - at(best - step)) / 2e-5 for step in 1e-5 * np.eye(len(best))])
    return np.sqrt(np.diag(slopes.T @ covariance @ slopes))


def signs_as_ours(weights, result):
    """A latent whose first loading is negative comes out reversed."""
    sign = dict.fromkeys(result.graph.columns, 1)
    for latent in result.graph.latents:
        sign[latent] = 1 if any(e.weight > 0 for e in result.graph if e.source == latent) else -1
    return weights * [sign[edge.source] * sign[edge.target] for edge in result.graph]


def assert_agreement(result, data):
    model = refit(result, data)
    assert_same_fit(result, data, model)
    if not result.blocks:
        # A fit within 0.05 of the least χ² is within √0.05 standard errors of the best weights.
        gaps = signs_as_ours(standardised(model, result), result) - [edge.weight for edge in result.graph]
        assert np.abs(gaps / [edge.standard_error for edge in result.graph]).max() < np.sqrt(0.05)
        assert standard_errors(model, result) == pytest.approx([edge.standard_error for edge in result.graph], rel=0.03)


@pytest.mark.parametrize("latents", [None, 3])
def test_semopy_agrees_on_holzinger_swineford(latents):
    data = semopy.examples.holzinger39.get_data()[[f"x{j}" for j in range(1, 10)]]
    result = fit(data, resamples=0, latents=latents)
    assert (result.method, len(result.graph.latents)) == ("scales", 3)
    # The export has the loadings that are drawn, and the fit had all cross-loadings.
    theirs = refit(result, data).inspect(std_est=True).query("op == '~'").set_index(["rval", "lval"])["Est. Std"]
    for latent in result.graph.latents:
        for edge in result.graph.indicators(latent):
            assert abs(theirs[latent, edge.target]) == pytest.approx(abs(edge.weight), abs=0.15)


@pytest.mark.parametrize("case", CASES)
def test_semopy_agrees_on_simulated_models(case):
    data = sample(CASES[case], rows=5000)
    result = fit(data, resamples=0)
    assert len(result.graph.latents) == len(CASES[case].latents)
    assert bool(result.blocks) == (case == "block")
    assert_agreement(result, data)
    # With lavaan's defaults, semopy frees covariances among outcomes too.
    as_lavaan = semopy.Model(result.export("lavaan"), mimic_lavaan=True)
    moments = data.shape[1] * (data.shape[1] + 1) // 2
    assert moments - sum(p.active for p in as_lavaan.parameters.values()) == result.details["fit"]["df"]


@pytest.mark.parametrize("true", [TWO_TRAITS, CASES["no latents"], Graph((), ("a",), ())])
def test_unplaced_columns_count_in_the_fit(true):
    data = sample(true)
    data[["noise1", "noise2"]] = np.random.default_rng(1).normal(size=(len(data), 2))
    result = fit(data, resamples=0)
    assert {"noise1", "noise2"} <= set(result.unplaced)
    theirs = semopy.calc_stats(refit(result, data)).iloc[0]
    assert theirs["DoF"] == result.details["fit"]["df"]
    assert theirs["chi2"] == pytest.approx(result.details["fit"]["chi_square"], abs=0.05)


@pytest.mark.parametrize(("true", "variances"), [(CASES["no latents"], ["b"]), (graph("a > x y z"), [])])
def test_an_ordinal_cause_has_no_free_variance_but_stays_a_random_variable(true, variances):
    data = sample(true, rows=5000)
    data["a"] = np.digitize(data["a"] / data["a"].std(), [-1, -0.3, 0.4, 1.1])
    text = replace(fit(data), graph=true).export("lavaan")
    assert re.findall(r"^(\w+) ~~ \1$", text, re.MULTILINE) == variances
    assert "a ~~ 0*" in text and "theta" in text and "#   a\n" in text


@pytest.fixture(scope="module")
def traits():
    return fit(sample(TWO_TRAITS), resamples=0)


def test_an_undirected_edge_is_marked(traits):
    (marked,) = [line for line in traits.export("lavaan").splitlines() if line.endswith("# undirected")]
    assert set(re.findall(r"L\d", marked)) == {"L1", "L2"}
    assert "one DAG of the equivalence class" in traits.export("lavaan")


def test_awkward_names_are_legal_and_recoverable(traits):
    awkward = ["<script>", 'a"b', "a\\", "=1+1", "my item", "my_item", "NA", "größe'\nL1 ~~ 1st\u2028;"]
    names = dict(zip(traits.graph.columns, awkward))
    result = replace(traits, graph=traits.graph.renamed(names | {"L1": "1st"}))
    text = result.export("lavaan")
    legal = {unquote(name): word for word, name in re.findall(r"^#   (\S+) = (.*)$", text, re.MULTILINE)}
    assert set(legal) == {*awkward, "1st"} - {"my_item"}
    assert all(re.fullmatch("[A-Za-z][A-Za-z0-9_]*", word) and word != "NA" for word in legal.values())
    assert not set(text) & set("'\"\\;")
    data = sample(TWO_TRAITS).rename(columns=names).rename(columns=legal)
    assert_same_fit(result, data, refit(result, data))


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ((Edge("L1", "L2"),), "none for L1 and L2"),
        ((Edge("L1", "a"), Edge("L2", "b"), Edge("L1", "L2", lag=1)), "lagged"),
        ((Edge("L1", "a"), Edge("L2", "b"), Edge("L1", "L2", kind="ancestral")), "ancestral"),
    ],
)
def test_a_graph_that_is_no_structural_equation_model_is_refused(traits, edges, message):
    with pytest.raises(InputError, match=message):
        replace(traits, graph=Graph(("L1", "L2"), ("a", "b"), edges)).export("lavaan")


def test_edges_need_no_weights(traits):
    text = replace(traits, graph=COLLIDER).export("lavaan")
    assert {"H1 =~ a1 + a2 + a3 + a4", "H3 ~ H1 + H2", "H1 ~~ 0*H2"} <= set(text.splitlines())
