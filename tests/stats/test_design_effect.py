import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from causalrep.stats.design_effect import (
    contrasts,
    design_effect,
    intraclass_correlations,
    nearly_independent,
    product_effects,
    some_of_each,
)
from causalrep.stats.halves import half
from causalrep.stats.serial import bartlett_effects

labels = st.lists(st.integers(0, 12), min_size=4, max_size=60).map(np.array)
quick = settings(max_examples=40, derandomize=True, deadline=None)


def shared(rng, units, columns, correlation):
    own = rng.normal(size=(len(units), columns))
    return correlation**0.5 * rng.normal(size=(units.max() + 1, columns))[units] + (1 - correlation) ** 0.5 * own


@pytest.mark.parametrize("correlation", [0.0, 0.3, 0.8])
def test_design_effects_are_kishs(correlation):
    units = np.arange(20_000) // 10
    values = shared(np.random.default_rng(0), units, 6, correlation)
    assert intraclass_correlations(values, units) == pytest.approx(correlation, abs=0.04)
    assert design_effect(values, units) == pytest.approx(1 + 9 * correlation, rel=0.08)
    assert product_effects(values - values.mean(0), units) == pytest.approx(1 + 9 * correlation**2, rel=0.12)
    kept = nearly_independent(values, units)
    assert design_effect(values[kept], units[kept]) < 1.5
    assert len(kept) == (2000 * {0.0: 10, 0.3: 2, 0.8: 1}[correlation])


def test_bartletts_effect_of_an_autoregression():
    series = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(20_000, 3)), axis=0)
    assert bartlett_effects(series - series.mean(0)) == pytest.approx((1 + 0.64) / (1 - 0.64), rel=0.15)


@pytest.mark.parametrize("terms", [1, 12])
def test_four_units_against_four_keep_the_level(terms):
    rng, units = np.random.default_rng(0), np.repeat(np.arange(8), [20, 35, 30, 25, 40, 20, 30, 30])
    p_values = np.array([contrasts(shared(rng, units, terms, 0.3), units // 4, units).p_values[1] for _ in range(600)])
    assert 0.015 < (p_values < 0.05).mean() < 0.085


def test_a_unit_in_both_groups_is_its_own_control():
    units, groups = np.arange(800) // 100, np.arange(800) % 2
    values = shared(np.random.default_rng(0), units, 3, 0.9) + 0.3 * groups[:, None]
    assert contrasts(values, groups, units).p_values[1] < 1e-4
    assert contrasts(values, groups, 2 * units + groups).p_values[1] > 0.2


@quick
@given(labels, st.integers(0, 100))
def test_halves_complement_each_other_and_split_no_unit(units, seed):
    first, second = (half(len(units), seed, number, units % 2, units) for number in (2, 3))
    assert (first ^ second).all()
    assert not set(units[first]) & set(units[second])
    for stratum in (0, 1):
        assert abs(np.subtract(*(len(set(units[mask & (units % 2 == stratum)])) for mask in (first, second)))) <= 1


@quick
@given(labels, st.integers(1, 6))
def test_some_of_each_takes_as_many_as_asked(units, most):
    assert (np.bincount(units[some_of_each(units, most)]) == np.minimum(np.bincount(units), most)).all()
