"""The checks that keep a neural method's wrong answer from going out in silence, each on latents made by hand."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causalrep import Knowledge
from causalrep.graph.rules import Rules
from causalrep.methods.labels.causalvae.checks import check_exact_labels, check_unconfounded
from causalrep.methods.labels.causalvae.structure import find_structure
from causalrep.methods.pairs.ilcm import verdict as ilcm
from causalrep.nn.checks import check_clear_arrows, check_independence, check_local_correlation
from causalrep.nn.networks import Residual
from causalrep.nn.noise import check_noise, check_noise_bound
from causalrep.stats.local_correlation import local_correlations

NAMES = ["a", "b"]
DOMAIN = np.arange(6000) % 6


def gaussian(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def correlated(strength):
    a, b = gaussian(2, 6000)
    return np.column_stack([a, strength * a + np.sqrt(1 - strength**2) * b])


@pytest.mark.parametrize(("strength", "status"), [(0, "pass"), (0.12, "warn"), (0.3, "fail")])
def test_correlations_that_cancel_over_the_domains_are_seen(strength, status):
    noises = correlated(strength * (-1) ** DOMAIN)
    check = check_local_correlation(local_correlations(noises, DOMAIN), NAMES, "within domains")
    assert (check.status, check_independence(noises, NAMES, "").status) == (status, "pass")
    assert check.statistic == pytest.approx(strength, abs=0.04)


def test_a_correlation_that_follows_the_past_is_seen():
    past = gaussian(6000, 2, seed=1)
    noises = correlated(0.5 * np.tanh(past[:, 1]))
    assert local_correlations(noises, 0 * DOMAIN).max() < 0.001 < 0.07 < local_correlations(noises, DOMAIN, past).max()


@settings(max_examples=10)
@given(st.floats(0.01, 100), st.floats(-50, 50))
def test_local_correlations_ignore_units_order_and_the_domains_numbers(unit, origin):
    noises = correlated(0.3 * (-1) ** DOMAIN)
    moved = local_correlations(noises[:, ::-1] * [-unit, 1] + origin, 70 - 3 * DOMAIN)
    np.testing.assert_allclose(moved, local_correlations(noises, DOMAIN), atol=1e-9)


@pytest.mark.parametrize(("noise", "status"), [(0.1, "pass"), (0.45, "warn"), (1.0, "fail")])
def test_noise_off_the_surface_tells_how_well_the_latents_are_read(noise, status):
    mixing, z = np.linalg.qr(gaussian(6, 2))[0].T, gaussian(4000, 2, seed=1)
    x = z @ mixing + noise * gaussian(4000, 6, seed=2)
    read = x @ mixing.T
    shown = SimpleNamespace(
        names=NAMES,
        errors=read @ mixing - x,
        representation=SimpleNamespace(decoder=Residual(2, 6, 4, mixing), encode=lambda x: x @ mixing.T),
        learnt=SimpleNamespace(latents=read, reduced=SimpleNamespace(complete=np.ones(4000, bool))),
    )
    check = check_noise(shown)
    assert (check.status, check.statistic) == (status, pytest.approx((1 + noise**2) ** -0.5, abs=0.04))


def test_without_spare_columns_the_narrowest_domain_bounds_the_noise():
    z = gaussian(6000, 2) * np.where(DOMAIN, 1, 0.2)[:, None]
    even, uneven = (z + size * gaussian(6000, 2, seed=1) for size in (0.7, 0.7 * np.exp(0.5 * np.tanh(z[:, ::-1]))))
    checks = [check_noise_bound(latents, DOMAIN, 2) for latents in (z, even, uneven)]
    assert [check.status for check in checks] == ["pass", "untestable", "warn"]
    assert checks[1].statistic == pytest.approx(np.corrcoef(z[:, 0], even[:, 0])[0, 1], abs=0.04)
    assert check_noise_bound(even, np.arange(6000) // 3, 2).statistic == 0


@pytest.mark.parametrize(("noise", "status"), [(0.05, "pass"), (0.45, "warn"), (1.0, "fail")])
def test_kept_noises_show_the_noise_in_pairs(noise, status):
    noises, targets = gaussian(3000, 1, 2).repeat(2, 1), np.arange(3000) % 2
    noises[np.arange(3000), 1, targets] = gaussian(3000, seed=1)
    check = ilcm.check_noise(noises + noise * gaussian(3000, 2, 2, seed=2), targets, NAMES)
    assert (check.status, check.statistic) == (status, pytest.approx((1 + noise**2) ** -0.5, abs=0.05))


@pytest.mark.parametrize(("gain", "status"), [(0.002, "pass"), (0.015, "warn"), (0.03, "warn"), (0.2, "pass")])
def test_an_arrow_near_the_floor_is_named(gain, status):
    check = check_clear_arrows(np.array([[0, 0], [gain, 0]]), NAMES, NAMES)
    assert (check.status, "a -> b" in check.message) == (status, status == "warn")


@pytest.mark.parametrize(("noise", "status"), [(0, "pass"), (0.6, "warn")])
def test_a_link_that_only_noisy_labels_show_is_named(noise, status):
    chain, names = gaussian(1000, 3).cumsum(1), list("abc")
    structure = find_structure(chain + noise * gaussian(1000, 3, seed=1), Rules(Knowledge(), names))
    assert check_exact_labels(structure, chain, names, 0).status == status


def saturating_chain(seed, confounding=0.0):
    z = np.random.default_rng(seed).uniform(-(3**0.5), 3**0.5, (3000, 4))
    z[:, [0, 2]] += confounding * z[:, 3:]
    for k in (1, 2):
        z[:, k] = 1.1 * np.arcsinh(z[:, k - 1]) + 0.6 * z[:, k]
    return find_structure(z[:, :3], Rules(Knowledge(), list("abc")))


@pytest.mark.parametrize("seed", range(3))
def test_a_faint_bend_fakes_neither_a_link_nor_dependence(seed):
    structure = saturating_chain(seed)
    assert structure.directed == set(structure.links) == {(0, 1), (1, 2)} and structure.is_additive.all()


@pytest.mark.parametrize(("confounding", "status"), [(0, "pass"), (0.8, "warn")])
def test_a_hidden_cause_that_is_not_gaussian_shows_in_the_noises(confounding, status):
    check = check_unconfounded(saturating_chain(0, confounding), np.ones(3, bool), list("abc"))
    assert (check.status, "a - c" in check.message) == (status, status == "warn")
