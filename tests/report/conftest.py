"""Results made by hand, so that the report is tested on shapes that no method returns yet."""

import numpy as np
import pytest

from causalrep.fitted import Result
from causalrep.graph import Edge, Graph
from causalrep.options import Options
from causalrep.result import Reading
from causalrep.result.panels import Heatmap
from causalrep.result.verdict import Check, Identifiability
from causalrep.simulate import measurement_graph
from causalrep.study import Column


def result_of(graph, **fields):
    defaults = {
        "identifiability": Identifiability("partial", "Up to rotation.", ["Add a second environment."]),
        "checks": (Check("sample_size", "pass", 40.0, "Enough rows."), Check("model_fit", "fail", 9.0, "Poor fit.")),
        "method": "rlcd",
        "model_version": 1,
        "options": Options(),
        "settings": {},
        "data": Reading(500, tuple(map(Column, graph.columns)), (), {}, ()),
        "provenance": {"command": "causalrep discover answers.csv", "versions": {"causalrep": "9.8.7"}},
        "latents": None,
        "rows": None,
    }
    return Result(graph=graph, **defaults | fields)


def questionnaire_of(latents, items, name=str):
    rng = np.random.default_rng(0)
    true = measurement_graph(rng, latents, items, min(0.8, 2.4 / latents))
    edges = tuple(Edge(e.source, e.target, weight=rng.uniform(-1, 1), stability=rng.uniform(0.7, 1)) for e in true)
    graph = Graph(tuple(sorted(true.latents)), true.columns, edges).renamed({x: name(x) for x in true.columns})
    names = list(graph.columns)
    return result_of(
        graph,
        panels=(Heatmap(title="Residuals", caption="Left over.", rows=names, columns=names, array="left"),),
        arrays={"left": rng.normal(size=(len(names), len(names)))},
    )


@pytest.fixture(scope="session")
def make_result():
    return result_of


@pytest.fixture(scope="session")
def questionnaire():
    return questionnaire_of


@pytest.fixture(scope="session")
def odd_names():
    return ["<script>alert(1)</script>", 'a"b', "a\\", "=1+1", "&amp;", "{x|y}", "{{ 7 }}", "]]>", "睡眠", "сон"]


@pytest.fixture(scope="session")
def odd_result(odd_names):
    """The odd names as latents, stacked columns, free columns, blocks, targets and heatmap labels."""
    columns = [*odd_names, "nul\x00\x1b"]
    latent = "</svg><b>"
    edges = (*(Edge(latent, name, weight=0.5) for name in columns), Edge(columns[0], columns[1], directed=False))
    return result_of(
        Graph((latent,), tuple(columns), edges),
        blocks={columns[0]: [latent]},
        targets={columns[0]: [latent]},
        unplaced={"<i>": columns[0]},
        panels=(Heatmap(title=columns[0], caption=columns[0], rows=columns, columns=[latent], array="a"),),
        arrays={"a": np.ones((len(columns), 1))},
        settings={"knowledge": {"clusters": {latent: columns}}},
    )
