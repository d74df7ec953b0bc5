"""The worked example of a trial gives what its text says."""

import pytest
from pages import run

import causalrep


def test_trial():
    run("docs/examples/trial.md", {})
    result = causalrep.load("trial")
    assert [str(edge) for edge in result.graph.links()] == ["L2 -> L1"]
    assert result.targets == {"course": ["L1"], "therapy": ["L2"]}
    assert result.tables["arm_effects"].total.tolist() == pytest.approx([-0.53, 0.01, -0.39, -0.76], abs=0.02)
