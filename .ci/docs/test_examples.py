"""The worked examples run as written, and give what their text says."""

import pytest
from pages import run

import causalrep


def arrows(result):
    return {(edge.source, edge.target) for edge in result.graph if edge.directed}


def test_questionnaire():
    run("docs/examples/questionnaire.md", {})
    result = causalrep.load("traits")
    assert len(result.graph.latents) == 5
    assert all(trait[0] == item[0] for item, trait in result.loadings.abs().idxmax(axis=1).items())
    assert not any(edge.directed for edge in result.graph.structural_edges())
    assert (result.identifiability.level, result.check("model_fit").status) == ("partial", "warn")


def test_screen():
    names = {}
    printed = run("docs/examples/screen.md", names)
    result, true = names["result"], (names["upstream"], names["downstream"])
    targets = [result.targets[f"e{guide}"] for guide in range(1, 8)]
    assert targets[0:6:2] == targets[1:6:2] and targets[6] == []
    assert [(edge.source, edge.target) for edge in result.graph if edge.stability >= 0.8] == [true]
    assert result.identifiability.latents == {"L1": "partial", "L2": "full", "L3": "partial", "L4": "none"}
    assert result.check("hidden_causes").status == "warn"
    assert "1. Intervene on L4" in printed
    assert names["after"].latents[true[1]].mean() == pytest.approx(2 * result.graph.edge(*true).weight, abs=0.1)


def test_sites():
    run("docs/examples/sites.md", {})
    causes, changes, refused = map(causalrep.load, ["causes", "changes", "refused"])
    assert arrows(causes) == {("nitrogen", "harvest")}
    assert causes.details["intervals"]["nitrogen"] == pytest.approx([0.48, 0.55], abs=0.01)
    true = {("rain", "moisture"), ("moisture", "harvest"), ("nitrogen", "harvest"), ("harvest", "income")}
    assert arrows(changes) == true
    assert changes.blocks["changing"] == ["rain", "nitrogen", "income"]
    assert (refused.identifiability.level, refused.check("invariance").status) == ("none", "fail")
