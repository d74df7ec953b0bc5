import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causalrep.stats.conditional_independence import conditional_independence, invariance


def confounded(seed, rows=500, columns=2):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(rows, columns))
    x = np.tanh(z).sum(1) + rng.standard_t(4, rows)
    return x, (z**2).sum(1) + z.sum(1) + rng.exponential(size=rows), z


@pytest.mark.parametrize("columns", [0, 1, 2])
def test_the_level_holds_under_nonlinear_confounding(columns):
    p = np.array([conditional_independence(*confounded(seed, columns=columns)).p_value for seed in range(200)])
    assert 0.01 <= np.mean(p < 0.05) <= 0.1
    assert 0.4 < p.mean() < 0.6


def test_dependence_without_correlation_is_found():
    x, y, z = confounded(0, 2000)
    noise = np.random.default_rng(1).normal(size=len(x))
    assert conditional_independence(x, y + np.abs(x), z).p_value < 1e-6
    assert conditional_independence(x, noise * x, z).p_value < 1e-6


def test_strata_are_held_fixed():
    x, y, z = confounded(0, 900)
    strata = np.arange(900) % 3
    assert conditional_independence(x + strata, y + strata, z).p_value < 1e-6
    assert conditional_independence(x + strata, y + strata, z, strata).p_value > 0.01


def test_invariance_tells_a_changed_mechanism_from_a_changed_cause():
    labels, p = np.arange(600) % 4, []
    for seed in range(100):
        cause, noise = np.random.default_rng(seed).normal(size=(2, 600))
        z = (cause + labels / 2)[:, None]
        p.append(invariance(np.abs(z[:, 0]) + noise, labels, z).p_value)
    assert np.mean(np.array(p) < 0.05) <= 0.11
    assert invariance(np.abs(z[:, 0]) + noise * (1 + labels), labels, z).p_value < 1e-6


def test_a_constant_depends_on_nothing():
    x, _, z = confounded(0)
    assert conditional_independence(x, np.ones(len(x)), z).p_value == 1


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 1000), st.floats(1e-3, 1e3))
def test_units_row_order_and_sides_do_not_matter(seed, unit):
    x, y, z = confounded(seed, 200)
    other = conditional_independence(y[::-1] * unit, x[::-1] + unit, z[::-1] * unit)
    assert other.p_value == pytest.approx(conditional_independence(x, y, z).p_value, abs=1e-4)
