"""One table: three latents in a random graph, each with four columns; and graphs of other kinds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd

from causalrep.graph import Edge, Graph
from causalrep.simulate.linear import LinearModel, Noise, as_items, gaussian, skewed
from causalrep.simulate.scenario import HIDDEN, Case, Scenario, Truth
from causalrep.simulate.scenarios.breaking import bent, noisy, saturated
from causalrep.simulate.structures import graph_of, measurement_graph, random_dag, random_hierarchy


def _factors(rng: np.random.Generator, density: float = 0.6) -> Graph:
    return measurement_graph(rng, latents=3, items=4, density=density)


_complete, _measured = partial(_factors, density=1), partial(random_dag, columns=8, density=0.25)


def _case(graph: Graph, values: pd.DataFrame) -> Case:
    latents = values[list(graph.latents)] if graph.latents else None
    return Case(values[list(graph.columns)], {}, Truth(graph, latents))


def linear(
    rng: np.random.Generator,
    rows: int,
    graph: Callable[[np.random.Generator], Graph] = _factors,
    noise: Noise = gaussian,
) -> Case:
    model = LinearModel.random(rng, graph(rng))
    return _case(model.graph, model.sample(rng, rows, noise, latents=True))


def questionnaire(rng: np.random.Generator, rows: int) -> Case:
    case = linear(rng, rows)
    return case._replace(data=as_items(rng, case.data, skipped=0.02))


def with_noise(rng: np.random.Generator, rows: int, share: float) -> Case:
    case = linear(rng, rows)
    return case._replace(data=noisy(rng, case.data, share))


def noisy_columns(rng: np.random.Generator, rows: int, share: float) -> Case:
    case = linear(rng, rows, _measured, skewed)
    return case._replace(data=noisy(rng, case.data, share))


def with_careless_rows(rng: np.random.Generator, rows: int, share: float) -> Case:
    case, is_careless = linear(rng, rows), rng.random((rows, 1)) < share
    return case._replace(data=case.data * ~is_careless + is_careless * rng.normal(0, 2, (rows, 1)))


def with_sensors(rng: np.random.Generator, rows: int, strength: float) -> Case:
    case = linear(rng, rows)
    return case._replace(data=saturated(case.data, strength))


def with_curves(rng: np.random.Generator, rows: int, strength: float) -> Case:
    """The latents act on each other through curves, and there is at least one such arrow."""
    while not (graph := _factors(rng)).structural_edges():
        pass
    model, values = LinearModel.random(rng, graph), pd.DataFrame(index=range(rows))
    for name in nx.topological_sort(nx.DiGraph((edge.source, edge.target) for edge in graph)):
        causes = bent(values.to_numpy(), strength * (name in graph.latents))
        own = model.effects.loc[name, name] * rng.standard_normal(rows)
        values[name] = causes @ model.weights.loc[name, values.columns].to_numpy() + own
    return _case(graph, values)


def confounded(rng: np.random.Generator, rows: int, strength: float, columns: int) -> Case:
    """A further latent has this weight on a few columns, each of another cluster while there is one."""
    data, _, truth = linear(rng, rows)
    hit = [f"x{4 * (k % 3) + k // 3 + 1}" for k in range(columns)]
    hidden, graph = rng.standard_normal(rows), truth.graph
    edges = (*graph.edges, *(Edge("H4", name) for name in hit))
    values = data.assign(**{name: data[name] + strength * hidden for name in hit}).join(truth.latents)
    return _case(replace(graph, latents=(*graph.latents, "H4"), edges=edges), values.assign(H4=hidden))


def confounded_columns(rng: np.random.Generator, rows: int) -> Case:
    """The two columns have a measured parent each as well, so no arrow between them leaves the same trace."""
    arrows = [("x1", "x2"), ("H1", "x2"), ("H1", "x3"), ("x4", "x3"), ("x2", "x5"), ("x3", "x6")]
    return linear(rng, rows, lambda _: graph_of(arrows))


def confounded_latents(rng: np.random.Generator, rows: int) -> Case:
    pairs = [(edge.source, edge.target) for edge in _factors(rng, density=0)]
    return linear(rng, rows, lambda _: graph_of([*pairs, ("H4", "H1"), ("H4", "H2")]))


def noisy_mediator(rng: np.random.Generator, rows: int) -> Case:
    case = linear(rng, rows, lambda _: graph_of([("x1", "x2"), ("x2", "x3")]))
    return case._replace(data=case.data.assign(x2=noisy(rng, case.data["x2"], 0.7)))


TABLE = Scenario("table", "table", ("rlcd",), linear, 2000, "3 latents in a random graph, each with 4 columns")
variant = TABLE.variant

SCENARIOS = (
    TABLE,
    variant("items", "the same as five-point answers, 2% skipped", make=questionnaire),
    variant("hierarchy", "a tree of 3 covers of latents", graph=partial(random_hierarchy, covers=3)),
    variant(
        "skewed", "3 latents, all linked, with skewed noise", graph=_complete, noise=skewed, methods=("rlcd", "gin")
    ),
    variant(
        "measured", "8 skewed columns in a random graph", graph=_measured, noise=skewed, methods=("rlcd", "lingam")
    ),
    *(variant(f"noise-{s}", f"further noise of {s} s.d.", "noise", make=with_noise, share=s) for s in (0.5, 1, 2)),
    *(
        variant(f"careless-{s}", f"{s:.0%} of the rows hold one value", "noise", make=with_careless_rows, share=s)
        for s in (0.01, 0.05)
    ),
    *(
        variant(f"curved-{s}", "latents act on each other through curves", "nonlinearity", make=with_curves, strength=s)
        for s in (0.3, 0.7, 1)
    ),
    *(
        variant(f"saturated-{s}", "every column levels off", "nonlinearity", make=with_sensors, strength=s)
        for s in (0.5, 1.5)
    ),
    *(
        variant(f"confounder-{n}-{s}", f"a hidden cause of {n} columns", HIDDEN, make=confounded, strength=s, columns=n)
        for n, s in ((2, 0.3), (2, 0.6), (3, 0.3), (3, 0.6))
    ),
    *(
        variant(f"measured-noise-{s}", "columns in a graph, read with noise", "noise", make=noisy_columns, share=s)
        for s in (0.2, 0.5)
    ),
    variant("confounded-columns", "a hidden cause of two of six columns", HIDDEN, make=confounded_columns),
    variant("confounded-latents", "a hidden cause of two latents", HIDDEN, make=confounded_latents, revealable=False),
    variant(
        "noisy-mediator", "noise in the middle of a Gaussian chain", "noise", make=noisy_mediator, revealable=False
    ),
)
