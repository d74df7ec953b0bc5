"""The worked examples run as written, and give what their text says."""

import re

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
    drawn = [str(edge) for edge in result.graph.structural_edges() if edge.directed]
    assert drawn == ["Neuroticism -> Extraversion"]
    assert (result.identifiability.level, result.check("model_fit").status) == ("partial", "warn")


def test_screen():
    names = {}
    printed = run("docs/examples/screen.md", names)
    result = causalrep.load("programmes")
    (first,), (second,), (third,), (fourth,) = hit = [result.targets[f"ko{k}a"] for k in range(1, 5)]
    assert [result.targets[f"ko{k}b"] for k in range(1, 5)] == hit and len({first, second, third, fourth}) == 4
    assert "Found 4 gene programmes, hit by 8 of 12 perturbations, and 2 links." in printed
    stable = {(edge.source, edge.target): edge.weight > 0 for edge in result.graph.links() if edge.stability >= 0.9}
    assert stable == {(first, second): True, (second, third): False}
    assert re.search("combine ko1. with the reverse of ko2.", printed)
    assert names["changed"][names["responders"].obs_names.astype(int)].mean() > 0.85
    assert {"latents", "gene_sets", "genes", "effects", "links", "perturbations"} <= names["found"].keys()


def test_sites():
    run("docs/examples/sites.md", {})
    causes, changes, refused = map(causalrep.load, ["causes", "changes", "refused"])
    assert arrows(causes) == {("nitrogen", "harvest")}
    assert causes.details["intervals"]["nitrogen"] == pytest.approx([0.48, 0.55], abs=0.01)
    true = {("rain", "moisture"), ("moisture", "harvest"), ("nitrogen", "harvest"), ("harvest", "income")}
    assert arrows(changes) == true
    assert changes.blocks["changing"] == ["rain", "nitrogen", "income"]
    assert (refused.identifiability.level, refused.check("invariance").status) == ("none", "fail")
