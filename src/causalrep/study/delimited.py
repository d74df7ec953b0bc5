"""Delimited text to a `Table`."""

from __future__ import annotations

import csv
import gzip
import io
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import charset_normalizer
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from causalrep.errors import InputError, listing
from causalrep.study import limits
from causalrep.study.cells import decimal_marks, is_number
from causalrep.study.layout import Profile, Record, find_heading, square_triangle
from causalrep.study.picture_paths import names_picture
from causalrep.study.table import Table, Verbatim, tidy_name

# Lines read at each end to learn the layout: enough for rows to outnumber any titles or footers.
SAMPLE_LINES = 100
# The sniffer's time grows with the width of a table, whose first fields show the separator as well as all do.
SNIFFED_BYTES = 100_000
SNIFFED_FIELDS = re.compile(rb"(?:[^,;\t|]*+[,;\t|]){100}")
# What spreadsheets write. A few accented letters cannot tell the rarer code pages from these.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251", "cp932", "gb18030"]
# Hidden from the sniffer, which gives up at a quote left open; such a line is pointed out later.
QUOTED = re.compile(rb'"[^"]*"')
# A whole field such as 1,5 beside another separator; a sniffer would count its comma.
DECIMAL_COMMA = re.compile(rb"(?m)^[-+\d. ]+,[-+\deE ]+(?=[;\t|])|(?<=[;\t|])[-+\d. ]+,[-+\deE ]+(?=[;\t|]|$)")


def read_delimited(path: Path, verbatim: Verbatim) -> Table:
    return parse_text(path, _as_utf8(path), verbatim)


def parse_text(path: Path, content: bytes, verbatim: Verbatim, from_sheet: bool = False) -> Table:
    """The table in UTF-8 text. A sheet's is comma-separated, and only its cells of text can have decimal commas."""
    separator = "," if from_sheet else _sniff_separator(content)
    first_lines = islice(io.BytesIO(content), SAMPLE_LINES if separator != " " else 0)
    width = max((QUOTED.sub(b"", line).count(separator.encode()) + 1 for line in first_lines), default=0)
    limits.refuse_large_table(content.count(b"\n"), width)
    head = list(islice(_records(content, separator), SAMPLE_LINES))
    if not head:
        raise InputError(f"{path} is empty. Give a file with one row for each observation.")
    if square_triangle(head) and (squared := square_triangle(list(_records(content, separator)))):
        content = _as_text(squared, separator, keep_lines=True)
        head = squared[:SAMPLE_LINES]
    profile = Profile(head)
    names, before_rows, notes = find_heading(head, profile)
    sample = head[before_rows:]
    if not sample:
        raise InputError(f"{path} has column names but no rows of data. Give one row for each observation.")
    first_line = sample[0].line
    start = sum(map(len, islice(io.BytesIO(content), first_line - 1)))
    end, footers = _find_footers(content, start, separator, profile)
    notes += [f"The line {footer.quoted()} at the end was skipped as a footer." for footer in footers]

    def rows() -> Iterator[Record]:
        return _records(content[start:end], separator, first_line)

    def place(row: int) -> str:
        return f"row {row + 1}, line {next(islice(rows(), row, None)).line}"

    decimal, doubtful = (None, set[int]()) if from_sheet else _decimal_mark(sample, separator)
    tidy = [tidy_name(name) for name in names]
    kept_as_written = verbatim(tidy)
    as_text = {j for j, name in enumerate(tidy) if name in kept_as_written or j in doubtful}
    frame = _parse(memoryview(content)[start:end], separator, len(names), decimal, as_text)
    if frame is None or not _is_row_for_line(frame, content, start, end, separator):
        even = _as_text(_checked(rows(), len(names), separator), ",")
        frame = _parse(memoryview(even), ",", len(names), decimal, as_text, multiline=True)
        notes += _empty_rows_note(content[start:end], separator, first_line)
    if frame is None:
        raise InputError(f"{path} has no rows of data that can be read. Save it as CSV, one row an observation.")
    for j in as_text:
        frame[str(j)] = frame[str(j)].str.strip()
    frame.columns = pd.Index(tidy)
    return Table(frame, tuple(notes), decimal, place)


def _unpacked(path: Path) -> bytes:
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    content = io.BytesIO()
    with gzip.open(path) as file:
        while piece := file.read(1 << 24):
            content.write(piece)
            limits.refuse_large_file(path, content.tell(), limits.MOST_TEXT_BYTES)
    return content.getvalue()


