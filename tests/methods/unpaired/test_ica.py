"""The ICA, and the tests of shape on the sources that it estimates."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from causalrep.methods.unpaired.shapes import sameness, shape_of
from causalrep.stats.ica import ica

LAWS = [stats.expon(), stats.gumbel_r(), stats.uniform(), stats.laplace()]


def draw(rng, rows, laws=LAWS):
    return np.column_stack([(law.rvs(rows, random_state=rng) - law.mean()) / law.std() for law in laws])


def errors_of(found, mixing):
    """E, and its stated variances, in the true sources' order."""
    product = found.unmixing @ mixing
    order = np.abs(product).argmax(0)
    aligned = product[order] * np.sign(product[order].diagonal())[:, None]
    return aligned - np.eye(len(order)), found.error_variance[np.ix_(order, order)]


def test_skewed_flat_and_peaked_sources_are_separated_within_their_standard_errors():
    rng, scores = np.random.default_rng(0), []
    for _ in range(20):
        mixing = rng.normal(size=(4, 4))
        errors, variances = errors_of(ica(draw(rng, 4000) @ mixing.T), mixing)
        assert np.abs(errors).max() < 0.12
        scores.append(errors / np.sqrt(variances))
    assert 0.8 < np.std(scores) < 1.3


def test_known_noise_leaves_no_bias():
    rng = np.random.default_rng(0)
    mixing = np.array([[1, 0.8], [0.6, 1]])
    values = draw(rng, 50_000, LAWS[:2]) @ mixing.T + 0.2 * rng.normal(size=(50_000, 2))
    assert np.abs(errors_of(ica(values, 0.04 * np.eye(2)), mixing)[0]).max() < 0.03
    assert np.abs(errors_of(ica(values), mixing)[0]).max() > 0.08


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 10_000))
def test_the_sources_ignore_any_remixing_and_the_order_of_rows(seed):
    rng = np.random.default_rng(seed)
    values, rows = draw(rng, 1000), rng.permutation(1000)
    other = values[rows] @ rng.normal(size=(4, 4)) * 10.0 ** rng.integers(-3, 4, 4) + 7
    np.testing.assert_allclose(ica(other).sources(other), ica(values).sources(values)[rows], atol=1e-4)


def test_ties_and_gaussian_sources_give_finite_answers():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.random(2000) < 0.2, rng.poisson(1, 2000), rng.normal(size=(2000, 2))])
    mixed = values @ rng.normal(size=(4, 4))
    found = ica(mixed)
    assert np.isfinite(found.error_variance).all()
    assert abs(np.corrcoef(found.sources(mixed).T, values.T[:2])[:4, 4:]).max(0).min() > 0.99


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(1e-3, 1e3), st.floats(-100, 100), st.sampled_from([1, -1]))
def test_a_shape_ignores_units_and_mirrors_with_the_sign(scale, shift, sign):
    values = np.random.default_rng(0).exponential(size=300)
    for ours, expected in zip(shape_of(sign * scale * values + shift), shape_of(values).signed(sign)):
        np.testing.assert_allclose(ours, expected, atol=1e-8)


def test_the_test_of_shape_holds_its_level_on_estimated_sources_of_unequal_samples():
    rng, laws = np.random.default_rng(0), [stats.expon(), stats.gumbel_r(), stats.lognorm(1)]

    def shapes(rows):
        true = draw(rng, rows, laws)
        found = ica(true)
        return [shape_of(found.sources(true)[:, k]) for k in np.abs(found.unmixing).argmax(0)]

    chances = np.array([sameness(pair).p_value for _ in range(70) for pair in zip(shapes(1500), shapes(4000))])
    assert (chances < 0.05).mean() < 0.1
    assert chances.mean() == pytest.approx(0.5, abs=0.08)
