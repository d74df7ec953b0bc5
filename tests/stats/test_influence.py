from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from causalrep import Options
from causalrep.measure.screening import screen
from causalrep.stats.influence import perturbed, sampling_errors
from causalrep.study import read_study

NAMES = ["rare", "even", "rated", "skewed", "normal"]


def table(seed, rows=600, size=1):
    """Columns of each kind with gaps, a covariate, and units of `size` rows that share most of their values."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(rows, 7))
    z = 0.6 * z + 0.8 * np.repeat(rng.normal(size=(rows // size, 7)), size, axis=0)
    x = 0.75 * z[:, :1] + 0.66 * z[:, 1:]
    values = np.column_stack(
        [x[:, 0] > 1.1, x[:, 1] > 0, np.digitize(x[:, 2], [-0.3, 0.5, 1.2]), np.exp(x[:, 3] / 3), x[:, 4]]
    )
    values[rng.random(values.shape) < 0.15] = np.nan
    return pd.DataFrame(values, columns=NAMES).assign(age=x[:, 5])


def by_name(matrices, data):
    order = [data.names.index(name) for name in NAMES]
    return matrices[..., order, :][..., order][..., *np.triu_indices(len(NAMES), 1)]


@pytest.mark.parametrize(
    ("size", "options"),
    [(1, Options(columns=NAMES)), (4, Options(columns=NAMES, covariates=["age"]))],
    ids=["independent rows", "units and a covariate"],
)
def test_the_draws_vary_as_the_correlations_of_new_samples_do(size, options):
    units = np.arange(600) // size if size > 1 else None
    samples = [screen(replace(read_study(table(seed, size=size), options), units=units)) for seed in range(150)]
    estimates = np.array([by_name(each.correlations.matrix, each.correlations) for each in samples])
    drawn = np.vstack([by_name(sampling_errors(each, 200), each.correlations) for each in samples[:20]])
    assert drawn.std(0) == pytest.approx(estimates.std(0), rel=0.2)
    assert drawn.std(0).mean() == pytest.approx(estimates.std(0).mean(), rel=0.07)
    assert drawn.sum(1).std() == pytest.approx(estimates.sum(1).std(), rel=0.15)


def test_some_rows_stand_for_all():
    few, many = (screen(read_study(table(0, rows), Options(columns=NAMES))) for rows in (3000, 48_000))
    ratio = np.divide(*(by_name(sampling_errors(each, 1000), each.correlations).std(0) for each in (few, many)))
    assert ratio == pytest.approx(4, rel=0.15)


def test_the_order_of_rows_and_columns_does_not_matter():
    given = table(0)[NAMES]
    shuffled = given.sample(frac=1, random_state=0)[NAMES[::-1]]
    first, second = (next(perturbed(screen(read_study(each, Options())), 1)) for each in (given, shuffled))
    np.testing.assert_allclose(first.matrix, second.matrix, atol=1e-5)


def test_a_covariance_matrix_has_the_errors_of_normal_data():
    given = pd.DataFrame([[4.0, 1.2], [1.2, 1.0]], index=list("ab"), columns=list("ab"))
    errors = sampling_errors(screen(read_study(given, Options(n=400))), 4000)
    assert errors[:, 0, 1].std() == pytest.approx((1 - 0.6**2) / 20, rel=0.05)
    assert np.abs(errors[:, 0, 0]).max() < 1e-6
