"""The --time column as numbers."""

from __future__ import annotations

import numpy as np
import pandas as pd

from causalrep.errors import InputError
from causalrep.options import Options
from causalrep.study.design import NO_LABEL
from causalrep.study.selection import match
from causalrep.study.study import Study

YEAR_LAST = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})(?!\d)"
THOUSANDS = r"-?[1-9]\d{0,2}(,\d{3})*|0"
EPOCH = pd.Timestamp(0, tz="UTC")


def time_column(study: Study, options: Options) -> str:
    return match([options.time or ""], list(study.design.columns), "--time")[0]


def read_times(cells: pd.Series) -> np.ndarray:
    """Numbers as they are, durations in seconds, and dates in seconds since 1970 (UTC). An empty cell is NaN.

    >>> read_times(pd.Series(["02/01/1970", "13/01/1970 00:01", ""], name="day")).tolist()
    [86400.0, 1036860.0, nan]
    """
    if pd.api.types.is_timedelta64_dtype(cells):
        return cells.dt.total_seconds().to_numpy(float)
    if pd.api.types.is_datetime64_any_dtype(cells):
        return _seconds(cells)
    if pd.api.types.is_numeric_dtype(cells):
        times = cells.to_numpy(float, na_value=np.nan)
    else:
        which, distinct = pd.factorize(cells)
        times = np.append(_from_text(pd.Series(distinct, name=cells.name).astype(str).str.strip()), np.nan)[which]
    for row in np.flatnonzero(np.isinf(times)):
        raise InputError(f"The column {cells.name!r} is infinite in row {row + 1}. Correct or empty that cell.")
    return times


def _from_text(text: pd.Series) -> np.ndarray:
    given = text[~text.str.lower().isin(NO_LABEL)]
    plain = given.str.replace(",", "" if given.str.fullmatch(THOUSANDS).all() else ".")
    times = pd.to_numeric(plain, errors="coerce")
    is_number = times.notna()
    if not is_number.all():
        dates = pd.Series(_seconds(_month_first(given)), given.index)
        times = dates.mask(is_number | ~given.str.contains(r"\d"))
    for value in [*given[times.isna() & ~is_number], *given[times.isna()]]:
        raise InputError(
            f"The column {text.name!r} holds {value!r}. Give it only numbers, or only dates and times such as "
            "2024-03-31 or 2024-03-31 14:05."
        )
    return times.reindex(text.index).to_numpy(float)


def _seconds(dates: pd.Series) -> np.ndarray:
    return (pd.to_datetime(dates, format="mixed", utc=True, errors="coerce") - EPOCH).dt.total_seconds().to_numpy(float)


def _month_first(text: pd.Series) -> pd.Series:
    """The whole column settles which of two numbers is the day, where pandas would guess cell by cell."""
    parts = text.str.extract(YEAR_LAST).dropna()
    first, second = parts[0].astype(int), parts[1].astype(int)
    day_first, month_first = (first > 12).any(), (second > 12).any()
    doubts = {
        "whose year has only two digits": parts[2].str.len() == 2,
        "with the day first, and other dates with the month first": (first > 12) & month_first,
        "in which day and month are ambiguous": (first != second) & (not day_first and not month_first),
    }
    for doubt, found in doubts.items():
        for value in text[parts.index[found]]:
            raise InputError(
                f"The column {text.name!r} holds {value!r}, {doubt}. Write the dates year first, as 2024-03-31."
            )
    return text.str.replace(YEAR_LAST, r"\2/\1/\3" if day_first else r"\1/\2/\3", regex=True)