def _decoded(raw: bytes) -> str | None:
    # Other encodings are next to never valid UTF-8, which the detector can miss if accents are many.
    if b"\0" not in raw:
        with suppress(UnicodeDecodeError):
            return raw.decode()
    # threshold=1: columns of digits and punctuation look like noise to a detector tuned on prose.
    best = charset_normalizer.from_bytes(raw, cp_isolation=ENCODINGS, threshold=1).best()
    return None if best is None else str(best)


def _as_utf8(path: Path) -> bytes:
    text = _decoded(_unpacked(path))
    content = str(text).removeprefix("\ufeff").encode()
    if text is None or b"\0" in content:
        raise InputError(f"{path} is not a text file. Save the table as CSV in UTF-8, or correct the name's ending.")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _sniff_separator(content: bytes) -> str:
    lines = list(islice((line for line in io.BytesIO(content) if line.strip()), SAMPLE_LINES))
    sample = b"".join(map(_first_fields, lines))
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        path = Path(folder, "sample.csv")
        path.write_bytes(sample)
        query = (
            "SELECT Delimiter, len(Columns) FROM sniff_csv(?, all_varchar=true, null_padding=true, "
            "strict_mode=false, quote='', escape='', comment='')"
        )
        try:
            [(separator, columns)] = database.execute(query, [str(path)]).fetchall()
        except duckdb.Error as error:
            raise InputError("The file does not look like a table. Save it as CSV, one row an observation.") from error
    if columns > 1:
        return separator
    # A space is the one separator that the sniffer does not try. In a lone column of paths it separates nothing.
    widths = {len(line.split()) for line in lines}
    return "," if (1 in widths or len(widths) > 1) and names_picture(lines[-1].decode()) else " "


def _first_fields(line: bytes) -> bytes:
    """The start of a line, with quoted text and decimal commas masked."""
    masked = DECIMAL_COMMA.sub(b"0", QUOTED.sub(b"0", line[:SNIFFED_BYTES]))
    return cut.group() + b"0\n" if (cut := SNIFFED_FIELDS.match(masked)) else masked.rstrip(b"\n") + b"\n"


def _records(content: bytes, separator: str, first_line: int = 1) -> Iterator[Record]:
    lines = (line.decode() for line in io.BytesIO(content))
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


def _as_text(records: Iterable[Record], separator: str, keep_lines: bool = False) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
    previous = 0
    for line, cells in records:
        text.write("\n" * (line - previous - 1) * keep_lines)
        writer.writerow(cells)
        previous = line
    return text.getvalue().encode()


def _find_footers(content: bytes, start: int, separator: str, profile: Profile) -> tuple[int, list[Record]]:
    """Where the last row ends, and the remarks and totals below it."""
    end, footers = len(content), list[Record]()
    while (newline := content.rfind(b"\n", start, end)) >= 0:
        line = content[newline + 1 : end]
        record = next(_records(line, separator), None)
        if record:
            if line.count(b'"') % 2 or not profile.is_footer(record.cells):  # an odd quote ends a cell of many lines
                break
            footers.insert(0, record)
        end = newline
    return end, footers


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


def _parse(
    rows: memoryview, separator: str, width: int, decimal: str | None, as_text: set[int], multiline: bool = False
) -> pd.DataFrame | None:
    """The rows as a frame, or None unless each has `width` cells."""
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(rows)),
            pyarrow.csv.ReadOptions(column_names=[str(j) for j in range(width)], block_size=1 << 24),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=multiline),
            pyarrow.csv.ConvertOptions(
                column_types={str(j): pa.string() for j in as_text},
                null_values=["", "NA", "NaN", "nan", "."],  # for speed only: other spellings are read from text
                decimal_point=decimal or ".",
                true_values=[],
                false_values=[],
            ),
        )
    except pa.ArrowInvalid:
        return None
    return parsed.to_pandas(split_blocks=True, types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)


def _is_row_for_line(frame: pd.DataFrame, content: bytes, start: int, end: int, separator: str) -> bool:
    """Whether the quick parse stands: one row for each line, none of them empty, and no padding before a quote."""
    if len(frame) != content.count(b"\n", start, end) + 1:
        return False
    if content.find(b'"', start, end) >= 0 and content.find(separator.encode() + b' "', start, end) >= 0:
        return False
    empty = np.ones(len(frame), dtype=bool)
    for _, column in frame.items():
        empty &= (column.str.strip() == "" if column.dtype == "string" else column.isna()).to_numpy(bool)
        if not empty.any():
            return True
    return False


def _empty_rows_note(rows: bytes, separator: str, first_line: int) -> list[str]:
    """A row of bare separators may be someone who answered nothing, so dropping it is worth saying."""
    mark = separator.encode()
    lines = [
        i for i, line in enumerate(io.BytesIO(rows), first_line) if mark in line and not line.strip(mark + b' "\n')
    ]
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
