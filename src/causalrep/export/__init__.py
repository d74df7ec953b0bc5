"""A result's graph in the formats of other tools."""

from __future__ import annotations

from collections.abc import Callable

from causalrep.errors import InputError, suggestion
from causalrep.export.dot import to_dot
from causalrep.export.edge_list import to_edge_csv
from causalrep.export.lavaan import to_lavaan
from causalrep.export.network import to_graphml, to_networkx
from causalrep.result import Record
from causalrep.result.integrity import blaming_edits

__all__ = ["FORMATS", "export", "to_networkx"]

FORMATS: dict[str, Callable[[Record], str]] = {
    "dot": to_dot,
    "graphml": to_graphml,
    "csv": to_edge_csv,
    "lavaan": to_lavaan,
}


@blaming_edits
def export(result: Record, format: str) -> str:
    """The graph as text, in one of `FORMATS`."""
    if format.lower() not in FORMATS:
        raise InputError(f"There is no export format {format!r}. {suggestion(format, FORMATS)}")
    return FORMATS[format.lower()](result)
