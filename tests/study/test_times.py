from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causalrep import InputError
from causalrep.study.times import read_times

SPELLINGS = ["%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M"]


def read(*cells):
    return read_times(pd.Series(cells, name="when"))


@settings(max_examples=30, deadline=None)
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
