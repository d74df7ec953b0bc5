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
from causalrep.simulate.scenario import Broken, Case, Scenario, Truth
from causalrep.simulate.scenarios.breaking import bent, noisy, saturated
from causalrep.simulate.structures import graph_of, measurement_graph, random_dag, random_hierarchy


def _factors(rng: np.random.Generator, density: float = 0.6) -> Graph:
    return measurement_graph(rng, latents=3, items=4, density=density)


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
    case = linear(rng, rows, partial(random_dag, columns=8, density=0.25), skewed)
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


def with_confounder(rng: np.random.Generator, rows: int, strength: float, columns: int) -> Case:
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


def _scenario(
    name: str, make: Callable[..., Case], about: str, broken: Broken | None = None, **settings: object
) -> Scenario:
    return Scenario(f"table-{name}".rstrip("-"), "table", ("rlcd",), partial(make, **settings), 2000, about, broken)


SCENARIOS = (
    _scenario("", linear, "3 latents in a random graph, each with 4 columns"),
    _scenario("items", questionnaire, "the same as five-point answers, 2% skipped"),
    _scenario("hierarchy", linear, "a tree of 3 covers of latents", graph=partial(random_hierarchy, covers=3)),
    replace(
        _scenario(
            "skewed",
            linear,
            "3 latents, all linked, with skewed noise",
            graph=partial(_factors, density=1),
            noise=skewed,
        ),
        methods=("rlcd", "gin"),
    ),
    replace(
        _scenario(
            "measured",
            linear,
            "8 columns in a random graph, with skewed noise and no latent",
            graph=partial(random_dag, columns=8, density=0.25),
            noise=skewed,
        ),
        methods=("rlcd", "lingam"),
    ),
    *(
        _scenario(f"noise-{s}", with_noise, f"further noise of {s} times each column's spread", "noise", share=s)
        for s in (0.5, 1, 2)
    ),
    *(
        _scenario(
            f"careless-{s}", with_careless_rows, f"{s:.0%} of the rows hold one value throughout", "noise", share=s
        )
        for s in (0.01, 0.05)
    ),
    *(
        _scenario(f"curved-{s}", with_curves, "latents act on each other through curves", "nonlinearity", strength=s)
        for s in (0.3, 0.7, 1)
    ),
    *(
        _scenario(f"saturated-{s}", with_sensors, "every column levels off", "nonlinearity", strength=s)
        for s in (0.5, 1.5)
    ),
    *(
        _scenario(
            f"confounder-{n}-{s}",
            with_confounder,
            f"a hidden cause of {n} columns from different clusters",
            "hidden confounder",
            strength=s,
            columns=n,
        )
        for n, s in ((2, 0.3), (2, 0.6), (3, 0.3), (3, 0.6))
    ),
    *(
        _scenario(f"measured-noise-{s}", noisy_columns, "columns in a graph, read with noise", "noise", share=s)
        for s in (0.2, 0.5)
    ),
    _scenario("confounded-columns", confounded_columns, "a hidden cause of two of six columns", "hidden confounder"),
    replace(
        _scenario(
            "confounded-latents",
            confounded_latents,
            "a hidden cause of two latents, as an arrow would be",
            "hidden confounder",
        ),
        revealable=False,
    ),
    replace(
        _scenario(
            "noisy-mediator", noisy_mediator, "the middle of a Gaussian chain has noise, as if a triangle", "noise"
        ),
        revealable=False,
    ),
)
