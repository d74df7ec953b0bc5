"""Lagged arrows, loops and lines."""

from xml.etree import ElementTree

import numpy as np
import pytest

from causalrep.fitted import load
from causalrep.graph import Edge, Graph
from causalrep.report import figures, render
from causalrep.report.layout import Box, arrange
from causalrep.result.panels import Lines


@pytest.fixture(scope="module")
def process(make_result):
    edges = (Edge("A", "A", lag=1), Edge("A", "A", lag=2), Edge("A", "B", lag=1), Edge("B", "A", lag=2, weight=-0.4))
    traces = Lines(
        title="Traces", caption="", rows=["A", "<b>", "C"], axis="day & night", positions=[*"wxyz"], array="z"
    )
    z = np.array([[0, 1, np.nan, 2], [1, 1, 1, 1], [np.nan] * 4])
    return make_result(Graph(("A", "B"), ("x",), edges), panels=(traces,), arrays={"z": z}, blocks={"fixed": ["A"]})


def test_every_lag_is_drawn_and_said(process):
    labels = [text.text for text in ElementTree.fromstring(figures(process)["graph"]).findall(".//{*}text")]
    assert sorted(label for label in labels if "lag" in label) == ["lag 1", "lag 1", "lag 2", "−0.40, lag 2"]
    for text in (render(process), repr(process)):
        assert "A affects itself 1 step later" in text and "B lowers A 2 steps later" in text
    assert "Blocks\n  fixed  A" in repr(process)


def test_loops_nest_above_their_box():
    boxes = [Box(96, 34, 34), Box(96, 34, 34)]
    inner, _, outer = arrange(boxes, [(1, 1), (0, 1), (1, 1)])
    assert inner[0].imag == inner[-1].imag == boxes[1].corner.imag > inner[1].imag > outer[1].imag
    assert outer[0].real < inner[0].real < inner[-1].real < outer[-1].real


def test_lines_break_at_gaps_keep_text_and_survive_saving(process, tmp_path):
    svg = ElementTree.fromstring(figures(process)["traces"])
    paths = [path.get("d") for path in svg.findall(".//{*}path[@class='trace']")]
    assert [(path.count("M"), path.count("L")) for path in paths] == [(2, 1), (1, 3), (0, 0)]
    assert {"<b>", "day & night", "w", "z"} <= {text.text for text in svg.findall(".//{*}text")}
    process.save(tmp_path)
    assert figures(load(tmp_path)) == figures(process)
