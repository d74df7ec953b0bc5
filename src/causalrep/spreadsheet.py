"""CSV in which text stays text: a spreadsheet would run a cell that starts like a formula."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

# A leading apostrophe marks text. One is added where the cell, past any apostrophes, starts like a formula,
# so taking one away again is exact. A signed number is no formula.
FORMULA = r"^'*[=+\-@\t\r]"
NUMBER = r"^[+\-]?(\d+\.?\d*|\.\d+)([eE][+\-]?\d+)?$"


def to_csv(table: pd.DataFrame, header: bool = True) -> bytes:
    """UTF-8, with numbers in full precision and NaN as `nan`, so that no row is an empty line.

    >>> to_csv(pd.DataFrame({"=a": ["@b", "-1"], "x": [0.5, float("nan")]})).decode().split()
    ['"\\'=a","x"', '"\\'@b",0.5', '"-1",nan']
    """
    columns = [
        pa.array(column.to_numpy())
        if column.dtype.kind in "fiu" and not pd.api.types.is_extension_array_dtype(column)
        else _guarded(pa.array(column.astype("string").fillna(""), pa.string()))
        for _, column in table.items()
    ]
    sink = pa.BufferOutputStream()
    names = _guarded(pa.array(map(str, table.columns))).to_pylist()
    csv.write_csv(pa.table(columns, names=names), sink, csv.WriteOptions(include_header=header))
    return sink.getvalue().to_pybytes()


def write_csv(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    """One table, given a few rows at a time."""
    with path.open("wb") as file:
        for number, chunk in enumerate(chunks):
            file.write(to_csv(chunk, header=not number))


def read_csv(path: Path, dtype: type | None = None) -> pd.DataFrame:
    """The inverse of `to_csv`."""
    missing = {"keep_default_na": False, "na_values": [""] if dtype is str else ["", "nan"]}
    table = pd.read_csv(path, dtype=dtype, skip_blank_lines=False, float_precision="round_trip", **missing)
    guard = f"^'(?={FORMULA[1:]})"
    for name in table.select_dtypes(["object", "string"]):
        table[name] = table[name].str.replace(guard, "", regex=True)
    return table.set_axis(table.columns.str.replace(guard, "", regex=True), axis=1)


def _guarded(text: pa.Array) -> pa.Array:
    is_formula = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, NUMBER))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
