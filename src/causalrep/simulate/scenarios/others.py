"""One valid scenario for each of the remaining kinds of table."""

from __future__ import annotations

import numpy as np

from causalrep.graph import Edge, Graph
from causalrep.simulate.pairs import as_pairs, two_views
from causalrep.simulate.scenario import Case, Scenario, Truth
from causalrep.simulate.shifting import ShiftingSystem
from causalrep.simulate.sources import as_table, random_mixing
from causalrep.simulate.sparse_mixing import SparseMixing


def _side_variable(rng: np.random.Generator, rows: int) -> Case:
    side = rng.uniform(0, 2 * np.pi, rows)
    means, log_scales = np.sin(side[:, None] * np.array([[[1, 2, 3]], [[3, 1, 2]]]) + rng.uniform(0, 6, (2, 1, 3)))
    z = means + np.exp(0.8 * log_scales - 0.5) * rng.standard_normal((rows, 3))
    return Case(as_table(rng, random_mixing(rng, 3)(z), u=side), {"aux": "u"}, Truth.of(z))


def _views(rng: np.random.Generator, rows: int) -> Case:
    z = two_views(rng, rows, content=2, style=2)
    truth = Truth.of(z.reshape(-1, 4), blocks={"content": ["H1", "H2"]})
    return Case(as_pairs(rng, z, random_mixing(rng, 4)), {"pair": "pair"}, truth)


def _sparse(rng: np.random.Generator, rows: int) -> Case:
    table, z = SparseMixing.random(rng).sample(rng, rows)
    return Case(table, {}, Truth.of(z))


def _mechanisms(rng: np.random.Generator, rows: int) -> Case:
    system = ShiftingSystem.random(rng, columns=6)
    changing = sorted(rng.permutation(system.names)[:2].tolist())
    table = system.with_changes(rng, [changing] * 9, "both").sample(rng, rows)
    edges = tuple(Edge(parent, name) for name in system.names for parent in system.parents(name))
    return Case(table, {"env": "env"}, Truth(Graph((), tuple(system.names), edges), blocks={"changing": changing}))


SCENARIOS = (
    Scenario("side", "side", ("ivae", "gcl"), _side_variable, 6000, "three latents that follow a side variable"),
    Scenario("views", "views", ("content-style",), _views, 4000, "two views that share two of four latents"),
    Scenario("sparse", "sparse", ("sparse-ica",), _sparse, 4000, "four latents, of which each column mixes two"),
    Scenario(
        "mechanisms", "mechanisms", ("cdnod",), _mechanisms, 200, "six columns, of which two change in ten domains"
    ),
)
