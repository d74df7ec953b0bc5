"""Delimited text to a `Table`."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from causalrep import limits
from causalrep.errors import InputError, listing
from causalrep.pictures.reading.paths import names_picture
from causalrep.study.columns.cells import decimal_marks, is_number
from causalrep.study.files.layout import Profile, Record, find_heading
from causalrep.study.files.triangle import read_triangle
from causalrep.study.table import Table, Verbatim, tidy_name

# Lines read at each end to learn the layout: enough for rows to outnumber any titles or footers.
SAMPLE_LINES = 100
# In a tie, the earlier one wins. A space is taken only where none of these serves.
SEPARATORS = (b"\t", b";", b",", b"|")
# The first fields of a line show the separator as well as all do.
SNIFFED_FIELDS, SNIFFED_BYTES = 100, 100_000
QUOTED = re.compile(rb'"[^"]*"')
# A whole field such as 1 234,5 € beside another separator; its comma separates nothing.
AMOUNT = rb"[-+\d. '($\x80-\xff]+,[-+\deE %)$*\x80-\xff]+"
DECIMAL_COMMA = re.compile(rb"(?m)^%b(?=[;\t|])|(?<=[;\t|])%b(?=[;\t|]|$)" % (AMOUNT, AMOUNT))
# An object's first key, or a list of lists.
JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*\[\s*[-"\d]')


class Form(NamedTuple):
    """What the first lines show."""

    separator: str
    names: list[str]
    profile: Profile
    start: int  # the byte at which the rows begin
    first_line: int
    decimal: str | None
    as_text: set[int]  # the columns that are kept as written
    notes: list[str]


def parse_text(path: Path, content: bytes, verbatim: Verbatim, from_sheet: bool = False) -> Table:
    """The table in UTF-8 text. A sheet's is comma-separated, and only its cells of text can have decimal commas."""
    if triangle := read_triangle(content):
        return triangle
    form = find_form(path, content, verbatim, from_sheet)
    end, footers = find_footers(content, form.start, form)
    body, notes = content[form.start : end], [*form.notes, *footers]

    def rows() -> Iterator[Record]:
        return records(io.BytesIO(body), form.separator, form.first_line)

    def place(row: int) -> str:
        return f"row {row + 1}, line {next(islice(rows(), row, None)).line}"

    if (frame := parse_quickly(body, form)) is None:
        frame = parse_evened(rows(), form)
        notes += empty_rows_note(empty_lines(body, form.separator, form.first_line))
    if frame is None:
        refuse_no_rows(path)
    frame.columns = pd.Index(form.names)
    return Table(frame, tuple(notes), form.decimal, place)


def find_form(path: Path, content: bytes, verbatim: Verbatim, from_sheet: bool = False) -> Form:
    if not from_sheet and JSON.match(content):
        raise InputError(
            f"{path} holds JSON, which is not read. Save the table as CSV or Parquet or, in Python, pass the frame "
            "from pandas.read_json."
        )
    separator = "," if from_sheet else _sniff_separator(content)
    first_lines = islice(io.BytesIO(content), SAMPLE_LINES if separator != " " else 0)
    width = max((QUOTED.sub(b"", line).count(separator.encode()) + 1 for line in first_lines), default=0)
    limits.refuse_large_table(content.count(b"\n"), width)
    head = list(islice(records(io.BytesIO(content), separator), SAMPLE_LINES))
    if not head:
        raise InputError(f"{path} is empty. Give a file with one row for each observation.")
    profile = Profile(head)
    names, before_rows, notes = find_heading(head, profile)
    sample = head[before_rows:]
    if not sample:
        raise InputError(f"{path} has column names but no rows of data. Give one row for each observation.")
    start = sum(map(len, islice(io.BytesIO(content), sample[0].line - 1)))
    decimal, doubtful = (None, set[int]()) if from_sheet else _decimal_mark(sample, separator)
    tidy = [tidy_name(name) for name in names]
    kept_as_written = verbatim(tidy)
    as_text = {j for j, name in enumerate(tidy) if name in kept_as_written or j in doubtful}
    return Form(separator, tidy, profile, start, sample[0].line, decimal, as_text, notes)


def parse_quickly(body: bytes, form: Form) -> pd.DataFrame | None:
    """None unless each line is a well-formed row."""
    frame = _parse(body, form.separator, form)
    return frame if frame is not None and _is_row_for_line(frame, body, form.separator) else None


def parse_evened(rows: Iterable[Record], form: Form) -> pd.DataFrame | None:
    """Slowly, and with a refusal that names the line. None if there are no rows."""
    return _parse(_as_text(_checked(rows, len(form.names), form.separator), ","), ",", form, multiline=True)


def refuse_no_rows(path: Path) -> NoReturn:
    raise InputError(f"{path} has no rows of data that can be read. Save it as CSV, one row an observation.")


