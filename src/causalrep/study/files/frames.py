"""A frame, in memory or in parts, to a `Table`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from causalrep import limits
from causalrep.study.storage.disk.parts import HEAD_ROWS, Part, Parts
from causalrep.study.table import Table, with_index_as_ids


def from_frame(frame: pd.DataFrame) -> Table:
    limits.refuse_large_table(*frame.shape)
    return _with_index(Table(frame), frame.index)


def from_parts(parts: Sequence[Part], schema: pa.Schema, ranges_are_ids: bool = True) -> Table:
    """A table whose rows stay in these parts. An index that pandas recorded in the schema is loaded."""
    source = Parts(parts, schema)
    limits.refuse_large_stream(source.rows, len(schema))
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    stored = [level for level in levels if isinstance(level, str) and level in schema.names]
    fields = [name for name in schema.names if name not in stored]
    table = Table(source.frame(fields, HEAD_ROWS), parts=replace(source, fields={name: name for name in fields}))
    if stored:
        return _with_index(table, source.arrow(stored).to_pandas().index)
    for level in (level for level in levels if ranges_are_ids and isinstance(level, dict)):
        index = pd.RangeIndex(level["start"], level["stop"], level["step"], name=level["name"])
        return _with_index(table, index) if len(index) == table.rows else table
    return table


def _with_index(table: Table, index: pd.Index) -> Table:
    is_default = index.names == [None] and index.equals(pd.RangeIndex(len(index)))
    return table if is_default else with_index_as_ids(table, index, "index")
