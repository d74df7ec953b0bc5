"""The tables for a paper hold the population's figures, and agree with the graph."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from questionnaires import letters, rated, responses, traits

import causalrep
from causalrep.graph import Edge, Graph
from causalrep.measure.screening import screen
from causalrep.methods.table.tables.listings import describe
from causalrep.methods.table.tables.solution import Solution
from causalrep.study import read_study

ARROWS = {(0, 2): 0.5, (1, 2): 0.4, (2, 3): 0.5}


def items_of(rng, z, loading=0.7, items=4):
    values = loading * np.repeat(z, items, axis=1) + np.sqrt(1 - loading**2) * rng.normal(
        size=(len(z), items * len(z.T))
    )
    return pd.DataFrame(values, columns=[f"{scale}{k + 1}" for scale in "abcdefgh"[: len(z.T)] for k in range(items)])


@pytest.fixture(scope="module", params=["rlcd", "scales"])
def collider(request):
    rng = np.random.default_rng(0)
    table = items_of(rng, traits(rng, 6000, ARROWS, 4))
    result = causalrep.discover(table.assign(a1=-table["a1"]), method=request.param, resamples=0)
    assert result.details["route"] == {"rlcd": "exact", "scales": "approximate"}[request.param]
    return result.rename(letters(result))


def test_loadings_and_reliability_are_the_populations(collider):
    loadings, reliability = collider.tables["loadings"].set_index("item"), collider.tables["reliability"]
    np.testing.assert_allclose(loadings.loc[collider.loadings.index, list("abcd")], collider.loadings[list("abcd")])
    assert loadings.loc["a1", "a"] == pytest.approx(-0.7, abs=0.04)
    np.testing.assert_allclose(loadings["communality"], 0.49, atol=0.05)
    np.testing.assert_allclose(reliability[["omega", "alpha"]], 2.8**2 / (2.8**2 + 4 * 0.51), atol=0.02)
    assert dict(zip(reliability["scale"], reliability["reversed"])) == {"a": 1, "b": 0, "c": 0, "d": 0}
    errors = collider.tables["loading_errors"].set_index("item")
    assert errors.loc["b2", "b"] == collider.graph.edge("b", "b2").standard_error == pytest.approx(0.009, rel=0.4)


def test_effects_multiply_along_arrows(collider):
    effects = collider.tables["effects"].set_index(["cause", "effect"])
    assert set(effects.index) == {("a", "c"), ("b", "c"), ("c", "d"), ("a", "d"), ("b", "d")}
    first, second, through = collider.graph.edge("a", "c"), collider.graph.edge("c", "d"), effects.loc["a", "d"]
    assert effects.loc[("a", "c"), "direct"] == first.weight and first.oriented_by == "collider"
    assert (through["direct"], through["total"]) == pytest.approx((0, first.weight * second.weight))
    assert through["total"] == pytest.approx(0.25, abs=0.04)
    assert 0.02 < through["total high"] - through["total low"] < 0.07
    assert collider.tables["factor_correlations"].set_index("factor").loc["a", "d"] == pytest.approx(0.25, abs=0.05)


def test_a_link_shows_its_correlation_where_the_partial_one_has_the_other_sign():
    correlations = np.array([[1, 0.5, 0.8], [0.5, 1, 0.8], [0.8, 0.8, 1]])
    values = np.random.default_rng(0).multivariate_normal(np.zeros(3), correlations, 4000)
    result = causalrep.discover(pd.DataFrame(values, columns=list("xyz")), method="lingam", resamples=0)
    edge, observed = result.graph.edge("x", "y"), np.corrcoef(values.T)
    precision = np.linalg.inv(observed)
    assert not edge.directed and "effects" not in result.tables
    assert edge.correlation == pytest.approx(observed[0, 1]) and edge.correlation > 0.4
    assert edge.partial_correlation == pytest.approx(-precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1]))
    assert f"correlation {edge.correlation:+.2f} and partial correlation -0.3" in " ".join(str(result).split())


def test_effects_follow_the_graph_that_is_left():
    screened = screen(read_study(np.random.default_rng(0).normal(size=(200, 4)), causalrep.Options()))
    names, weights = ("a", "b", "c", "d"), np.diag([0.5, 0.5, 0.5], 1)
    ab, bc, cd = (Edge(a, b, weight=0.5) for a, b in ("ab", "bc", "cd"))

    def effects(*edges):
        fits = [Solution(names, (), np.eye(4), weights)]
        _, tables = describe(screened, lambda draws: iter(fits), Graph((), names, edges))
        frame = next(table.frame() for table in tables if table.name == "effects")
        return {row["cause"] + row["effect"]: (row["total"], row["depends on links"]) for _, row in frame.iterrows()}

    assert effects(ab, bc, cd)["ad"] == (0.125, "no")
    assert effects(ab, replace(bc, directed=False), cd) == {"ab": (0.5, "yes"), "cd": (0.5, "no")}
    assert effects(ab, cd) == {"ab": (0.5, "no"), "cd": (0.5, "no")}


def test_raw_alpha_is_cronbachs():
    rng = np.random.default_rng(0)
    table = responses(rng, traits(rng, 3000, {}, 2))
    table = rated(table)
    tables = (result := causalrep.discover(table.assign(b1=6 - table["b1"]), method="scales", resamples=0)).tables
    own, scale = table.filter(like="b"), {letter: name for name, letter in letters(result).items()}["b"]
    row = tables["reliability"].set_index("scale").loc[scale]
    assert row["raw alpha"] == pytest.approx(6 / 5 * (1 - own.var().sum() / own.sum(axis=1).var()))
    assert row["raw alpha"] < row["alpha"]
    assert (result.loadings != 0).all(axis=None)


def test_omega_hierarchical_is_the_general_factors_share():
    rng = np.random.default_rng(0)
    facets = 0.75 * rng.normal(size=(4000, 1)) + np.sqrt(1 - 0.75**2) * rng.normal(size=(4000, 4))
    result = causalrep.discover(items_of(rng, facets), method="scales", resamples=0)
    row = result.tables["reliability"].set_index("scale").loc[result.graph.latents[-1]]
    general, specific, unique = (16 * 0.7 * 0.75) ** 2, 4 * 2.8**2 * (1 - 0.75**2), 16 * 0.51
    whole = general + specific + unique
    assert (row["items"], row["omega_h"], row["omega"]) == pytest.approx(
        (16, general / whole, 1 - unique / whole), abs=0.025
    )
    assert "4 scales, 1 higher hidden variable and no link" in str(result) and "effects" not in result.tables
    assert all(0 < edge.standard_error < 0.03 for edge in result.graph)
