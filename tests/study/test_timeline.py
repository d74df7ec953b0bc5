"""Which row follows which."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from causalrep import InputError
from causalrep.study.design.timeline import held_out_blocks, read_timeline


def starts(times, **others):
    return np.flatnonzero(read_timeline(pd.Series(times, name="t"), **others).previous < 0).tolist()


@given(st.lists(st.integers(8, 30), min_size=1, max_size=4), st.integers(1, 3), st.randoms())
def test_windows_are_the_runs_of_one_series_without_a_gap(lengths, lags, random):
    rows = [(f"s{k}", t) for k, length in enumerate(lengths) for t in range(length) if t != 4]
    random.shuffle(rows)
    table = pd.DataFrame(rows, columns=["series", "t"])
    windows = read_timeline(table.t, table.series).windows(lags, np.ones(len(rows), bool))
    runs = ([(series, t + step) for step in range(lags + 1)] for series, t in rows)
    assert sorted([rows[k] for k in window] for window in windows) == sorted(r for r in runs if set(r) <= set(rows))


@pytest.mark.parametrize("pace", ["MS", "ME", "B", "D", "W", "QS", "YS", "h"])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%d %b %Y %H:%M"])
def test_regular_dates_break_only_where_one_is_missing(pace, spelling):
    dates = pd.date_range("2020-01-01", periods=40, freq=pace).delete(17)
    assert starts(dates.strftime(spelling)) == [0, 17]


def test_few_new_rows_are_read_at_the_fitted_pace():
    pace = read_timeline(pd.Series(pd.bdate_range("2024-01-01", periods=30), name="t")).pace
    assert starts(["2024-03-01", "2024-03-04", "2024-03-06"], fitted=pace) == [0, 2]  # Friday, Monday, Wednesday


def test_each_series_has_its_own_step_and_unplaced_rows_are_counted():
    times, series = [*range(10), *range(0, 50, 5), None], pd.Series([*"a" * 10, *"b" * 11])
    assert starts(times, series=series) == [0, 10, 20]
    notes = " ".join(read_timeline(pd.Series(times, name="t"), series).notes)
    assert "differ in their usual step" in notes and "without a time or a series (1)" in notes


def test_a_repeated_time_is_named():
    with pytest.raises(InputError, match=r"'2' in the column 't' occurs twice \(rows 2 and 4\).*--series"):
        starts([1, 2, 3, 2])
    with pytest.raises(InputError, match=r"in the series 'b' \(rows 2 and 3\)"):
        starts([1, 1, 1], series=pd.Series([*"abb"]))


@given(st.integers(200, 40_000), st.integers(0, 9))
def test_about_a_tenth_is_held_out_in_blocks(count, seed):
    held_out = held_out_blocks(count, seed)
    first, last = (np.flatnonzero(np.diff(held_out, prepend=0, append=0) == way) for way in (1, -1))
    assert 0.07 < held_out.mean() <= 0.1
    assert (last - first).min() >= 5
