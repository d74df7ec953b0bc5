import csv
import io
import subprocess
import sys
from dataclasses import replace
from functools import cache
from xml.etree import ElementTree

import networkx as nx
import pygraphviz
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from models import TWO_TRAITS, fit, sample

from causalrep import Edge, Graph, InputError
from causalrep.cli.export import export
from causalrep.export import FORMATS
from causalrep.export.names import identifiers
from causalrep.spreadsheet import read_csv

NAMES = ("<script>", 'a"b', "a\\", "=1+1", "my item", "my_item", "1st", "NA", "größe", "a\nb", "\\N", "&amp;", "node")
LINK = Edge("L1", "L2", directed=False, weight=-0.5, standard_error=0.1, stability=0.9)


@cache
def fitted():
    return fit(sample(TWO_TRAITS), resamples=0)


def result_with(columns=NAMES, edges=(LINK,)):
    return replace(fitted(), graph=Graph(("L1", "L2"), columns, (*edges, *(Edge("L1", name) for name in columns))))


def drawn(result, kind):
    """The groups of Graphviz's picture that are each a "node" or an "edge"."""
    picture = ElementTree.fromstring(pygraphviz.AGraph(string=result.export("dot")).draw(format="svg", prog="dot"))
    return picture.findall(f".//{{*}}g[@class='{kind}']")


def text_in(group):
    return "\n".join(line.text for line in group.findall("{*}text"))


def test_networkx_has_an_undirected_edge_both_ways():
    network = result_with().to_networkx()
    assert dict(network.nodes(data="kind")) == {"L1": "latent", "L2": "latent"} | dict.fromkeys(NAMES, "column")
    forward, back = network.edges["L1", "L2"], network.edges["L2", "L1"]
    assert (forward["directed"], forward["weight"], forward["mirror"]) == (False, -0.5, False)
    assert back == forward | {"mirror": True}
    assert not network.has_edge("NA", "L1")
    assert "weight" not in network.edges["L1", "NA"]


def test_edges_that_differ_in_lag_are_all_kept():
    edges = (Edge("L1", "L2"), Edge("L1", "L2", lag=1), Edge("L1", "L1", lag=1))
    assert set(result_with((), edges).to_networkx().edges) == {("L1", "L2"), ("L1[t-1]", "L2"), ("L1[t-1]", "L1")}


def test_graphviz_draws_each_name_and_no_head_on_an_undirected_edge():
    assert sorted(map(text_in, drawn(result_with(), "node"))) == sorted(["L1", "L2", *NAMES])
    edges = drawn(result_with(), "edge")
    assert len(edges) == len(NAMES) + 1
    assert [text_in(edge) for edge in edges if edge.find("{*}polygon") is None] == ["-0.50"]


def test_graphml_reads_back_as_the_same_network():
    result = result_with()
    read, network = nx.parse_graphml(result.export("graphml")), result.to_networkx()
    assert dict(read.nodes) == dict(network.nodes)
    assert dict(read.edges) == dict(network.edges)


@given(st.lists(st.text(min_size=1), unique=True, max_size=6))
def test_graphml_keeps_any_names_apart(names):
    result = result_with(tuple(f"c{name}" for name in names))
    network = nx.parse_graphml(result.export("graphml"))
    assert network.out_degree("L1") == len(names) + 1
    assert {name for name in result.graph.columns if name.isprintable()} <= set(network)


@given(st.lists(st.text("aA_ .2é1N"), unique=True))
def test_identifiers_are_legal_and_distinct(names):
    words = list(identifiers(names).values())
    assert len(set(words)) == len(names)
    assert all(word.isascii() and word[0].isalpha() and word.replace(".", "").isidentifier() for word in words)


def test_csv_has_each_edge_once_and_no_formula(tmp_path):
    text = result_with().export("csv")
    link, *rows = csv.DictReader(io.StringIO(text))
    assert (link["directed"], link["weight"], rows[0]["directed"], rows[0]["weight"]) == ("False", "-0.5", "True", "")
    assert not any(row["to"].startswith("=") for row in rows)
    (tmp_path / "edges.csv").write_bytes(text.encode())
    assert list(read_csv(tmp_path / "edges.csv", str)["to"]) == ["L2", *NAMES]


def test_a_graph_without_edges():
    result = replace(fitted(), graph=Graph((), ("a", "b"), ()))
    assert result.export("csv").startswith('"from","to","directed"')
    assert list(nx.parse_graphml(result.export("graphml"))) == ["a", "b"]


def test_a_misspelt_format_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'lavaan'"):
        fitted().export("lavan")


def test_the_command_prints_utf8_whatever_the_terminal(tmp_path):
    result = fitted().rename({"L1": "größe"})
    result.save(tmp_path / "out")
    for format in FORMATS:
        run = CliRunner(charset="ascii").invoke(export, [str(tmp_path / "out"), "--to", format])
        assert run.stdout_bytes.decode() == result.export(format)
        assert "größe" in run.stdout_bytes.decode()


def test_the_command_explains_a_missing_folder(tmp_path):
    run = CliRunner().invoke(export, [str(tmp_path / "nowhere"), "--to", "dot"])
    assert (run.exit_code, run.stdout) == (2, "")
    assert "nowhere" in run.stderr


def test_the_command_is_light_at_import():
    subprocess.run(
        [sys.executable, "-c", "import sys, causalrep.cli.export; sys.exit('numpy' in sys.modules)"], check=True
    )
