import numpy as np
import pytest
from models import COLLIDER, TWO_TRAITS, fit, graph, sample

from causalrep.simulate import as_items
from causalrep.simulate.linear import skewed


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("true", [COLLIDER, graph("a > b c", "b > d", "d e > f")], ids=["latent", "measured"])
def test_linear_data_pass_even_with_skewed_noise(true, seed):
    result = fit(sample(true, seed=seed, noise=skewed))
    chance_edge = {"slight_edges": "warn"} if len(result.graph.edges) > len(true.edges) else {}
    doubts = {check.name: check.status for check in result.checks if check.status != "pass"}
    assert doubts == {"unmeasured_causes": "untestable"} | chance_edge


def test_a_curved_indicator_fails_linearity_and_is_named():
    table = sample(COLLIDER, latents=True)
    table["a1"] += 0.4 * table["H1"] ** 2
    result = fit(table[list(COLLIDER.columns)])
    assert result.check("linearity").status == "fail"
    assert "a1" in result.check("linearity").message
    assert result.identifiability.level == "partial"


def test_dependence_without_correlation_fails_linearity():
    x = np.random.default_rng(0).normal(size=(2000, 3))
    x[:, 1] += 0.5 * x[:, 0] ** 2
    assert fit(x).check("linearity").status == "fail"


def test_items_that_are_no_cuts_of_a_normal_fail_linearity():
    table = sample(TWO_TRAITS, latents=True)
    table["a1"] = 0.6 * table["a1"] + 0.6 * (table["H1"] ** 2 - 1)
    assert fit(as_items(np.random.default_rng(0), table[list(TWO_TRAITS.columns)])).check("linearity").status != "pass"


@pytest.mark.parametrize(("rows", "status"), [(60, "fail"), (150, "warn"), (400, "pass")])
def test_sample_size(rows, status):
    assert fit(sample(TWO_TRAITS, rows)).check("sample_size").status == status


def test_a_latent_that_a_few_rows_make_is_doubted():
    rng = np.random.default_rng(0)
    surge = np.where(rng.random((2000, 1)) < 0.02, rng.normal(0, 3.5, (2000, 1)), rng.normal(0, 0.3, (2000, 1)))
    check = fit(surge + 0.5 * rng.normal(size=(2000, 5))).check("outliers")
    assert (check.status, check.latents) == ("warn", ("L1",))
