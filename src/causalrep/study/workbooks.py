"""A sheet of an Excel or OpenDocument workbook to a `Table`."""

from __future__ import annotations

import csv
import io
from dataclasses import replace
from functools import partial
from pathlib import Path

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from causalrep.errors import InputError
from causalrep.study.delimited import parse_text
from causalrep.study.limits import MOST_SHEET_CELLS, refuse_large_table
from causalrep.study.table import Table, Verbatim, choose_array


def read_workbook(path: Path, verbatim: Verbatim, array: str | None) -> Table:
    """The sheet is written out as text, so that titles, headers and footers are found as they are there."""
    with CalamineWorkbook.from_path(path) as book:
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
        shown = [tab.name for tab in tabs if array is None and tab.visible == SheetVisibleEnum.Visible]
        filled = {name: sheet for name in shown if (sheet := load(name)).height}
        if array is None and not filled:
            raise InputError(f"{path} is empty. Give a sheet with one row for each observation.")
        name = choose_array(array, [tab.name for tab in tabs], list(filled), "sheets")
        sheet = filled[name] if name in filled else load(name)
        refuse_large_table(sheet.height, sheet.width, most=MOST_SHEET_CELLS)
        text = io.StringIO()
        text.write("\n" * (sheet.start or (0, 0))[0])  # so that a line's number is the row's in the sheet
        csv.writer(text, lineterminator="\n").writerows(map(_spelt, row) for row in sheet.to_python())
    return replace(parse_text(path, text.getvalue().encode(), verbatim, from_sheet=True), arrays=())


def _spelt(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).split())
