import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import TWO_TRAITS, sample
from scipy.stats import multivariate_normal

from causalrep.options import Options
from causalrep.simulate import as_items
from causalrep.stats import correlate, pair_sums
from causalrep.stats.polychoric import polychoric
from causalrep.study import read_study


def correlations(table, **options):
    return correlate(read_study(table, Options(**options)))


@given(st.floats(-0.9, 0.9), st.floats(-1, 1))
def test_polychoric_inverts_the_bivariate_normal(r, shift):
    a, b = np.array([-8, -1, 0.2, 0.9, 8]), np.array([-8, shift - 0.7, shift, shift + 0.5, 8])
    below = multivariate_normal(cov=[[1, r], [r, 1]]).cdf(np.dstack(np.meshgrid(a, b, indexing="ij")))
    estimate, misfit, _ = polychoric(1e6 * np.maximum(np.diff(np.diff(below), axis=0), 0)[None])
    assert estimate[0] == pytest.approx(r, abs=1e-3)
    assert misfit[0] < 0.01


def test_an_empty_cell_does_not_drive_the_estimate_to_one():
    assert -0.6 < polychoric(np.array([[[180.0, 10], [10, 0]]]))[0][0] < 0


def test_continuous_columns_with_gaps_get_pairwise_pearson_correlations():
    table = sample(TWO_TRAITS, 300) * 1e-3 + 1e5
    table = table.mask(np.random.default_rng(1).random(table.shape) < 0.2)
    np.testing.assert_allclose(correlations(table).matrix, (table - 1e5).corr(), atol=1e-6)


def test_mixed_columns_recover_the_underlying_correlations():
    table, rng = sample(TWO_TRAITS, 40_000), np.random.default_rng(2)
    mixed = pd.concat(
        [as_items(rng, table.iloc[:, :3], skipped=0.05), table.iloc[:, 3:6], table.iloc[:, 6:] > 0.5], axis=1
    )
    np.testing.assert_allclose(correlations(mixed).matrix, table.corr(), atol=0.025)


def test_the_size_of_chunks_does_not_matter(monkeypatch):
    table = sample(TWO_TRAITS, 5000)
    table.iloc[:, :3] = as_items(np.random.default_rng(0), table.iloc[:, :3], skipped=0.1)
    table.iloc[:1500, -1] = np.nan
    whole = correlations(table)
    monkeypatch.setattr(pair_sums, "CHUNK_CELLS", 1)
    np.testing.assert_allclose(correlations(table).covariance, whole.covariance, atol=1e-9)


def test_covariates_are_partialled_out():
    table = sample(TWO_TRAITS, 500)
    age = np.random.default_rng(3).normal(size=500)
    residuals = table - np.column_stack([age, np.ones(500)]) @ np.polyfit(age, table, 1)
    shifted = table.add(3 * age, axis=0).assign(age=age)
    np.testing.assert_allclose(correlations(shifted, covariates=("age",)).matrix, residuals.corr(), atol=1e-9)
