import base64
import io
import re
from dataclasses import replace
from html import unescape
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import TWO_TRAITS, fit, sample
from PIL import Image

from causalrep.fitted import load
from causalrep.graph import Edge, Graph
from causalrep.printing import visible
from causalrep.report import figures, notebook_view, render
from causalrep.report.layout import Box, arrange
from causalrep.report.nodes import MOST_EDGES
from causalrep.report.text import width, wrapped
from causalrep.result import Check, Identifiability
from causalrep.result.panels import Heatmap, Listing, Sheet
from causalrep.simulate import random_dag


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def words(html):
    return unescape(re.sub(r"<[^>]*>", " ", html))


def test_a_saved_result_draws_the_same_page(tmp_path):
    fit(sample(TWO_TRAITS), resamples=0).save(tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "Found 2 hidden variables" in page
    assert render(load(tmp_path / "out")) == page


def test_findings_come_before_the_graph(questionnaire):
    result = questionnaire(3, 4)
    for html in (render(result), notebook_view(result)):
        opening = html.partition("<svg")[0]
        assert all(text in opening for text in ("Found 3", "Partly identified", "Poor fit.", "Add a second"))
        assert "Enough rows." not in opening


def test_the_page_holds_every_part_of_a_result(make_result):
    link = Edge("A", "B", weight=-0.41, standard_error=0.032, stability=0.799, direction_stability=0.55)
    result = make_result(
        Graph(("A", "B"), ("x",), (link,)),
        stability={"resamples": 37, "latents": {"A": 0.93}},
        targets={"guide_3": ["B"]},
        blocks={"shared": ["A"]},
        unplaced={"x": "unrelated"},
        panels=(Listing(title="Fit", caption="Held out.", header=["df", "p"], rows=[[1165, None]]),),
        settings={"knowledge": {"forbid": "B -> A"}},
    )
    page = words(render(result))
    expected = ["A lowers B", "−0.41", "0.032", "79%", "55%", "37 resamples", "93%", "guide_3", "block shared"]
    expected += ["unrelated", "1,165", "B -> A", "discover answers.csv", "causalrep 9.8.7", "Enough rows."]
    assert [text for text in expected if text not in page] == []


def test_each_kind_of_edge_looks_different_and_is_explained(make_result):
    plain = Edge("a", "b", weight=0.5, stability=0.8)
    changes = [{}, {"directed": False}, {"kind": "ancestral"}, {"weight": -0.5}, {"stability": 0.7}]
    looks, legends = set(), set()
    for change in changes:
        svg = ElementTree.fromstring(figures(make_result(Graph((), ("a", "b"), (replace(plain, **change),))))["graph"])
        looks.add(ElementTree.tostring(svg.find(".//*[@class='edge']/{*}g")))
        legends.add(tuple(text.text for text in svg.findall(".//*[@class='legend']//{*}text")))
    assert len(looks) == len(legends) == len(changes)


def test_columns_without_edges_are_not_drawn(make_result):
    genes = tuple(f"gene{k}" for k in range(2000))
    edges = (Edge("A", "B"), Edge("A", "B", lag=1), Edge("B", "B", lag=2))
    drawn = texts(figures(make_result(Graph(("A", "B", "C"), genes, edges)))["graph"])
    assert {"A", "B", "C", "lag 1", "lag 2"} <= set(drawn) and not set(genes) & set(drawn)
    empty = make_result(Graph((), genes, ()))
    assert figures(empty) == {} and "no link to draw" in render(empty) and "<svg" not in notebook_view(empty)


def test_a_dense_graph_says_what_it_leaves_out(make_result):
    svg = figures(make_result(random_dag(np.random.default_rng(0), 60, 1)))["graph"]
    assert svg.count('class="edge"') == MOST_EDGES
    assert f"Not drawn: {60 * 59 // 2 - MOST_EDGES:,} weaker edges." in texts(svg)


def test_odd_names_are_shown_as_written(odd_result, odd_names):
    shown = {*odd_names, "nul\\x00\\x1b", "</svg><b>"}
    assert all(shown <= set(texts(svg)) for svg in figures(odd_result).values())
    assert list(figures(odd_result)) == ["graph", "script-alert-1-script"]
    for html in (render(odd_result), notebook_view(odd_result)):
        assert all(name in words(html) for name in shown)
        assert not re.search("<script>alert|<b>|<i>|\x00", html)


def test_the_notebook_view_cannot_touch_the_notebook(questionnaire):
    assert not re.search(r"<script|<style|<link| id=", questionnaire(3, 4)._repr_html_())


@given(st.lists(st.text(st.characters(), min_size=1), min_size=3, max_size=3, unique=True))
def test_any_names_give_well_formed_svg(make_result, names):
    latent, a, b = names
    svg = figures(make_result(Graph((latent,), (a, b), (Edge(latent, a), Edge(b, latent)))))["graph"]
    titles = [title.text for title in ElementTree.fromstring(svg.encode()).findall(".//{*}title")]
    assert visible(latent) in titles and visible(b) in titles


@given(st.text(max_size=200))
def test_wrapping_fits_and_loses_text_only_with_an_ellipsis(text):
    lines = wrapped(text, 12, 150)
    assert all(width(line, 12) <= 150.001 for line in lines)
    assert "".join(lines) == visible(text) or "…" in lines[-1]


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=30), st.sampled_from([30, 150]))
def test_boxes_never_overlap_and_edges_reach_their_ends(pairs, height):
    boxes = [Box(60 + 10 * k, height, 30, 15) for k in range(8)]
    curves = arrange(boxes, pairs)
    for a, b in combinations(boxes, 2):
        apart = b.corner - a.corner
        assert not (-b.width < apart.real < a.width and abs(apart.imag) < height)
    assert len(curves) == len(pairs)
    for pair, curve in zip(pairs, curves):
        for number, end in zip(pair, (curve[0], curve[-1])):
            inside = end - boxes[number].corner
            assert -1 <= inside.real <= boxes[number].width + 1 and -1 <= inside.imag <= 31


