"""The edges as CSV."""

from __future__ import annotations

import pandas as pd

from causalrep.graph import Edge
from causalrep.result import Record
from causalrep.spreadsheet import to_csv


def to_edge_csv(result: Record) -> str:
    """One row an edge, with the fields of `result.json`. A figure that is unknown is an empty cell."""
    header = list(Edge("", "").to_json())
    return to_csv(pd.DataFrame([edge.to_json() for edge in result.graph], columns=header, dtype=object)).decode()
