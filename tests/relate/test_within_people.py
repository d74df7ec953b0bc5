import numpy as np
import pytest

from causalrep.relate.within_people import centred_moments, centring_weights, solve_process
from causalrep.simulate.diaries import LAGGED, states
from causalrep.study.design.occasions import Occasions


def solved(rng, path, lags=1):
    people, times, k = path.shape
    rows = np.flatnonzero(rng.random(people * times) > 0.15)
    _, starts, person = np.unique(rows // times, return_index=True, return_inverse=True)
    occasions, weights = Occasions(rows, person, rows - rows[starts][person], rows % times), np.ones(len(rows))
    values = (path + 2 * rng.normal(size=(people, 1, k))).reshape(-1, k)[rows]
    moments = centred_moments(occasions, values, weights, person % 30, lags)
    return solve_process(moments, centring_weights(occasions, weights, lags))


def effects(process, k):
    covariance = process.covariances[0]
    return np.linalg.solve(covariance[k:, k:], covariance[k:, :k])


@pytest.mark.parametrize(("people", "times"), [(60_000, 3), (10_000, 6), (100, 500)])
def test_few_occasions_leave_no_bias(people, times):
    rng = np.random.default_rng(0)
    assert effects(solved(rng, states(rng, people, times)), 3) == pytest.approx(LAGGED, abs=0.03)


def test_a_second_lag_is_told_from_the_first():
    rng, two_steps = np.random.default_rng(0), np.array([[0.3, 0, 1, 0], [0, 0.2, 0, 1], [0, 0.4, 0, 0], [0, 0, 0, 0]])
    path = states(rng, 10_000, 8, two_steps, np.eye(2, 4))[:, :, :2]
    assert effects(solved(rng, path, 2), 2) == pytest.approx(two_steps[:, :2], abs=0.03)


def test_the_errors_are_those_of_new_samples():
    rng = np.random.default_rng(0)
    found = np.array([solved(rng, states(rng, 400, 5)).regression(1, [3, 4, 5]) for _ in range(40)])
    assert found[:, 1].mean() == pytest.approx(found[:, 0].std(0).mean(), rel=0.2)
