"""A column of dates written as text, read in the one format that fits all of it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from causalrep.errors import InputError

DAY = 86_400
EPOCH = date(1970, 1, 1)
# How the months' names begin in English, German, French, Spanish, Italian, Portuguese and Dutch.
MONTHS = re.compile(
    "(jan|jän|ene|gen)|(feb|f[eé]v)|(m[aä]r|mrz|maa|mrt)|(a[pvb]r)|(ma[yig]|mei)|(jun|juin|giu)|(jul|juil|lug)"
    "|(aug|ao[uû]|ago)|(se[pt])|(o[ckut]t)|(nov)|(d[eéi][cz])"
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
FILLERS = frozenset({"st", "nd", "rd", "th", "er", "of", "at", "t", "de", "um", "à", "uhr", "feira", "年", "月", "日"})
MARKS = {"w": "W", "wk": "W", "week": "W", "kw": "W", "q": "Q", "qtr": "Q", "h": "H", "m": "P"}
# The ways to read each sequence of fields. In a key, Y has four digits, n has one or two, M is a month's name and
# the other capitals are MARKS. In a reading, the letters are year, month, day, week, weekday (u), quarter and half.
READINGS = {
    "Ynn": ["ymd"],
    "nnY": ["dmy", "mdy"],
    "nnn": ["dmy", "mdy", "ymd"],
    "YMn": ["ymd"],
    "nMY": ["dmy"],
    "nMn": ["dmy"],
    "MnY": ["mdy"],
    "Mnn": ["mdy"],
    "Yn": ["ym"],
    "YM": ["ym"],
    "nY": ["my"],
    "MY": ["my"],
    "YPn": ["y_m"],
    "YWn": ["y_w"],
    "YWnn": ["y_wu"],
    "WnY": ["_wy"],
    "YQn": ["y_q"],
    "QnY": ["_qy"],
    "nQY": ["q_y"],
    "YHn": ["y_h"],
    "HnY": ["_hy"],
}
CLOCK = re.compile(
    r"""(?: (?<![\d.]) (?= \d{1,3}:\d | \d\d?h\d\d | \d\d?(\.\d\d){0,2}\ ?[ap]\.?m\b )  # 18:30, 18h30, 6 pm
          | (?<=[\ t_]) (?= \d\d?(\.\d\d){1,2} ($|\ \D|[-+z]) )  # 18.30 after a date
          | ^ (?= \d\d?(\.\d\d){1,2},?\ .*\d{4} ) )  # or before one
        (?P<hour>\d+) ([:.h] (?P<minute>[0-5]?\d) ([:.] (?P<second>[0-5]?\d([.,]\d+)?) )? )? (?!\d)
        (\ ? (?P<half>[ap])\.?m\b\.? )?
        (\ ? (?P<zone> (utc|gmt)?[-+]\d\d?(:?\d\d)?(?![-\d]) | (z|utc|gmt|[a-z]{1,2}[sd]t|[cew]et)\b ) )?""",
    re.VERBOSE,
)
ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?|\d{8}T\d{4,6}Z?"


class Fields(NamedTuple):
    kinds: str  # a key of READINGS; empty where there is no date
    numbers: tuple[int, ...]
    weekday: str  # as written, in any language


def read_dates(text: pd.Series) -> np.ndarray:
    """Seconds since 1970. A period counts from its start, and a clock alone from midnight.

    >>> (read_dates(pd.Series(["Fri 02/01/1970", "Sat 03/01/1970 12.00"], name="day")) / DAY).tolist()
    [1.0, 2.5]
    """
    if text.str.fullmatch(ISO).all():  # the commonest form, at the library's speed
        stamps = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        if stamps.notna().all():
            return (stamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)
    parts = [_split(cell) for cell in text]
    examples: dict[Fields, str] = {}
    for cell, (fields, seconds) in zip(text, parts):
        if np.isnan(seconds) or (fields.kinds and fields.kinds not in READINGS):
            _refuse(text.name, cell)
        examples.setdefault(fields, cell)
    days = _days(examples, text.name)
    return np.array([days[fields] * DAY + seconds for fields, seconds in parts], float)


def is_date(cell: str) -> bool:
    """Whether a cell is a date or a period with its year in full."""
    fields = _split(cell)[0]
    return "Y" in fields.kinds and any(_day(fields, reading) for reading in READINGS.get(fields.kinds, ()))


def _split(cell: str) -> tuple[Fields, float]:
    """The date's fields, and the seconds since its midnight: NaN if the cell is no time at all."""
    cell = " ".join(cell.lower().split())
    if (clock := CLOCK.search(cell)) is None:
        fields = _fields(cell)
        return fields, 0.0 if fields.kinds else np.nan
    fields, hour = _fields(f"{cell[: clock.start()]} {cell[clock.end() :]}"), int(clock["hour"])
    if hour > (12 if clock["half"] else 24) and (fields.kinds or clock["half"]):
        return fields, np.nan
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    minutes = 60 * hour + int(clock["minute"] or 0)
    if offset := re.search(r"([-+])(\d\d?):?(\d\d)?$", clock["zone"] or ""):
        minutes -= int(f"{offset[1]}1") * (60 * int(offset[2]) + int(offset[3] or 0))
    return fields, 60 * minutes + float((clock["second"] or "0").replace(",", "."))


