"""The worked example of a diary runs as written, and gives what its text says."""

import pytest
from pages import run

import causalrep


def test_diary():
    run("docs/examples/diary.md", {})
    result = causalrep.load("days")
    assert [(str(e), e.lag) for e in result.graph.links() if e.source != e.target] == [("L2 -> L1", 1)]
    assert result.graph.edge("L2", "L1").weight == pytest.approx(0.29, abs=0.01)
    assert [str(edge) for edge in result.between] == ["L2 -- L3"]
