"""A sheet of an Excel or OpenDocument workbook to a `Table`."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from causalrep.errors import InputError
from causalrep.limits import MOST_SHEET_CELLS, refuse_large_table
from causalrep.study.files.delimited import parse_text
from causalrep.study.table import Table, Verbatim, choose_array

# The most lines that are taken for remarks, on a sheet of one column or above a table.
MOST_REMARKS = 20


def read_workbook(path: Path, verbatim: Verbatim, array: str | None) -> Table:
    """The sheet is written out as text, so that titles, headers and footers are found as they are there."""
    knows_merges = path.suffix.lower() != ".ods"
    with CalamineWorkbook.from_path(path) as book:
        load = partial(book.get_sheet_by_name, load_merged_cells=knows_merges)
        tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
        shown = [tab.name for tab in tabs if array is None and tab.visible == SheetVisibleEnum.Visible]
        filled = {name: sheet for name in shown if (sheet := load(name)).height}
        if array is None and not filled:
            raise InputError(f"{path} is empty. Give a sheet with one row for each observation.")
        likely = [name for name, sheet in filled.items() if sheet.width > 1 or sheet.height > MOST_REMARKS]
        name = choose_array(array, [tab.name for tab in tabs], likely or list(filled), "sheets")
        sheet = filled[name] if name in filled else load(name)
        refuse_large_table(sheet.height, sheet.width, most=MOST_SHEET_CELLS)
        (top, left), rows = sheet.start or (0, 0), sheet.to_python()
        merges = sheet.merged_cell_ranges if knows_merges else []
        _unmerge(rows, [(range(a - top, c - top + 1), range(b - left, d - left + 1)) for (a, b), (c, d) in merges])
        text = io.StringIO()
        text.write("\n" * top)  # so that a line's number is the row's in the sheet
        csv.writer(text, lineterminator="\n").writerows(map(_spelt, row) for row in rows)
    table = parse_text(path, text.getvalue().encode(), verbatim, from_sheet=True)
    notes = [f"The sheet {other!r} was skipped as remarks." for other in filled if other != name]
    return replace(table, arrays=(), notes=(*notes, *table.notes))


def _unmerge(rows: list[list[Any]], merges: Sequence[tuple[range, range]]) -> None:
    """Repeat a merged value in each row that it spans. A heading over several names tells equal ones apart."""
    has_content = [any(cell != "" for cell in row) for row in rows]
    merges = [(down, across) for down, across in merges if 0 <= down[0] < len(rows) and 0 <= across[0] < len(rows[0])]
    prefixes: dict[tuple[int, int], str] = {}
    for down, across in merges:
        value, below = rows[down[0]][across[0]], rows[down.stop] if down.stop < len(rows) else []
        if len(across) == 1:
            for i in range(down.start + 1, min(down.stop, len(rows))):
                rows[i][across[0]] = value if has_content[i] else ""
        elif down.stop <= MOST_REMARKS and all(isinstance(cell, str) for cell in below):
            names = below[across.start : across.stop]
            if len(set(names)) == len(names) and any(name and below.count(name) > 1 for name in names):
                prefixes |= {(down.stop, j): _spelt(value) for j, name in zip(across, names) if name}
    for (i, j), prefix in prefixes.items():
        rows[i][j] = f"{prefix} {rows[i][j]}"


def _spelt(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).split())
