"""The worked example of several countries runs as written, and gives what its text says."""

import pytest
from pages import run


def test_countries():
    run("docs/examples/countries.md", names := {})
    result = names["result"]
    assert {(e.source, e.target) for e in result.graph.structural_edges() if e.directed} == {("L1", "L2"), ("L2", "L3")}
    assert (sorted(result.biased), result.check("invariance").status) == (["hope2", "joy3"], "pass")
    steps = result.tables["invariance"]
    assert steps["chi-square"].tolist() == pytest.approx([819, 1100, 1773, 884, 964], abs=1)
    assert steps["holds"].tolist()[1:] == ["yes", "no", "yes", "yes"]
    assert result.tables["latent_means"]["mean"][[0, 2, 5]].tolist() == pytest.approx([-0.61, 0.01, 0.6], abs=0.01)
