from datetime import datetime, time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causalrep import InputError
from causalrep.study.design.timeline import read_timeline
from causalrep.study.design.times import read_times, time_cells

DATES = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d. %m. %Y", "%d %m %Y", "%m/%d/%Y", "%m-%d-%Y", "%G-W%V-%u"),
    *("%a %d/%m/%Y", "%A, %m/%d/%Y", "%d/%m/%Y (%a)", "%d %b %Y", "%A, %B %d, %Y", "%d%b%Y", "%Y年%m月%d日"),
]
CLOCKS = ["%H:%M", "%H:%M:%S", "%H.%M", "%H.%M.%S", "%I:%M %p", "%I.%M%p", "%Hh%M"]
SPELLINGS = [form.format(day, clock) for day in DATES for clock in CLOCKS for form in ("{} {}", "{1} {0}", "{}, {}")]
SPELLINGS += ["%a %b %d %H:%M:%S %Y", "%d%b%Y:%H:%M:%S", "%Y%m%dT%H%M%S", "%a, %d %b %Y %H:%M:%S GMT"]


def read(*cells):
    return read_times(pd.Series(cells, name="when"))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)), max_size=5), st.sampled_from(SPELLINGS))
def test_every_spelling_gives_the_same_seconds(dates, spelling):
    dates = [date.replace(second=0, microsecond=0) for date in [*dates, datetime(2024, 3, 31)]]
    expected = [(date - datetime(1970, 1, 1)).total_seconds() for date in dates]
    assert read(*(date.strftime(spelling) for date in dates)).tolist() == read(*dates).tolist() == expected


def test_numbers_durations_zones_and_gaps():
    np.testing.assert_array_equal(read("2020", " 1.5", "NA", None), [2020, 1.5, np.nan, np.nan])
    assert read("0,5", "10").tolist() == [0.5, 10]
    assert read("999", "1,000").tolist() == [999, 1000]
    assert read(pd.Timedelta("1min")).tolist() == [60]
    assert np.diff(read("2024-01-01T12:00+02:00", "2024-01-01T12:00Z")).tolist() == [7200]
    assert np.diff(read("9:59", "10:00:30")).tolist() == [90]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("01/01/2024", "03/04/2024"), "'03/04/2024', in which day and month are ambiguous"),
        (("13/01/2024", "01/13/2024"), "'13/01/2024', with the day first"),
        (("Mo 03/04/2023", "Di 04/04/2023"), "ambiguous"),
        (("18:00 03 04 2024",), "ambiguous"),
        (("2024-01-02", "13/01/2024"), "'13/01/2024', which is in another format than '2024-01-02'"),
        (("Mon 13/03/2023", "Mon 14/03/2023"), "'Mon 14/03/2023', whose weekday"),
        (("2021-W53",), "no day of the calendar"),
        (("Mar-21",), "'Mar-21'"),
        (("2024-01-01 25:00",), "25:00"),
        (("2024-01-01", "7"), "'7'"),
        (("24-01-15",), "two digits"),
        (("2024-01-01", "2024-02-30"), "'2024-02-30'"),
        (("1", "2", "soon"), "'soon'"),
        (("2024-01-01", "today"), "'today'"),
        ((1.0, np.inf), "row 2"),
    ],
)
def test_what_cannot_be_read_is_named(cells, message):
    with pytest.raises(InputError, match=f"'when'.*{message}"):
        read(*cells)


@pytest.mark.parametrize(
    ("start", "spellings"),
    [
        ("2021-03-01", ["2021-03", "2021/3", "03/2021", "Mar 2021", "March 2021", "2021M03", "März 2021", "2021 Mar"]),
        ("2021-04-01", ["2021Q2", "2021-Q2", "Q2 2021", "Q2/2021", "2Q2021"]),
        ("2020-12-28", ["2020-W53", "2020W53", "Week 53, 2020", "KW 53/2020"]),
        ("2021-03-31", ["31-Mar-21", "3/31/21", "March 31st, 2021", "mar. 31 mars 2021", "2021-03-30 24:00"]),
        ("2021-03-31 12:00", ["2021-03-31T07:00:00-05:00", "2021-03-31 17:30+0530", "31/03/2021 12 pm"]),
    ],
)
def test_a_period_counts_from_its_start(start, spellings):
    assert {spelling: read(spelling)[0] for spelling in spellings} == dict.fromkeys(spellings, read(start)[0])


def test_weekdays_settle_which_number_is_the_day():
    days = pd.date_range("2023-01-01", periods=12)
    for spelling in ("%a %d/%m/%Y", "%a %m/%d/%Y", "%ax %d.%m.%Y"):
        assert read(*days.strftime(spelling)).tolist() == read(*days).tolist()


@pytest.mark.parametrize(
    "days", [["31/03/2024", "01/04/2024", None], pd.to_datetime(["2024-03-31", "2024-04-01", None])]
)
@pytest.mark.parametrize(
    "clock",
    [
        ["23.00.00", "00.00.00", "01.00.00"],
        ["11:00 PM", "12:00 AM", ""],
        [time(23), time(0), None],
        [23, 0, 1],
        ["2300", "0", "100"],
        pd.to_timedelta([23, 0, 1], unit="h"),
    ],
)
def test_a_date_and_a_clock_are_joined(days, clock):
    joined = time_cells(pd.DataFrame({"Time": clock, "Date": days}), "Date,Time")
    np.testing.assert_array_equal(read_times(joined), read("2024-03-31 23:00", "2024-04-01 00:00", None))


def test_two_columns_that_are_no_date_and_clock_are_refused():
    with pytest.raises(InputError, match="not such a pair"):
        time_cells(pd.DataFrame({"year": [2020, 2020], "month": [1, 2]}), "year,month")


@pytest.mark.parametrize(
    ("zone", "minutes"), [("Europe/Berlin", 60), ("America/Chicago", 15), ("Australia/Sydney", 60)]
)
@pytest.mark.parametrize("order", [1, -1])
def test_local_times_run_on_through_clock_changes(zone, minutes, order):
    local = pd.date_range("2021-03-01", "2021-11-20", freq=f"{minutes}min", tz=zone).tz_localize(None)[::order]
    assert set(np.diff(read(*local.astype(str)))) == {60 * minutes * order}


def test_each_series_has_its_own_clock_change():
    local = pd.date_range("2021-10-30", periods=72, freq="h", tz="Europe/Berlin").tz_localize(None).repeat(2)
    timeline = read_timeline(pd.Series(local, name="when"), pd.Series(["a", "b"] * 72))
    assert timeline.previous.tolist() == [-1, -1, *range(142)]


def test_an_hour_that_no_clock_repeats_is_a_fault():
    hours = pd.date_range("2021-06-09", periods=48, freq="h")
    with pytest.raises(InputError, match="occurs twice"):
        read_timeline(pd.Series(hours.insert(26, hours[26]), name="when"))