@pytest.mark.parametrize("shape", [(83, 20), (90, 70)])
def test_a_heatmap_colours_each_cell_by_sign(make_result, shape):
    values = np.zeros(shape)
    values[1, 2], values[4, 0], values[7, 3] = 2, -2, np.nan
    rows, columns = ([f"n{k}" for k in range(count)] for count in shape)
    panel = Heatmap(title="Graph", caption="", rows=rows, columns=columns, array="a")
    svg = figures(make_result(Graph((), (), ()), panels=(panel,), arrays={"a": values}))["graph-2"]
    if image := re.search('base64,([^"]*)', svg):
        pixels = np.array(Image.open(io.BytesIO(base64.b64decode(unescape(image[1])))))
        assert pixels.shape == (*shape, 3)
        colours = {cell: bytes(pixels[cell]) for cell in np.ndindex(shape)}
    else:
        paths = re.findall(r'<path fill="#(\w+)" d="M(\d+) (\d+)h1v1h-1z"', svg)
        colours = {(int(i), int(j)): bytes.fromhex(colour) for colour, j, i in paths}
    bluer = {cell: colour[2] - colour[0] for cell, colour in colours.items() if colour != b"\xff\xff\xff"}
    assert {cell: np.sign(by) for cell, by in bluer.items()} == {(1, 2): 1, (4, 0): -1, (7, 3): 0}
    assert "no value" in texts(svg)


def test_a_check_says_whom_it_doubts(make_result):
    result = make_result(
        Graph(("A", "B", "C"), (), (Edge("A", "B", directed=False),)),
        identifiability=Identifiability("partial", "Some.", latents={"A": "partial", "B": "partial", "C": "full"}),
        checks=(
            Check("replication", "warn", 1.0, "Halves reverse it.", latents=("A", "B")),
            Check("linearity", "fail", 9.0, "Curved.", latents=(), arrows=(("A", "B"),)),
            Check("restarts", "pass", 1.0, "Alike.", latents=("C",)),
        ),
    )
    page = render(result)
    for text in (page, notebook_view(result), repr(result)):
        assert "In doubt: A and B." in text and "In doubt: the direction between A and B." in text
        assert "In doubt: C" not in text
    assert page.count("doubted by replication") == 2 and "doubted by restarts" not in page
    assert "Halves reverse it." in page.partition('id="graph"')[2].partition("</section>")[0]
    assert re.search(r"Fully identified +C\n +Partly identified +A and B", repr(result))


def test_a_sheet_holds_each_picture_and_its_labels_as_text(make_result):
    grid = np.random.default_rng(0).integers(0, 256, (1, 2, 4, 6, 3), np.uint8)
    panel = Sheet(title="Traversals", caption="", rows=["<b>"], columns=["low", "high"], array="a")
    svg = figures(make_result(Graph((), (), ()), panels=(panel,), arrays={"a": grid}))["traversals"]
    pictures = [Image.open(io.BytesIO(base64.b64decode(unescape(code)))) for code in re.findall('base64,([^"]*)', svg)]
    np.testing.assert_array_equal([np.array(picture) for picture in pictures], grid[0])
    assert set(texts(svg)) == {"<b>", "low", "high"}


def facets_of(count):
    """One higher latent. Each facet has two columns, and the first facet a cross-loading."""
    scales = [f"S{k}" for k in range(count)]
    edges = [Edge("G", scale, weight=0.7, oriented_by="hierarchy") for scale in scales]
    edges += [Edge(scale, f"{scale}{item}", weight=0.6) for scale in scales for item in "ab"]
    columns = tuple(edge.target for edge in edges[count:])
    return Graph((*scales, "G"), columns, (*edges, Edge("S0", "S1a", weight=0.35)))


def test_facets_and_cross_loadings_are_no_links(make_result):
    result = make_result(facets_of(3))
    page, text = render(result), str(result)
    assert "Found 3 scales, 1 higher hidden variable and no link." in text and 'id="links"' not in page
    assert "S0a (0.60), S0b (0.60); cross-loadings: S1a (0.35)" in text
    assert "S1 is a facet of G" in page and "raises S1<" not in page and page.count("(cross-loading)") == 1


def test_many_facets_are_stacked_under_their_latent(make_result):
    few, many = (make_result(facets_of(count)).figures()["graph"] for count in (3, 27))
    assert few.count('class="edge"') == 3 and 'class="edge"' not in many
    assert all(f"S{k}: S{k}a, S{k}b" in many for k in range(27))


def test_the_strongest_columns_are_sorted_by_their_figure(make_result):
    result = make_result(Graph(("L1",), ("a", "b"), ()), strongest={"L1": {"a": 0.2, "b": -0.9}})
    assert "b (-0.90), a (0.20)" in str(result)


def test_an_arrow_names_its_evidence_and_a_loading_or_a_link_none():
    edges = (Edge("A", "B"), Edge("B", "A", lag=1), Edge("A", "x"), Edge("B", "C", directed=False))
    graph = Graph(("A", "B", "C"), ("x",), edges).with_evidence("interventions")
    assert [edge.oriented_by for edge in graph] == ["interventions", "time", None, None]