def _sniff_separator(content: bytes) -> str:
    """The mark that most lines in a row hold equally often. `csv.Sniffer` is misled by titles and decimal commas."""
    lines = list(islice((line for line in io.BytesIO(content) if line.strip()), SAMPLE_LINES))
    sample = b"".join(line[:SNIFFED_BYTES].rstrip(b"\n") + b"\n" for line in lines)
    masked = DECIMAL_COMMA.sub(b"0", QUOTED.sub(b"0", sample)).splitlines()
    runs = [
        (len(list(run)), count, mark)
        for mark in SEPARATORS
        if 3 * sum(mark in line for line in masked) > len(masked)  # otherwise it only stands in some titles or cells
        for count, run in groupby(min(line.count(mark), SNIFFED_FIELDS) for line in masked)
        if count
    ]
    if runs:
        return max(runs, key=lambda run: run[:2])[2].decode()
    # In a lone column of paths, a space separates nothing.
    widths = {len(line.split()) for line in lines}
    return "," if (1 in widths or len(widths) > 1) and names_picture(lines[-1].decode()) else " "


def records(content: Iterable[bytes], separator: str, first_line: int = 1) -> Iterator[Record]:
    lines = (line.decode() for line in content)
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield Record(line, stripped)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise _open_quote(line) from error


def _open_quote(line: int) -> InputError:
    return InputError(f'Line {line} opens a quote (") that swallows the rows below it. Close or delete the quote.')


def _as_text(records: Iterable[Record], separator: str) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerows(cells for _, cells in records)
    return text.getvalue().encode()


def find_footers(content: bytes, start: int, form: Form) -> tuple[int, list[str]]:
    """Where the last row ends, and notes on the remarks and totals below it."""
    end, footers = len(content), list[Record]()
    while (newline := content.rfind(b"\n", start, end)) >= 0:
        line = content[newline + 1 : end]
        record = next(records([line], form.separator), None)
        if record:
            # An odd quote ends a cell of many lines.
            if line.count(b'"') % 2 or not form.profile.is_footer(record.cells):
                break
            footers.insert(0, record)
        end = newline
    return end, [f"The line {footer.quoted()} at the end was skipped as a footer." for footer in footers]


def _decimal_mark(rows: Sequence[Record], separator: str) -> tuple[str | None, set[int]]:
    """The file's decimal mark if the first rows show it, and otherwise the columns that depend on it."""
    cells = ((j, cell) for row in rows for j, cell in enumerate(row.cells) if "." in cell or "," in cell)
    marked = [(j, decimal_marks(cell)) for j, cell in cells]
    shown = {marks for _, marks in marked if len(marks) == 1}
    if len(shown) == 1:
        return shown.pop(), set()
    if separator == "," and not shown:
        return ".", set()
    return None, {j for j, marks in marked if len(marks) == 2}


def _parse(rows: bytes, separator: str, form: Form, multiline: bool = False) -> pd.DataFrame | None:
    """The rows as a frame, or None unless each has a cell for every column."""
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(rows)),
            pyarrow.csv.ReadOptions(column_names=[str(j) for j in range(len(form.names))], block_size=1 << 24),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=multiline),
            pyarrow.csv.ConvertOptions(
                column_types={str(j): pa.string() for j in form.as_text},
                null_values=["", "NA", "NaN", "nan", "."],  # for speed only: other spellings are read from text
                decimal_point=form.decimal or ".",
                true_values=[],
                false_values=[],
            ),
        )
    except pa.ArrowInvalid:
        return None
    frame = parsed.to_pandas(split_blocks=True, types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)
    for j in form.as_text:
        frame[str(j)] = frame[str(j)].str.strip()
    return frame


def _is_row_for_line(frame: pd.DataFrame, content: bytes, separator: str) -> bool:
    """Whether the quick parse stands: one row for each line, none of them empty, and no padding before a quote."""
    if len(frame) != content.count(b"\n") + 1:
        return False
    if b'"' in content and separator.encode() + b' "' in content:
        return False
    empty = np.ones(len(frame), dtype=bool)
    for _, column in frame.items():
        empty &= (column.str.strip() == "" if column.dtype == "string" else column.isna()).to_numpy(bool)
        if not empty.any():
            return True
    return False


def empty_lines(rows: bytes, separator: str, first_line: int) -> list[int]:
    mark, lines = separator.encode(), enumerate(io.BytesIO(rows), first_line)
    return [number for number, line in lines if mark in line and not line.strip(mark + b' "\n')]


def empty_rows_note(lines: Sequence[int]) -> list[str]:
    """A row of bare separators may be someone who answered nothing, so dropping it is worth saying."""
    return [f"Rows with no values were dropped (line {listing(lines)})."] if lines else []


def _checked(rows: Iterable[Record], width: int, separator: str) -> Iterator[Record]:
    for row in rows:
        for cell in row.cells:
            for swallowed in cell.split("\n")[1:] if "\n" in cell else ():
                parts = swallowed.split(separator)
                if len(parts) == width and any(map(is_number, parts)):
                    raise _open_quote(row.line)
        if len(row.cells) < width or any(row.cells[width:]):
            raise InputError(
                f"Line {row.line} ({row.quoted()}) has {len(row.cells)} values, but the table has {width} columns. "
                f"Give it one value for each column (an empty one for a skipped answer), quote any value that "
                f"contains {separator!r}, or delete the line."
            )
        yield Record(row.line, row.cells[:width])
