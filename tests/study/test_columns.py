"""Choosing columns and telling what they are."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causalrep.errors import InputError
from causalrep.options import Options
from causalrep.study import read_study

N = 60


def read(data, **options):
    return read_study(data, Options(**options))


def survey(**extra):
    rng = np.random.default_rng(0)
    columns = {"E1": rng.integers(1, 6, N), "E2": rng.integers(1, 6, N), "e3": rng.integers(0, 2, N)}
    return pd.DataFrame({**columns, "score": rng.normal(size=N), **extra})


def cycle(*values):
    return [values[i % len(values)] for i in range(N)]


def test_an_array_gets_names_and_is_not_changed():
    array = np.array([[1.5, -99], [2.5, 3], [0.5, 4]])
    study = read(array, missing=("-99",))
    assert study.names == ["x1", "x2"]
    assert np.isnan(study.values[0, 1]) and array[0, 1] == -99


def test_names_are_text():
    assert read(pd.DataFrame(survey().to_numpy()), exclude=("0",)).names == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"columns": ("score,E*",)}, ["E1", "E2", "score"]),
        ({"columns": ("E[12]",)}, ["E1", "E2"]),
        ({"columns": ("e[3]",)}, ["e[3]"]),
        ({"columns": ("a, b", "E1")}, ["E1", "a, b"]),
        ({"exclude": ("e*", "a*, score")}, ["E1", "E2"]),
    ],
)
def test_names_and_patterns(options, names):
    assert read(survey(**{"e[3]": cycle(1, 2), "a, b": cycle(1, 2, 3)}), **options).names == names


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.permutations(range(N)), st.floats(1e-3, 1e3), st.floats(-1e3, 1e3))
def test_kinds_ignore_units_names_and_row_order(order, scale, shift):
    frame = survey(counter=np.arange(N)).iloc[order] * scale + shift
    study = read(frame.set_axis(["L1", "Length", "c", "d", "e"], axis=1))
    assert [column.kind for column in study.columns] == ["ordinal", "ordinal", "binary", "continuous"]
    assert study.left_out == {"e": "a row counter"}


def test_columns_that_measure_nothing_are_left_out_with_a_reason():
    extra = {
        "same": (3, "constant"),
        "void": (np.nan, "empty"),
        "when": (pd.date_range("2024-01-01", periods=N), "a date or time"),
        "code": ([f"P{i}" for i in range(N)], "an id"),
        "subject_id": (np.arange(N) ** 2, "an id"),
        "comment": ([f"took {i} minutes" for i in range(N)], "free text"),
        "city": (cycle("Rome", "Oslo", "Lima"), "3 categories with no order"),
    }
    study = read(survey(**{name: values for name, (values, _) in extra.items()}))
    assert study.left_out == {name: reason for name, (_, reason) in extra.items()}
    np.testing.assert_array_equal(study.values, survey())


def test_a_counter_that_is_named_is_kept():
    assert read(survey(rank=np.arange(N)), columns=("E*,rank",)).names == ["E1", "E2", "rank"]


def test_the_option_in_the_message_reads_word_answers():
    frame = survey(Q1=cycle("Often", "Never", "Sometimes"), Q2=cycle(" never", "OFTEN ", None))
    with pytest.raises(InputError) as error:
        read(frame)
    _, entry = shlex.split(re.search(r"--types '.*'", str(error.value))[0])
    assert entry == "Q*=Never<Sometimes<Often"
    study = read(frame, columns=("Q*",), types=(entry,))
    np.testing.assert_array_equal(study.values[:3], [[3, 1], [1, 3], [2, np.nan]])
    assert study.columns[0].words == ("Never", "Sometimes", "Often")


def test_words_whose_order_is_evident():
    ordered = pd.Categorical(cycle("mid", "low", "top"), ["low", "mid", "top"], ordered=True)
    study = read(survey(a=cycle("Yes", "no"), b=cycle(True, False, None), c=ordered), columns=("a,b,c",))
    np.testing.assert_array_equal(study.values[:3], [[2, 2, 2], [1, 1, 1], [2, np.nan, 3]])


def test_missing_codes_are_words_or_numbers_and_spare_the_design():
    frame = survey(a=cycle("1", "2", "Refused", "0.0", "3"), sex=cycle(0, 1))
    study = read(frame, columns=("a",), covariates=("sex",), missing=("refused", "0"))
    np.testing.assert_array_equal(study.values[:5, 0], [1, 2, np.nan, np.nan, 3])
    assert study.columns[0].missing == ("refused", "0")
    np.testing.assert_array_equal(study.covariate_values[:, 0], frame["sex"])


def test_text_covariates_become_indicators():
    frame = survey(site=cycle("b", "a", "c", None), who=[f"{i:03d}" for i in range(N)])
    study = read(frame, covariates=("site,score",), id="who")
    assert study.names == ["E1", "E2", "e3"]
    assert [term.name for term in study.covariates] == ["score", "site=b", "site=c"]
    np.testing.assert_array_equal(study.covariate_values[:4, 1:], [[1, 0], [0, 0], [0, 1], [np.nan, np.nan]])
    pd.testing.assert_frame_equal(study.design, frame[["score", "site", "who"]])


def test_a_declared_type_wins():
    assert read(survey(), types=("E*=continuous", "E2=ordinal")).columns[0].kind == "continuous"


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (survey(), {"columns": ("scroe",)}, "Did you mean 'score'"),
        (survey(), {"exclude": ("S*",)}, "Case matters"),
        (survey(), {"exclude": ("*",)}, "No column is left"),
        (survey(), {"types": ("E1=interval",)}, "not understood"),
        (survey(), {"types": ("E1=binary",)}, "'E1' binary, but it has 5"),
        (survey(a=cycle("low", "high")), {"columns": ("a,E1",)}, "--types 'a=low<high'"),
        (survey(a=cycle("low", "high", "hihg")), {"types": ("a=low<high",)}, r"'hihg' \(row 3\)"),
        (survey(a=cycle(1, 2, 3, "four")), {}, r"'a'.*'four' \(row 4\)"),
        (survey(a=cycle(1, np.inf)), {}, r"'a'.*infinite.*row 2"),
        (survey(a=[f"P{i}" for i in range(N)]), {"covariates": ("a",)}, "60 categories"),
        (np.zeros(5), {}, "1 dimensions"),
        (np.zeros((5, 2)), {}, r"x1 \(constant\)"),
    ],
)
def test_errors_name_the_cause(data, options, message):
    with pytest.raises(InputError, match=message):
        read(data, **options)
