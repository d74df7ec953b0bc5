"""Codes for skipped answers are caught, and answers are not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causalrep.errors import InputError
from causalrep.options import Options
from causalrep.study import read_study


def ratings(low, high, rows=500, seed=0, shift=0.0, loading=0.7):
    """Eight items of one trait, two of them reverse-keyed."""
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=(rows, 1)) * np.array([1, 1, 1, -1, 1, 1, -1, 1])
    response = loading * trait + np.sqrt(1 - loading**2) * rng.normal(size=(rows, 8)) + shift
    return low + np.digitize(response, np.linspace(-2.5, 2.5, high - low + 2)[1:-1]).astype(float)


def with_code(values, code, share):
    return np.where(np.random.default_rng(1).random(values.shape) < share, code, values)


@pytest.mark.parametrize("share", [0.001, 0.03, 0.2])
@pytest.mark.parametrize(
    ("code", "top"), [(-99, 5), (999, 5), (9, 5), (9, 7), (-1, 5), (-9, 4), (99, 10), (0, 5), (0, 7)]
)
def test_a_code_stops_the_run_and_either_remedy_works(code, top, share):
    values = with_code(ratings(1, top), code, share)
    with pytest.raises(InputError, match=f"--missing {code}\\..*--types '.*=(ordinal|continuous)'"):
        read_study(values, Options())
    skipped = read_study(values, Options(missing=(str(code),)))
    np.testing.assert_array_equal(np.isnan(skipped.values), values == code)
    np.testing.assert_array_equal(read_study(values, Options(types=("x*=ordinal",))).values, values)


def test_one_person_who_skipped_everything():
    values = ratings(1, 5)
    values[17] = 0
    with pytest.raises(InputError, match=r"row 18.*--missing 0.*'x\*=ordinal'"):
        read_study(values, Options())


def test_zeros_that_cannot_be_judged_get_a_note():
    unrelated = np.random.default_rng(0).integers(0, 6, (200, 4))
    assert "--missing 0" in read_study(unrelated, Options()).notes[0]
    assert not read_study(ratings(0, 5), Options()).notes


def test_a_second_code_is_found_after_the_first():
    values = ratings(1, 5)
    values[:3, 0] = 98, 99, 99
    with pytest.raises(InputError, match="--missing 98"):
        read_study(values, Options(missing=("99",)))


@pytest.mark.parametrize("code", [-99, -9, 999, -999])
def test_a_code_among_continuous_values(code):
    values = with_code(np.random.default_rng(0).normal(40, 8, (300, 3)), code, 0.01)
    with pytest.raises(InputError, match=f"--missing {code}.*=continuous"):
        read_study(values, Options())


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from([(0, 1), (0, 3), (0, 4), (0, 5), (0, 6), (0, 10), (1, 9), (-3, 3), (-1, 1)]),
    st.sampled_from([200, 3000]),
    st.integers(0, 99),
    st.sampled_from([-1.0, 0.0, 0.5]),
)
def test_true_scales_pass(scale, rows, seed, shift):
    assert len(read_study(ratings(*scale, rows, seed, shift), Options()).columns) == 8


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 999), st.sampled_from([30, 1000]))
def test_ordinary_measurements_pass(seed, rows):
    rng = np.random.default_rng(seed)
    columns = [
        rng.normal(size=rows),
        rng.standard_cauchy(rows),
        rng.normal(70, 12, rows).round(),
        rng.integers(0, 100, rows),
        rng.poisson(1.5, rows),
        rng.normal(size=rows).clip(-1, 1),
    ]
    assert len(read_study(np.column_stack(columns), Options()).columns) == len(columns)
