"""A covariance or correlation matrix typed as a triangle, with lines of unequal length, to a square `Table`."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Sequence
from itertools import groupby, islice, pairwise
from typing import NamedTuple

import pandas as pd

from causalrep.errors import InputError
from causalrep.study.columns.cells import fold, is_blank, is_number
from causalrep.study.files.layout import Record, skipped
from causalrep.study.table import Table

# The first under which the lines form a triangle is taken, so a decimal comma comes before a separating one.
SEPARATORS = (r" *[;\t|] *", r"[\s;|]+(?<!, )", r"\s*,\s*", r"[\s,]+")
# Enough to get past titles and names.
FIRST_LINES = 12


class Row(NamedTuple):
    line: int
    label: list[str]
    entries: list[str]


def read_triangle(content: bytes) -> Table | None:
    """None for any other text, and for a triangle whose empty cells are typed."""
    head = list(islice(_lines(content), FIRST_LINES))
    for separator in SEPARATORS:
        # Counting cells is cheap, and spares nearly every table of rows the rest.
        if len(_staircase([len(_cells(text, separator)) for _, text in head])) < 3 or not _span(head, separator):
            continue
        lines = list(_lines(content))
        span, records = _span(lines, separator), [Record(line, _cells(text, separator)) for line, text in lines]
        rows = [_row(records[i]) for i in span]
        # In "Item 1 .52" the first number belongs to the name.
        if (cut := min((len(row.entries) for row in rows), default=0) - 1) in (0, 1):
            rows = [Row(line, label + entries[:cut], entries[cut:]) for line, label, entries in rows]
            return _table(records[: span.start], rows, records[span.stop :])
    return None


def _span(lines: Sequence[tuple[int, str]], separator: str) -> range:
    """The lines that have one number more, or less, than the line above. Empty unless they are much of the text."""
    span = _staircase([len(_row(Record(line, _cells(text, separator))).entries) or None for line, text in lines])
    counts = ({lines[i][1].count(mark) for i in span} for mark in ",;\t|")
    is_rectangle = any(len(each) == 1 and max(each) >= len(span) - 1 for each in counts)
    return span if len(span) >= max(3, len(lines) / 3) and not is_rectangle else range(0)


def _lines(content: bytes) -> Iterable[tuple[int, str]]:
    return ((number, line.decode()) for number, line in enumerate(io.BytesIO(content), 1) if line.strip())


def _cells(text: str, separator: str) -> list[str]:
    return [cell.strip('"') for cell in re.split(separator, text.strip())]


def _row(record: Record) -> Row:
    cells = list(filter(None, record.cells))
    start = len(cells)
    while start and (is_number(cells[start - 1].rstrip("*†")) or is_blank(cells[start - 1])):
        start -= 1
    return Row(record.line, cells[:start], cells[start:])


def _staircase(counts: Sequence[int | None]) -> range:
    """The longest run of places over which the counts rise by one, or fall by one."""
    steps = [0 if above is None or below is None else below - above for above, below in pairwise(counts)]
    runs = (list(run) for step, run in groupby(range(len(steps)), steps.__getitem__) if abs(step) == 1)
    return max((range(run[0], run[-1] + 2) for run in runs), key=len, default=range(0))


def _table(above: list[Record], rows: list[Row], below: list[Record]) -> Table:
    is_lower = len(rows[0].entries) == 1
    labels = [" ".join(row.label) for row in rows]
    # Without a diagonal, the first row of a lower triangle and the last of an upper one have only a name.
    lone = above[-1:] if is_lower else below[:1]
    at = len(above) - 1 - (is_lower and len(above) > 1 and all(labels) and _is_lone_name(above[-1], above[-2]))
    heading = list(filter(None, above[at].cells)) if above else []
    if all(labels) and lone and above and lone[0] is not above[at] and _is_lone_name(lone[0], above[at]):
        bare = Row(lone[0].line, list(filter(None, lone[0].cells)), [])
        above, below = (above[:-1], below) if is_lower else (above, below[1:])
        rows, gap = [bare, *rows] if is_lower else [*rows, bare], 1
    elif len(heading) == len(rows) + 1 and not any(labels):
        bare = Row(rows[0].line, [], [])
        rows, gap = [bare, *rows] if is_lower else [*rows, bare], 1
    else:
        gap = 0
        _refuse_doubtful_diagonal(heading, rows)
    size = len(rows)
    square = [
        row.entries + [""] * (size - len(row.entries)) if is_lower else [""] * (i + gap) + row.entries
        for i, row in enumerate(rows)
    ]
    has_names = len(heading) - size in (0, 1)
    names = heading[-size:] if has_names else [f"x{j + 1 + all(labels)}" for j in range(size)]
    frame = pd.DataFrame(square, columns=pd.Index(names), dtype="string")
    if all(labels):
        frame.insert(0, "", [" ".join(row.label) for row in rows])
    notes = skipped(above[:-1] if has_names else above, "a title") + skipped(below, "a footer")
    return Table(frame, tuple(notes), place=lambda row: f"row {row + 1}, line {rows[row].line}")


def _is_lone_name(record: Record, heading: Record) -> bool:
    """Whether a line holds only one of the heading's names, or its number and a name."""
    text, names = fold(" ".join(record.cells)), set(map(fold, filter(None, heading.cells)))
    return text in names or re.split(r"[.)] ", text)[0] in names


def _refuse_doubtful_diagonal(heading: Sequence[str], rows: Sequence[Row]) -> None:
    """A spare name may head the rows' names, or be a variable whose row is left out with the diagonal."""
    entries = (entry for row in rows for entry in row.entries)
    if len(heading) == len(rows) + 1 and all(re.match(r"[-+−]?0?[.,]", entry) for entry in entries):
        raise InputError(
            f"The matrix has {len(heading)} names above {len(rows)} rows, so its diagonal may be left out. Give each "
            "variable a row with its variance, or 1 in a correlation matrix, and put no name above the rows' names."
        )
