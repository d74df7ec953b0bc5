import numpy as np
import pytest

from causalrep.graph import Edge, Graph
from causalrep.measure.moments import Moments
from causalrep.relate.graph_search import Relations
from causalrep.relate.total_effects import possible_parents, total_effects


def effects(edges, *causes):
    names = tuple(sorted({end for edge in edges for end in (edge.source, edge.target)}))
    return total_effects(Graph(names, (), tuple(edges)), causes).set_index(["cause", "outcome", "step"])


def link(a, b, weight=0.5):
    return Edge(a, b, directed=False, weight=weight, standard_error=0.02)


def test_a_range_holds_the_effect_under_each_direction():
    found = effects([link("a", "b"), link("a", "c", 0.4), link("b", "c", -0.3)], "b").loc["b"]
    # With a as its parent, b's effect on c is the direct one. Without, it is their correlation: -0.3 + 0.5 * 0.4.
    assert found.loc[("c", 0), ["smallest", "largest"]].tolist() == pytest.approx([-0.3, 0])
    assert found["effect"].isna().all()
    assert (found["low"] <= found["smallest"]).all() and (found["high"] >= found["largest"]).all()
    backwards = effects([link("a", "b"), link("b", "c")], "c").loc["c"]
    assert backwards["largest"].tolist() == pytest.approx([0.25, 0.5])


def test_links_make_no_new_collider_and_no_cycle():
    def parents(*edges):
        return {"".join(sorted(own)) for (own,) in possible_parents(edges, ["b"])}

    assert parents(link("a", "b"), link("b", "c")) == {"", "a", "c"}
    assert parents(link("a", "b"), link("c", "b")) == {"", "a", "c", "ac"}
    assert parents(link("a", "b"), Edge("a", "c"), Edge("c", "b")) == {"ac"}


def test_a_mediator_that_is_set_too_passes_nothing_on():
    edges = [Edge("a", "b", weight=0.5), Edge("b", "c", weight=0.4), Edge("a", "c", weight=0.2)]
    assert effects(edges, "a")["effect"].tolist() == pytest.approx([0.5, 0.4])
    assert effects(edges, "a", "b")["effect"].tolist() == pytest.approx([0.2, 0.4])
    assert effects(edges, "a")["low"].isna().all()


def test_effects_over_time_are_the_powers_of_the_transition():
    lagged = np.array([[0.5, 0.3], [-0.2, 0.4]])
    edges = [Edge("ab"[i], "ab"[j], weight=w, lag=1, standard_error=0.01) for (i, j), w in np.ndenumerate(lagged)]
    found = effects([*edges, Edge("b", "item", weight=0.7, standard_error=0.01)], "a").loc["a"]["effect"]
    for step in (1, 2, 3):
        a, b = np.linalg.matrix_power(lagged, step)[0]
        assert [found[name, step] for name in ("a", "b", "item")] == pytest.approx([a, b, 0.7 * b])
    assert found["b", 0] == 0 and abs(found["b"].iloc[-1]) < 0.02


def test_the_interval_is_as_wide_as_the_effect_varies_between_samples():
    rng, names = np.random.default_rng(0), ("a", "b", "c")
    mixing = np.linalg.inv(np.eye(3) - np.array([[0, 0.5, 0.15], [0, 0, 0.15], [0, 0, 0]]))
    samples = [np.cov((rng.normal(size=(500, 3)) @ mixing).T) for _ in range(1000)]
    relations = Relations({1: [0], 2: [0, 1]}, dict.fromkeys([(0, 1), (0, 2), (1, 2)], "knowledge"), 0.0)
    found = effects(relations.edges(Moments(names, mixing.T @ mixing, np.zeros((3, 3)), 500)), "a").loc["a", "c", 0]
    varies = np.std([own[0, 2] / np.sqrt(own[0, 0] * own[2, 2]) for own in samples])
    assert found["high"] - found["low"] == pytest.approx(2 * 1.96 * varies, rel=0.1)
