from itertools import combinations, product

import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from causalrep.graph.equivalence import Pattern
from causalrep.simulate import random_dag


def v_structures(arrows):
    linked = {frozenset(arrow) for arrow in arrows}
    pairs = combinations(arrows, 2)
    return {(frozenset((a, c)), b) for (a, b), (c, d) in pairs if b == d and frozenset((a, c)) not in linked}


def equivalent_dags(arrows):
    flipped = ([arrow[::way] for arrow, way in zip(arrows, ways)] for ways in product((1, -1), repeat=len(arrows)))
    wanted = v_structures(arrows)
    return [
        set(dag) for dag in flipped if v_structures(dag) == wanted and nx.is_directed_acyclic_graph(nx.DiGraph(dag))
    ]


dags = st.integers(0, 10**6).map(
    lambda seed: [(e.source, e.target) for e in random_dag(np.random.default_rng(seed), 5, 0.6)]
)


@given(dags)
def test_the_pattern_has_the_arrows_that_all_equivalent_dags_share(arrows):
    assert Pattern.of_dag(arrows).arrows == set.intersection(*equivalent_dags(arrows))


@given(dags)
def test_a_known_arrow_implies_what_all_dags_with_it_share(arrows):
    for known in arrows[:3]:
        pattern = Pattern.of_dag(arrows)
        pattern.orient(*known)
        assert pattern.arrows == set.intersection(*(dag for dag in equivalent_dags(arrows) if known in dag))


@given(dags)
def test_an_extension_is_in_the_class(arrows):
    assert set(Pattern.of_dag(arrows).extension(str)) in equivalent_dags(arrows)


def test_a_shielded_pair_makes_no_v_structure():
    assert not Pattern.of_dag([("a", "c"), ("b", "c")], shielded=[("a", "b")]).arrows
