"""The graph in Graphviz's DOT language."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from causalrep.export.names import identifiers, xml_names
from causalrep.export.network import to_networkx
from causalrep.result import Record

SHAPES = {"latent": "ellipse", "column": "box"}
# In a label Graphviz expands backslash codes, such as \N, and HTML entities.
LABEL_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "&": "&amp;"})


def to_dot(result: Record) -> str:
    """Names are labels, because a DOT identifier cannot hold every name: none can end in a backslash."""
    network = to_networkx(result)
    ids, labels = identifiers(network), xml_names(network)
    nodes = [
        f'"{ids[name]}" {_attributes({"label": labels[name], "shape": SHAPES[kind]})}'
        for name, kind in network.nodes(data="kind")
    ]
    edges = [
        f'"{ids[source]}" -> "{ids[target]}" {_attributes(_drawn(fields))}'
        for source, target, fields in network.edges(data=True)
        if not fields["mirror"]
    ]
    return "digraph causalrep {\n" + "".join(f"  {line};\n" for line in ["rankdir=LR", *nodes, *edges]) + "}\n"


def _drawn(fields: Mapping[str, Any]) -> dict[str, Any]:
    drawn = {key: value for key, value in fields.items() if key not in ("weight", "mirror", "directed")}
    if "weight" in fields:
        # To Graphviz `weight` is an edge's pull on the layout, and may not be negative.
        drawn |= {"label": f"{fields['weight']:.2f}", "coefficient": fields["weight"]}
    if fields["kind"] == "ancestral":
        drawn["style"] = "dashed"
    return {"dir": "forward" if fields["directed"] else "none", **drawn}


def _attributes(values: Mapping[str, Any]) -> str:
    return "[" + ", ".join(f'{key}="{str(value).translate(LABEL_ESCAPES)}"' for key, value in values.items()) + "]"
