"""The hour that local clocks repeat in autumn."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

HOUR = 3600


def without_clock_changes(times: np.ndarray, series: np.ndarray) -> np.ndarray:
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
