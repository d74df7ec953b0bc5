"""What a cell holds: a number however it is spelt, a word, or nothing."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from causalrep.errors import InputError
from causalrep.study.table import Table

# "None" is absent on purpose: it is the lowest answer of many scales.
BLANKS = frozenset({"", "na", "n/a", "n.a.", "nan", "null", "<na>", "#n/a", "#null!", ".", "-", "–", "—", "?"})

# These patterns serve both `re` and Arrow's RE2, so they have no look-arounds.
ORNAMENT = r"^([-+(]?)(?:[$€£¥]|eur|usd|gbp|chf) ?| ?(?:[%$€£¥]|eur|usd|gbp|chf)([-)]?)$"
# As accountants write a negative number.
NEGATIVE = r"^\((\d[\d.,' ]*)\)$|^(\d[\d.,' ]*)-$"
SPACED = r"[-+]?\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?"
WITH_POINT = r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
WITH_COMMA = r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:e[-+]?\d+)?"
INFINITE = r"[-+]?(?:inf|infinity|∞)"
_BY_MARK = {".": re.compile(WITH_POINT), ",": re.compile(WITH_COMMA)}
_NUMBER = re.compile(f"(?:{SPACED}|{WITH_POINT}|{WITH_COMMA}|{INFINITE})")
# A number before or after a label that starts with a letter: "1 - Not at all", "1. Never", "1 (low)", "Always (5)".
NUMBERED = re.compile(r"\(?(-?\d{1,3})(?: ?[-–—=:.)] ?| \(?)(?=[^\W\d])(.*)|([^\W\d].*?)(?: [-–=])? \(?(-?\d{1,3})\)?")
# Spellings whose reading is remembered: a wide table repeats the same few in every column.
REMEMBERED = 1024


@lru_cache(REMEMBERED)
def fold(cell: str) -> str:
    """The form in which cells are compared: without case or padding."""
    return " ".join(cell.lower().replace("−", "-").split())


@lru_cache(REMEMBERED)
def is_blank(cell: str) -> bool:
    return fold(cell) in BLANKS


@lru_cache(REMEMBERED)
def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(_bare(cell)) is not None


def _bare(cell: str) -> str:
    if not cell.strip("+-0123456789.,") and not cell.endswith("-"):  # nearly every number is spelt so
        return cell
    return re.sub(NEGATIVE, r"-\1\2", re.sub(ORNAMENT, r"\1\2", unicodedata.normalize("NFKC", fold(cell))))


def numbered_answer(cell: str) -> tuple[float, str] | None:
    """The code and the label of an answer that has both.

    >>> numbered_answer("1 - Not at all"), numbered_answer("Always (5)"), numbered_answer("18-24 years")
    ((1.0, 'not at all'), (5.0, 'always'), None)
    """
    found = NUMBERED.fullmatch(fold(cell))
    return (float(found[1] or found[4]), (found[2] or found[3]).removesuffix(")")) if found else None


def decimal_marks(cell: str) -> str:
    """The decimal marks under which a cell is a number.

    >>> decimal_marks("1,5"), decimal_marks("1,234.5"), decimal_marks("1,234")
    (',', '.', '.,')
    """
    bare = re.sub("[ '’]", "", _bare(cell))
    return "".join(mark for mark, form in _BY_MARK.items() if form.fullmatch(bare))


class Cells(NamedTuple):
    """One column, split into numbers and words. A skipped cell is in neither."""

    numbers: np.ndarray  # (rows,) float64, NaN where there is no number
    words: pd.Series  # the folded words, indexed by row


NO_WORDS = pd.Series([], dtype=object)


def read_cells(table: Table, name: str, missing: Collection[str] = ()) -> Cells:
    column = table.frame[name]
    if column.dtype == object:
        column = column.infer_objects()
    if pd.api.types.is_complex_dtype(column):
        raise InputError(f"Column {name!r} holds complex numbers. Give the real and imaginary parts as two columns.")
    if pd.api.types.is_numeric_dtype(column):
        cells = Cells(column.to_numpy(dtype=float, na_value=np.nan), NO_WORDS)
    else:
        cells = _read_text(table, name, {*BLANKS, *map(fold, missing)})
    if codes := numeric_codes(missing):
        stored = np.array(codes).astype(np.float32 if column.dtype == np.float32 else float)
        cells = cells._replace(numbers=np.where(np.isin(cells.numbers, stored), np.nan, cells.numbers))
    return cells


def numeric_codes(missing: Collection[str]) -> list[float]:
    return [float(fold(code).replace(",", ".")) for code in missing if _is_plain_number(code)]


def as_written(table: Table, name: str, row: int) -> str:
    return " ".join(str(table.frame[name].iloc[row]).split())


def _is_plain_number(code: str) -> bool:
    return re.fullmatch(r"[-+]?(\d+([.,]\d*)?(e[-+]?\d+)?|inf)", fold(code)) is not None


def _read_text(table: Table, name: str, skipped: set[str]) -> Cells:
    text = table.frame[name].astype("string[pyarrow]").fillna("")
    which, distinct = pd.factorize(text)  # answers repeat, so read each spelling once
    folded = (
        pd.Series(distinct).str.lower().str.replace("−", "-").str.replace("[\\s\xa0\u202f\u2009]+", " ", regex=True)
    )
    folded = folded.str.strip()
    filled = ~folded.isin(skipped).to_numpy(bool)
    bare = _without_ornaments(folded.where(filled, ""))
    bare = bare.mask(_matches(bare, SPACED), bare.str.replace("[ '’]", "", regex=True))

    by_point, by_comma = _matches(bare, WITH_POINT), _matches(bare, WITH_COMMA)
    is_numeric = by_point | by_comma | _matches(bare, INFINITE)
    mark = "."
    if 2 * is_numeric[which].sum() >= filled[which].sum():  # among words, how a number is read does not matter
        mark = _decimal_mark(table, name, bare, by_point, by_comma, which)
    readable = (by_point if mark == "." else by_comma) | _matches(bare, INFINITE)
    plain = bare[readable].str.replace("," if mark == "." else ".", "").str.replace(",", ".").str.replace("∞", "inf")
    numbers = np.full(len(bare), np.nan)
    numbers[readable] = plain.to_numpy(object).astype(float)
    rows = np.flatnonzero((filled & ~readable)[which])
    return Cells(numbers[which], pd.Series(folded.array.take(which[rows]), index=rows))


def _without_ornaments(text: pd.Series) -> pd.Series:
    if _matches(text, ".*[０-９].*").any():  # typed with an East Asian keyboard
        text = text.str.normalize("NFKC")
    bare = text.str.replace(ORNAMENT, r"\1\2", regex=True)
    is_negative = _matches(bare, NEGATIVE)
    # Alone, "(1)" may number an answer, and "2-" be a mark at school.
    if (is_negative & _matches(bare, r".*\d[.,]\d.*" if is_negative[bare != ""].all() else r".*\d[\d.,].*")).any():
        return bare.str.replace(NEGATIVE, r"-\1\2", regex=True)
    return bare


def _matches(text: pd.Series, pattern: str) -> np.ndarray:
    return text.str.fullmatch(f"(?:{pattern})").to_numpy(bool)


def _decimal_mark(
    table: Table, name: str, bare: pd.Series, by_point: np.ndarray, by_comma: np.ndarray, which: np.ndarray
) -> str:
    """The mark that the column's own numbers show or, failing that, the file's."""

    def first(spellings: np.ndarray) -> str:
        row = int(np.argmax(spellings[which]))
        return f"{as_written(table, name, row)!r} ({table.place(row)})"

    only_point, only_comma = by_point & ~by_comma, by_comma & ~by_point
    if only_point.any() and only_comma.any():
        raise InputError(
            f"Column {name!r} mixes decimal marks: {first(only_point)} and {first(only_comma)}. Use one of them."
        )
    if only_point.any() or only_comma.any():
        return "." if only_point.any() else ","
    if table.decimal:
        return table.decimal
    doubtful = by_point & _matches(bare, ".*,.*")
    if _matches(bare, r"[-+]?\d{3}").any():  # beside 987, 1.234 may well be the larger number
        doubtful |= by_point & _matches(bare, r".*\..*")
    if doubtful.any():
        raise InputError(
            f"In column {name!r}, {first(doubtful)} may have a decimal mark or a thousands mark. "
            "Save the file with decimal points and without thousands marks."
        )
    return "."
