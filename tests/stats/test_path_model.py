import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import graph

from causalrep.simulate import LinearModel
from causalrep.stats import Correlations
from causalrep.stats.path_model import PathFit, PathModel, maximise

TRUE = graph("H1 > a b c H2", "H2 > d e f")
SOURCES, TARGETS = np.array([6, 6, 6, 7, 7, 7, 6]), np.array([0, 1, 2, 3, 4, 5, 7])
MODEL = PathModel(8, SOURCES, TARGETS, ((6,), (7,)))
LINEAR = LinearModel.random(np.random.default_rng(0), TRUE)
JOINT = (LINEAR.effects @ LINEAR.effects.T).to_numpy()


def data(seed, rows=1000):
    return Correlations(
        TRUE.columns, LINEAR.sample(np.random.default_rng(seed), rows).corr().to_numpy(), rows, np.zeros(6)
    )


@given(st.integers(0, 1000))
def test_the_gradient_is_that_of_the_deviance(seed):
    sample, at = data(seed), np.random.default_rng(seed).uniform(0.3, 1, 15)
    numeric = [
        (PathFit(MODEL, sample, at + step).deviance - PathFit(MODEL, sample, at - step).deviance) / 2e-6
        for step in 1e-6 * np.eye(15)
    ]
    np.testing.assert_allclose(-2 * PathFit(MODEL, sample, at).gradient, numeric, rtol=1e-4, atol=1e-3)


def test_the_population_covariance_gives_the_true_weights_from_a_poor_start():
    start = 0.5 * np.eye(8) + 0.5 * np.sign(JOINT) * 0.4
    fit = maximise(MODEL, Correlations(TRUE.columns, JOINT[:6, :6], 1e6, np.zeros(6)), start)
    np.testing.assert_allclose(fit.standardised()[0], LINEAR.weights.to_numpy()[TARGETS, SOURCES], atol=1e-3)
    assert fit.df == 8


def test_standard_errors_match_the_spread_over_samples():
    weights, errors = zip(*(maximise(MODEL, data(seed), JOINT).standardised() for seed in range(300)))
    np.testing.assert_allclose(np.mean(errors, 0), np.std(weights, 0), rtol=0.15)


def test_the_score_test_foretells_the_fall_in_deviance():
    sample = data(5)
    fit = maximise(MODEL, sample, JOINT, tolerance=1e-6)
    source, target, promised = max(fit.promising_arrows(50), key=lambda arrow: arrow[2])
    larger = PathModel(8, np.append(SOURCES, source), np.append(TARGETS, target), MODEL.blocks)
    assert fit.deviance - maximise(larger, sample, JOINT, tolerance=1e-6).deviance == pytest.approx(promised, rel=0.1)
