"""A text file to a `Table`. A long one is parsed once, piece by piece, into temporary Arrow files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from pathlib import Path
from typing import IO, NamedTuple

import pandas as pd
import pyarrow as pa

from causalrep import limits
from causalrep.encodings import find_encoding, is_ready, raw_pieces, utf8_pieces
from causalrep.study.files.delimited import (
    SAMPLE_LINES,
    Form,
    empty_lines,
    empty_rows_note,
    find_footers,
    find_form,
    parse_evened,
    parse_quickly,
    parse_text,
    records,
    refuse_no_rows,
)
from causalrep.study.files.frames import from_parts
from causalrep.study.files.layout import Record
from causalrep.study.files.triangle import read_triangle
from causalrep.study.storage.disk.scratch import Scratch
from causalrep.study.table import Table, Verbatim

# A digit and its separator become eight bytes.
GROWTH = 4
TAIL_BYTES = 1 << 22


def read_text(path: Path, verbatim: Verbatim, given: str | None) -> Table:
    encoding = given or find_encoding(path)
    table = _read(path, verbatim, encoding)
    if given or encoding.startswith("utf"):
        return table
    note = "The text was read as Windows Western. If names or labels look wrong, give its --encoding."
    return replace(table, notes=(*table.notes, note))


def _read(path: Path, verbatim: Verbatim, encoding: str) -> Table:
    if not any(size * GROWTH > limits.HELD_BYTES for size in accumulate(map(len, raw_pieces(path)))):
        return parse_text(path, b"".join(utf8_pieces(path, encoding)), verbatim)
    scratch, text = Scratch(), path
    if not is_ready(path, encoding):
        with scratch.writing("text") as text, text.open("wb") as file:
            file.writelines(utf8_pieces(path, encoding))
    with text.open("rb") as file:
        head = b"".join(_first_lines(file))
    if read_triangle(head) is None:
        return _in_parts(path, text, find_form(path, head, verbatim), scratch)
    limits.refuse_large_file(path, text.stat().st_size, limits.MOST_TEXT_BYTES)
    return parse_text(path, text.read_bytes(), verbatim)


def _first_lines(file: IO[bytes]) -> Iterator[bytes]:
    """Enough to learn the layout, even if cells run over many lines."""
    for number, line in enumerate(file):
        yield line
        if number > 2 * SAMPLE_LINES and file.tell() > TAIL_BYTES:
            return


class Span(NamedTuple):
    """Whole records, without the last one's newline."""

    start: int
    end: int
    line: int


@dataclass(frozen=True, eq=False)
class Parsed:
    scratch: Scratch
    name: str
    rows: int
    types: Sequence[pa.DataType]
    is_local = True

    def batches(self, fields: Sequence[str]) -> Iterator[pa.RecordBatch]:
        wanted = pa.ipc.IpcReadOptions(included_fields=sorted(map(int, fields)), use_threads=False)
        with pa.OSFile(str(self.scratch.folder / self.name)) as file:
            table = pa.ipc.open_file(file, options=wanted).read_all()
        yield from table.select(fields).to_batches(limits.slab_rows(len(fields)))


def _in_parts(path: Path, text: Path, form: Form, scratch: Scratch) -> Table:
    parts, dropped = dict[Span, Parsed](), list[int]()
    with text.open("rb") as file:
        tail = file.seek(max(form.start, text.stat().st_size - TAIL_BYTES))
        end, footers = find_footers(file.read(), 0, form)
        start, line, rows = form.start, form.first_line, 0
        while start < tail + end:
            span, content, frame, is_evened = _piece(file, Span(start, tail + end, line), form)
            dropped += empty_lines(content, form.separator, line) if is_evened else []
            if frame is not None:
                parts[span] = _saved(frame, scratch, span)
                limits.refuse_large_stream(rows := rows + len(frame), len(form.names))
            start, line = span.end + 1, line + content.count(b"\n") + 1
        if not parts:
            refuse_no_rows(path)
        types = [_common_type(set(each)) for each in zip(*(part.types for part in parts.values()))]
        # A column with a word anywhere is text throughout, as it was written.
        form = form._replace(as_text=form.as_text | {j for j, kind in enumerate(types) if kind is None})
        for span in parts if any(kind is None for kind in types) else ():
            parts[span] = _saved(_piece(file, span, form, whole=True)[2], scratch, span)

    def place(row: int) -> str:
        firsts = [0, *accumulate(part.rows for part in parts.values())]
        first, span = max(pair for pair in zip(firsts, parts) if pair[0] <= row)
        with text.open("rb") as file:
            file.seek(span.start)
            record = next(islice(records(file, form.separator, span.line), row - first, None))
        return f"row {row + 1}, line {record.line}"

    schema = pa.schema([(str(j), pa.large_string() if kind is None else kind) for j, kind in enumerate(types)])
    table = from_parts(list(parts.values()), schema)
    table.frame.columns = pd.Index(form.names)
    notes = (*form.notes, *footers, *empty_rows_note(dropped))
    return replace(table, notes=notes, decimal=form.decimal, place=place)


def _piece(file: IO[bytes], rest: Span, form: Form, whole: bool = False) -> tuple[Span, bytes, pd.DataFrame, bool]:
    """The first records of `rest`: their place, text and frame, and whether they had to be read one by one."""
    file.seek(rest.start)
    size = rest.end - rest.start
    content = file.read(size if whole else min(size, limits.PARTITION_VALUES))
    if len(content) < size:
        content = (content + file.readline().removesuffix(b"\n"))[:size]
    span = rest._replace(end=rest.start + len(content))
    # After an odd quote, the last line may stop within a cell.
    may_go_on = span.end < rest.end and content.rpartition(b"\n")[2].count(b'"') % 2
    if not may_go_on and (frame := parse_quickly(content, form)) is not None:
        return span, content, frame, False
    file.seek(rest.start)
    frame = parse_evened(_records_until(file, span.end, rest, form.separator), form)
    span = rest._replace(end=min(file.tell() - 1, rest.end) if file.peek(1) else rest.end)  # type: ignore[attr-defined]
    file.seek(rest.start)
    return span, file.read(span.end - span.start), frame, True


def _records_until(file: IO[bytes], enough: int, rest: Span, separator: str) -> Iterator[Record]:
    lines = iter(lambda: file.readline() if file.tell() <= rest.end else b"", b"")
    for record in records(lines, separator, rest.line):
        yield record
        if file.tell() > enough:
            return


def _saved(frame: pd.DataFrame, scratch: Scratch, span: Span) -> Parsed:
    table = pa.table({name: pa.array(column) for name, column in frame.items()})
    with scratch.writing(str(span.start)) as path, pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)
    return Parsed(scratch, path.name, len(table), table.schema.types)


def _common_type(types: set[pa.DataType]) -> pa.DataType | None:
    """None where only text can hold them all."""
    if pa.null() in types and any(pa.types.is_large_string(kind) or pa.types.is_string(kind) for kind in types):
        return None  # among words, NA is kept as it was written
    types = types - {pa.null()} or types
    return pa.float64() if types == {pa.int64(), pa.float64()} else types.pop() if len(types) == 1 else None
