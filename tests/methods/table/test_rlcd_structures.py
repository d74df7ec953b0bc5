"""In the population, the search returns the true equivalence class."""

import numpy as np
import pytest
from models import COLLIDER, fit_population, graph

from causalrep.graph.equivalence import Pattern
from causalrep.graph.matching import match_latents
from causalrep.simulate import measurement_graph, random_dag, random_hierarchy, skeleton_f1

EXAMPLES = {
    "hierarchy of covers": graph(
        "H1 > H2 H3 H4 H5 y1 y2", "H2 H3 > H6 H7 H8 H9 H10", "H4 H5 > x1 x2 x3 x4 x5",
        "H6 > a1 a2 a3", "H7 > b1 b2 b3", "H8 > c1 c2 c3", "H9 > d1 d2 d3", "H10 > e1 e2 e3",
    ),
    "greedy clusters need refining": graph(
        "H1 > H4 H5 x9 H2", "H2 > x10 x12 H3", "H3 > x11 H6 H7", "H4 H5 > x1 x2 x3 x4", "H6 H7 > x5 x6 x7 x8"
    ),
    "v-structure": graph("H1 > H2 H3 x1 x2", "H2 H3 > H4", "H2 > x3 x4", "H3 > x5 x6", "H4 > x7 x8"),
    "measured members of covers": graph("H1 > x1 H2 x2 x3", "H2 x2 > x4 x5 x6", "x2 x3 > x7", "x3 > x8"),
    "overlapping covers": graph("H1 > H2 H3 x1 x2", "H2 > x3 x4 x5", "H2 H3 > x6 x7 x8 x9"),
    "measured causes": graph("a b > H1", "H1 > x1 x2 x3 H2", "H2 > x4 x5 x6", "c > H2", "x4 x1 > d"),
    "mediator": graph("H1 > x1 x2 x3 m", "m > H2", "H2 > x4 x5 x6"),
    "only latent children": graph("H0 > H1 H2 H3 H4", "H1 > a b c", "H2 > d e f", "H3 > g h i", "H4 > j k l"),
}  # fmt: skip


def arrows(result, true):
    return {(e.source, e.target) for e in result.graph.renamed(match_latents(result.graph, true)) if e.directed}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", EXAMPLES)
def test_examples(name, seed):
    true = EXAMPLES[name]
    # With measured members of covers, a graph with one latent less and one edge more scores better up to 2·10⁹ rows.
    result = fit_population(true, seed, n=10**11)
    assert skeleton_f1(result.graph, true) == 1
    assert arrows(result, true) <= {(edge.source, edge.target) for edge in true}
    assert result.check("model_fit").status == "pass"


@pytest.mark.parametrize("seed", range(10))
def test_random_hierarchies(seed):
    true = random_hierarchy(np.random.default_rng(seed), covers=4)
    assert skeleton_f1(fit_population(true, seed).graph, true) == 1


@pytest.mark.parametrize("seed", range(5))
def test_the_class_of_the_graph_among_latents(seed):
    true = measurement_graph(np.random.default_rng(seed), latents=5, items=4, density=0.5)
    result = fit_population(true, seed)
    among = Pattern.of_dag((edge.source, edge.target) for edge in true.structural_edges())
    assert skeleton_f1(result.graph, true) == 1
    assert arrows(result, true) == among.arrows | {(e.source, e.target) for e in true if e.target in true.columns}


@pytest.mark.parametrize("seed", range(8))
def test_without_latents_it_gives_the_class_of_pc(seed):
    true = random_dag(np.random.default_rng(seed), 10, 0.3)
    result = fit_population(true, seed)
    assert (result.graph.latents, result.latents) == ((), None)
    assert skeleton_f1(result.graph, true) == 1
    assert arrows(result, true) == Pattern.of_dag((edge.source, edge.target) for edge in true).arrows


def test_a_small_dag_that_factors_would_fit_too_gets_no_latent():
    true = graph("a > b c", "b > c", "c > d")
    assert skeleton_f1(fit_population(true).graph, true) == 1


def test_latents_that_share_all_children_are_one_block_up_to_rotation():
    result = fit_population(graph("H0 > H1 H2 a b c", "H1 H2 > u v w x y z"))
    (block,) = result.blocks.values()
    assert [set(result.graph.children(latent)) for latent in block] == [set("uvwxyz")] * 2
    assert {result.identifiability.latents[latent] for latent in block} == {"partial"}
    assert any("rotation" in advice for advice in result.identifiability.to_improve)


def test_a_mediator_is_not_made_an_indicator_of_both_sides():
    result = fit_population(EXAMPLES["mediator"])
    assert [edge.directed for edge in result.graph if "m" in (edge.source, edge.target)] == [False, False]


def test_the_level_is_full_only_if_every_arrow_and_latent_is_determined():
    assert fit_population(COLLIDER).identifiability.level == "full"
    claim = fit_population(EXAMPLES["v-structure"]).identifiability
    assert claim.level == "partial"
    assert sorted(claim.latents.values()) == ["full"] * 4


def test_a_triangle_of_columns_is_said_to_be_as_good_as_a_latent():
    result = fit_population(graph("H1 > a b c"))
    assert "would explain a, b and c equally well" in result.identifiability.to_improve[0]


def test_a_latent_with_too_few_neighbours_is_told_what_it_needs():
    true = graph("H1 > a b c d H2", "H2 > x y")
    result = fit_population(true, latents=2)
    (weak,) = result.graph.parents("x")
    assert result.identifiability.latents[weak] == "partial"
    assert f"{weak} has only two items: add a third." in result.identifiability.to_improve
