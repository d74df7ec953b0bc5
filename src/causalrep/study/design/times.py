"""The --time column as numbers."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from causalrep.errors import InputError, listing
from causalrep.study.design.columns import NO_LABEL
from causalrep.study.design.dates import read_dates
from causalrep.study.selection import match

THOUSANDS = r"-?[1-9]\d{0,2}(,\d{3})*|0"
EPOCH = pd.Timestamp(0, tz="UTC")
CLOCK_ALONE = r"(?i)\d\d?([:.h]\d\d){0,2}([.,]\d+)?( ?[ap]\.?m\.?)?( ?(z|utc|[-+]\d\d:?\d\d))?|\d{3,4}"
# What pandas and spreadsheets add to a date that has no clock, and to a clock that has no date.
PADDING = r"^(0 days|1899-12-3[01]|1900-01-01)[ T](?=\d\d:)|(?<=\d)[ T]00:00:00(\.0+)?$"
HOUR = 3600


def time_cells(design: pd.DataFrame, entry: str | None) -> pd.Series:
    """The column that `--time` names, or its date column and its clock column joined.

    >>> time_cells(pd.DataFrame({"Time": ["18.30"], "Date": ["31/03/2024"]}), "Date,Time").tolist()
    ['31/03/2024 18:30']
    """
    names = match([entry or ""], list(design.columns), "--time")
    if len(names) == 1:
        return design[names[0]]
    texts = [_text(design[name]) for name in names]
    is_clock = [text.str.fullmatch(CLOCK_ALONE).all() for text in texts]
    if sorted(is_clock) != [False, True]:
        raise InputError(
            f"--time takes one column, or a column of dates and one of clock times such as 14:05, and {listing(names)} "
            "are not such a pair. Name one column, or join them in the file."
        )
    days, clock = texts[::-1] if is_clock[0] else texts
    if clock.str.fullmatch(r"\d+").all():  # hours, or hours and minutes as in 930
        digits = (clock + "00" if clock.str.len().max() <= 2 else clock).str.zfill(4)
        clock = digits.str[:2] + ":" + digits.str[2:]
    clock = clock.str.replace(r"^(\d+)\.(\d\d)", r"\1:\2", regex=True)
    return (days + " " + clock).reindex(design.index).rename(",".join(names))


def read_times(cells: pd.Series, series: np.ndarray | None = None) -> np.ndarray:
    """Numbers as they are, durations in seconds, and dates in seconds since 1970 (UTC). An empty cell is NaN.

    `series` numbers the series of each row, where there are several.

    >>> read_times(pd.Series(["02/01/1970", "13/01/1970 00:01", ""], name="day")).tolist()
    [86400.0, 1036860.0, nan]
    """
    if pd.api.types.is_timedelta64_dtype(cells):
        return cells.dt.total_seconds().to_numpy(float)
    if pd.api.types.is_datetime64_any_dtype(cells):
        times, are_dates = (pd.to_datetime(cells, utc=True) - EPOCH).dt.total_seconds().to_numpy(float), True
    elif pd.api.types.is_numeric_dtype(cells):
        times, are_dates = cells.to_numpy(float, na_value=np.nan), False
    else:
        which, distinct = pd.factorize(cells)
        times, are_dates = _from_text(pd.Series(distinct, name=cells.name).astype(str).str.strip())
        times = np.append(times, np.nan)[which]
    for row in np.flatnonzero(np.isinf(times)):
        raise InputError(f"The column {cells.name!r} is infinite in row {row + 1}. Correct or empty that cell.")
    return (
        _without_clock_changes(times, np.zeros(len(times), int) if series is None else series) if are_dates else times
    )


def _text(cells: pd.Series) -> pd.Series:
    """The cells that hold something."""
    text = cells.dropna().astype(str).str.strip()
    if pd.api.types.is_float_dtype(cells):  # 18.3 was 18.30
        text = cells.dropna().map("{:.2f}".format).astype(str)
    return text[~text.str.lower().isin(NO_LABEL)].str.replace(PADDING, "", regex=True)


def _from_text(text: pd.Series) -> tuple[np.ndarray, bool]:
    """The times, and whether they are dates."""
    given = text[~text.str.lower().isin(NO_LABEL)]
    plain = given.str.replace(",", "" if given.str.fullmatch(THOUSANDS).all() else ".")
    times = pd.to_numeric(plain, errors="coerce")
    if are_dates := bool(times.isna().any()):
        given = pd.concat([given[times.isna()], given[times.notna()]])  # a word among numbers is the one to name
        times = pd.Series(read_dates(given), given.index)
    return times.reindex(text.index).to_numpy(float), are_dates


def _without_clock_changes(times: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Local times, in seconds, on a clock that runs on evenly. `series` numbers each row's series.

    They stay as they are unless each series is in order, oldest or newest first, except at hours that one time zone
    really repeated.
    """
    rows = np.flatnonzero(~np.isnan(times))
    rows = rows[np.argsort(series[rows], kind="stable")]
    follows = np.diff(series[rows]) == 0
    if not follows.any():
        return times
    if np.median(np.diff(times[rows])[follows]) < 0:
        rows, follows = rows[::-1], follows[::-1]
    local = times[rows]
    steps = np.diff(local)
    back = np.flatnonzero(follows & (steps <= 0)) + 1
    if not len(back) or steps[back - 1].min() < -HOUR or not 0 < np.median(steps[follows]) <= HOUR:
        return times
    is_second_pass = np.isin(np.arange(len(local)), back)
    hours = pd.Series(np.isin(np.arange(len(local)), back[steps[back - 1] < 0])).groupby([series[rows], local // HOUR])
    is_second_pass |= hours.cummax().to_numpy(bool)
    for zone in map(ZoneInfo, sorted(available_timezones())):
        if all(_is_repeated(time, zone) for time in local[back]):
            stamps = pd.to_datetime(local, unit="s")
            placed = stamps.tz_localize(zone, ambiguous=~is_second_pass, nonexistent="NaT")
            offsets = (stamps - placed.tz_convert(None)).total_seconds().to_numpy(float)
            if not np.isnan(offsets).any():
                even = times.copy()
                even[rows] = local - offsets + offsets[local.argmin()]
                return even
    return times


def _is_repeated(seconds: float, zone: ZoneInfo) -> bool:
    moment = (datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)).replace(tzinfo=zone)
    return moment.timestamp() < moment.replace(fold=1).timestamp()