@lru_cache(1024)
def _fields(text: str) -> Fields:
    text = re.sub(r"(?<!\d)(\d{4})(\d\d)(\d\d)(?!\d)", r"\1-\2-\3", text)
    tokens = [token for token in re.findall(r"[^\W\d_]+|\d+", text) if token not in FILLERS]
    weekday = ""
    if len(tokens) == 4 and not MARKS.keys() & set(tokens):
        weekday = tokens.pop(0 if tokens[0].isalpha() else -1 if tokens[-1].isalpha() else 1)
    fields = [_field(token) for token in tokens]
    kinds = "?" if weekday.isdigit() else "".join(kind for kind, _ in fields)
    return Fields(kinds, tuple(number for _, number in fields), weekday)


def _field(token: str) -> tuple[str, int]:
    if token.isdecimal():
        return {1: "n", 2: "n", 4: "Y"}.get(len(token), "?"), int(token[:4])
    month = MONTHS.match(token)
    return ("M", month.lastindex or 0) if month else (MARKS.get(token, "?"), 0)


def _day(fields: Fields, reading: str) -> date | None:
    """None if the calendar has no such day."""
    got = dict(zip(reading, fields.numbers))
    year = got["y"] if "Y" in fields.kinds else 1969 + (got["y"] - 69) % 100  # as strptime reads two digits
    month = 3 * got["q"] - 2 if "q" in got else 6 * got["h"] - 5 if "h" in got else got.get("m", 1)
    try:
        if "w" in got:
            return date.fromisocalendar(year, got["w"], got.get("u", 1))
        return date(year, month, got.get("d", 1))
    except ValueError:
        return None


def _days(examples: Mapping[Fields, str], name: object) -> dict[Fields, int]:
    """Days since 1970 by the only reading that fits every date. `examples` has a cell for each."""
    (first, example), *others = examples.items()
    for fields, cell in others:
        if fields.kinds != first.kinds:
            _refuse(name, cell, f"which is in another format than {example!r}")
    if not first.kinds:
        return {first: 0}
    cells, readings = list(examples.values()), READINGS[first.kinds]
    read = {reading: [_day(fields, reading) for fields in examples] for reading in readings}
    for cell, days in zip(cells, zip(*read.values())):
        if not any(days):
            _refuse(name, cell, "which is no day of the calendar")
    valid = [[day for day in days if day] for days in read.values() if all(days)]
    if not valid:
        day_first, month_first = (cells[read[reading].index(None)] for reading in ("mdy", "dmy"))
        _refuse(name, day_first, f"with the day first, and {month_first!r}, with the month first")
    clashes = [_weekday_clash(list(examples), days) for days in valid]
    if not (fitting := [days for days, clash in zip(valid, clashes) if clash is None]):
        _refuse(name, cells[max(clash or 0 for clash in clashes)], "whose weekday does not fit its date")
    for cell, days in zip(cells, zip(*fitting)):
        if len(set(days)) > 1 and "Y" not in first.kinds:
            _refuse(name, cell, "whose year has only two digits, so that the order of its numbers is ambiguous")
        if len(set(days)) > 1:
            _refuse(name, cell, "in which day and month are ambiguous")
    return {fields: (day - EPOCH).days for fields, day in zip(examples, fitting[0])}


def _weekday_clash(dates: Sequence[Fields], days: Sequence[date]) -> int | None:
    """The first place at which a word stands for a second day of the week, so that any language serves."""
    meanings = {name[:length]: day for day, name in enumerate(WEEKDAYS) for length in (3, None)}
    for place, (fields, day) in enumerate(zip(dates, days)):
        if fields.weekday and meanings.setdefault(fields.weekday, day.weekday()) != day.weekday():
            return place
    return None


def _refuse(name: object, cell: str, cause: str = "which is not understood as a time") -> NoReturn:
    raise InputError(
        f"The column {name!r} holds {cell!r}, {cause}. Give it only numbers, or only dates with the year first, such "
        "as 2024-03-31 14:05, 2024-03 or 2024-W13."
    )
