import numpy as np
import pytest
from models import graph, sample
from scipy.stats import binomtest

from causalrep.simulate.linear import heavy_tailed, skewed, uniform
from causalrep.stats import gin_test
from causalrep.stats.independence import negentropy, standardised

CHAIN = graph("H1 > a b H2", "H2 > c d")
NOISES = pytest.mark.parametrize("noise", [skewed, uniform, heavy_tailed])


@NOISES
def test_a_true_condition_is_rejected_at_the_nominal_rate(noise):
    tables = [sample(CHAIN, 1000, seed, noise=noise) for seed in range(300)]
    for y, z in (("ac", "b"), ("cd", "ab")):
        rejected = sum(gin_test(table[list(y)], table[list(z)]).p_value < 0.05 for table in tables)
        assert binomtest(rejected, len(tables), 0.05).pvalue > 0.001, (y, rejected)


@NOISES
def test_the_wrong_direction_is_rejected(noise):
    table = sample(CHAIN, 50_000, noise=noise)
    assert gin_test(table[["a", "c"]], table["d"]).p_value < 1e-4


def test_gaussian_noise_shows_no_direction():
    table = sample(CHAIN, 50_000)
    assert gin_test(table[["a", "c"]], table["d"]).p_value > 0.01


@NOISES
def test_negentropy_falls_when_sources_are_mixed(noise):
    sources = noise(np.random.default_rng(0), (50_000, 30))
    assert negentropy(standardised(sources[:, 0])) > 10 * negentropy(standardised(sources.sum(1)))
