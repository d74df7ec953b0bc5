import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import FactorAnalysis

from causalrep.stats.factors import extract, oblique_varimax, towards_zeros


def population(seed, scales=3, items=4):
    rng = np.random.default_rng(seed)
    own = np.repeat(np.eye(scales), items, axis=0)
    loadings, correlations = own * rng.uniform(0.5, 0.8, own.shape), 0.4 + 0.6 * np.eye(scales)
    matrix = loadings @ correlations @ loadings.T
    np.fill_diagonal(matrix, 1)
    return loadings, correlations, matrix


def fitted(matrix, factors, **others):
    return extract(matrix, factors, np.full(len(matrix), 0.5), np.zeros(len(matrix)), tolerance=1e-8, **others)


def test_the_extraction_is_the_maximum_likelihood_one():
    rng = np.random.default_rng(0)
    rows = rng.multivariate_normal(np.zeros(12), population(0)[2], 400)
    theirs = FactorAnalysis(3, tol=1e-9, svd_method="lapack").fit(rows)
    np.testing.assert_allclose(fitted(np.cov(rows.T, bias=True), 3).unique, theirs.noise_variance_, atol=1e-3)


@given(st.integers(0, 999))
def test_rotating_gives_back_the_pattern_and_the_correlations(seed):
    loadings, correlations, matrix = population(seed)
    found = fitted(matrix, 3)
    homes = np.abs(found.loadings @ oblique_varimax(found.loadings)).argmax(1)
    assert len({(home, true) for home, true in zip(homes, loadings.argmax(1))}) == len(set(homes)) == 3
    turn = towards_zeros(found.loadings, loadings > 0)
    np.testing.assert_allclose(np.abs(found.loadings @ turn), loadings, atol=1e-4)
    np.testing.assert_allclose(np.abs(np.linalg.inv(turn.T @ turn)), correlations, atol=1e-4)


def test_a_free_pair_leaves_the_loadings_alone():
    loadings, _, matrix = population(0, items=5)
    matrix[0, 1] = matrix[1, 0] = matrix[0, 1] + 0.2
    found = fitted(matrix, 3, free=[(0, 1)])
    assert fitted(matrix, 3).discrepancy() > 0.01 and found.discrepancy() == pytest.approx(0, abs=1e-8)
    np.testing.assert_allclose((found.loadings**2).sum(1), (loadings**2).sum(1), atol=1e-4)
