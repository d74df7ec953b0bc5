"""A screen's result as a biologist reads it: in the terminal, the report and AnnData."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import anndata
import numpy as np
import pytest

import causalrep
from causalrep import InputError, limits
from causalrep.core.estimate import Estimate
from causalrep.export import FORMATS, export
from causalrep.graph import Edge, Graph
from causalrep.methods.interventions.programmes.presenting import experiments, presented
from causalrep.report import figures, render
from causalrep.result.summary import as_text
from causalrep.simulate import Pathway, untreated_cells

OPTIONS = {"env": "guide", "control": "control", "counts": True, "resamples": 0}


@pytest.fixture(scope="module")
def screen():
    """The first programme raises the second."""
    rng = np.random.default_rng(0)
    cells = untreated_cells(rng, 2500)
    return replace(Pathway.random(rng, cells, 2, idle=1), weights=np.diag([0.8], 1)).plant(rng, cells)


@pytest.fixture(scope="module")
def cells(screen):
    table = screen[0].rename(index=str)
    return anndata.AnnData(table.drop(columns="guide"), obs=table[["guide"]].astype("category"))


@pytest.fixture(scope="module")
def result(cells):
    return causalrep.discover(cells, **OPTIONS)


def texts(svg):
    return [part.text for part in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def by_hand(targets, shifts, links=(), genes=4):
    latents = tuple(f"L{k + 1}" for k in range(np.shape(shifts)[1]))
    edges = [Edge(name, f"{name.lower()}gene{j}", weight=1 / (j + 1)) for name in latents for j in range(genes)]
    graph = Graph(latents, tuple(edge.target for edge in edges), (*links, *edges))
    return presented(Estimate(graph=graph, targets=targets), np.array(shifts))


def test_programmes_are_named_by_their_genes_and_come_before_the_graph(result):
    (upper,) = result.targets["ko1a"]
    top = list(result.loadings[upper].abs().nlargest(3).index)
    title, page, drawn = f"{upper} ({', '.join(top)})", render(result), figures(result)
    assert re.search(rf"{re.escape(title)} +-\d\.\d +ko1. and ko1.", as_text(result))
    assert page.index("<h2>Perturbations by programmes") < page.index("<h2>Graph")
    assert title in texts(drawn["perturbations-by-programmes"])
    assert {"ko1a", "ko2b", *top} <= set(texts(drawn["graph"])) and "idle1" not in drawn["graph"]


def test_two_thousand_perturbations_stay_readable_and_hide_no_programme(make_result):
    hit = np.r_[np.zeros(1000, int), np.arange(1000) % 29 + 1]
    shifts = np.eye(30)[hit] * np.where(hit == 0, -5, -1)[:, None]
    links = [Edge(f"L{k // 2}", f"L{k}", weight=0.5) for k in range(2, 31)]
    found = by_hand({f"ko{j}": [f"L{k + 1}"] for j, k in enumerate(hit)}, shifts, links, genes=40)
    large = make_result(**found.findings())
    assert np.abs(found.arrays[found.panels[0].array]).max(1).all()
    assert "Named: one row" not in figures(large)["perturbations-by-programmes"]
    assert "and 996 more" in texts(figures(large)["graph"])
    assert len(as_text(large).splitlines()) < 200 and len(list(experiments(found))) <= 5


@pytest.mark.parametrize(("weight", "rescue"), [(0.5, "the reverse of B"), (-0.5, "B:")])
def test_a_rescue_pushes_against_the_upper_programme(weight, rescue):
    found = by_hand({"A": ["L1"], "B": ["L2"]}, [[-2, -2 * weight], [0, -2]], [Edge("L1", "L2", weight=weight)])
    test, repeat = experiments(found)
    assert f"combine A with {rescue}" in test and "l2gene0 and l2gene1 should move back" in test
    assert "A (L1) and B (L2)" in repeat


def test_advice_is_about_the_links_that_stand(result):
    assert re.search("combine ko1. with the reverse of ko2.", " ".join(result.identifiability.to_improve))
    found = by_hand({"A": ["L1"], "B": ["L2"]}, -np.eye(2), [Edge("L1", "L2", directed=False)])
    assert "more cells of A and of B" in next(experiments(found))


def test_odd_names_stay_text(make_result, odd_names):
    found = by_hand({name: ["L1"] for name in odd_names}, -np.ones((len(odd_names), 1)))
    odd = make_result(**found.findings())
    assert odd_names[0] not in render(odd) and odd_names[0] in texts(figures(odd)["graph"])


@pytest.mark.parametrize("is_large", [False, True])
def test_results_go_where_scanpy_looks(result, screen, cells, tmp_path, monkeypatch, is_large):
    if is_large:
        cells.write_h5ad(tmp_path / "in.h5ad")
        result = replace(result, cells=tmp_path / "in.h5ad")
        monkeypatch.setattr(limits, "HELD_BYTES", 1000)
    result.save(tmp_path / "out")
    written = anndata.read_h5ad(tmp_path / "out" / "cells.h5ad")
    about, (upper,), (lower,) = written.uns["causalrep"], result.targets["ko1a"], result.targets["ko2a"]
    responded, carries = written.obs["responded"], written.obs["guide"].str.startswith("ko")
    assert np.corrcoef(responded[carries], screen[1][carries])[0, 1] > 0.6
    assert responded[written.obs["guide"] == "control"].isna().all() and "responded" not in cells.obs
    assert about["links"][["from", "to"]].to_numpy().tolist() == [[upper, lower]]
    assert about["gene_sets"][upper][0] == result.loadings[upper].abs().idxmax()
    moved = about["effects"].loc[["ko1a", "ko2a", "idle1"], [upper, lower]] < -0.7
    assert moved.to_numpy().tolist() == [[True, True], [False, True], [False, False]]
    again = causalrep.load(tmp_path / "out").to_anndata()
    np.testing.assert_allclose(again.obs["causalrep_responded"], responded)


def test_a_saved_screen_is_applied_exported_and_renamed_and_plan_says_where_to_look(result, screen, tmp_path):
    result.save(tmp_path)
    loaded = causalrep.load(tmp_path)
    assert render(loaded) == render(result)
    np.testing.assert_allclose(loaded.apply(screen[0]).latents, result.latents, atol=1e-3)
    assert all("L2" in export(loaded, format) for format in FORMATS)
    assert any(
        text.startswith("IFN (") for text in texts(figures(loaded.rename({"L1": "IFN"}))["perturbations-by-programmes"])
    )
    with pytest.raises(InputError, match="next experiments"):
        causalrep.plan(loaded)


def test_a_screen_without_effects_says_so(screen, tmp_path):
    controls = screen[0].query("guide == 'control'")
    empty = causalrep.discover(controls.assign(guide=np.resize(["control", "sham"], len(controls))), **OPTIONS)
    empty.save(tmp_path)
    assert "no gene programme" in as_text(empty) and "known to act" in as_text(causalrep.load(tmp_path))
    assert "No programme was seen to move under sham" in render(empty)
