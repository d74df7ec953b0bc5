"""The choice of causes is tested on true latents, which is quick; one fit tests the whole method."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

import causalrep
from causalrep import InputError
from causalrep.methods.shift.icarl import checks
from causalrep.methods.shift.icarl.causes import choose_causes
from causalrep.methods.shift.icarl.invariance import Sample, invariance
from causalrep.methods.shift.icarl.priors import OpenRoles
from causalrep.simulate import SpuriousSystem

NAMES = ["L1", "L2", "L3", "L4"]


def true_latents(seed=0, domains=6, rows=1500, classes=2, strength=(0.2, 2.0)):
    """Two causes, an effect and an unrelated latent."""
    rng = np.random.default_rng(seed)
    drawn = SpuriousSystem.random(rng, 2, 1, 1, classes).sample(rng, domains, rows, strength)
    z = drawn.latents
    return Sample((z - z.mean(0)) / z.std(0), drawn.table["y"].to_numpy(), np.repeat(np.arange(domains), rows))


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_causes_are_told_from_effects_and_idle_latents(classes):
    sample = true_latents(classes=classes)
    choice = choose_causes(sample)
    assert (choice.causes, choice.effects) == ((0, 1), (2,))
    assert invariance(sample, (0, 1, 2)).loss < choice.tried[choice.causes].loss  # accuracy would take the effect
    assert checks.check_invariance(choice, NAMES, "y").status == "pass"
    assert checks.check_noises(sample, choice, NAMES).status == "pass"


@settings(max_examples=6)
@given(st.permutations(range(4)), st.permutations(range(6)))
def test_the_drift_ignores_the_order_of_latents_and_domains(order, labels):
    sample = true_latents(rows=200)
    other = Sample(sample.latents[:, order], sample.y, np.array(labels)[sample.domains])
    members = tuple(order.index(j) for j in (0, 2))
    assert invariance(other, members) == pytest.approx(invariance(sample, (0, 2)), rel=1e-3)


def test_the_squared_drift_is_unbiased_in_units_of_the_noise():
    rng, domains = np.random.default_rng(0), np.arange(2000) % 2
    for shift in (0.0, 0.3):
        draws = []
        for _ in range(100):
            z = rng.normal(size=(2000, 1))
            y = 2 * (z[:, 0] + shift * (2 * domains - 1) + rng.normal(size=2000))
            draws.append(invariance(Sample(z, y, domains), (0,)).square)
        assert np.mean(draws) == pytest.approx(shift**2 / (1 + shift**2), abs=0.004)


def test_domains_that_act_on_the_target_leave_no_claim():
    sample = true_latents(classes=0)
    choice = choose_causes(sample._replace(y=sample.y + 2.0 * (sample.domains % 2)))
    check = checks.check_invariance(choice, NAMES, "y")
    assert (check.status, check.essential, ("L1", "y") in check.arrows) == ("fail", True, True)


def test_domains_that_are_alike_leave_the_causes_open():
    sample = true_latents(domains=1, rows=6000)._replace(domains=np.arange(6000) % 3)
    alternatives = checks.check_alternatives(choose_causes(sample), NAMES, "y")
    assert (alternatives.status, checks.check_variability(sample).status) == ("warn", "warn")
    assert ("L3", "y") in alternatives.arrows and "L4" not in alternatives.latents


def test_two_domains_warn_and_many_do_not():
    assert [checks.check_variability(true_latents(domains=k)).status for k in (2, 10)] == ["warn", "pass"]


def test_dependent_noises_are_flagged():
    sample = true_latents()
    choice = choose_causes(sample)
    sample.latents[:, 3] += sample.latents[:, 0]
    assert checks.check_noises(sample, choice, NAMES).status == "fail"


def test_the_open_prior_is_a_normalised_gaussian():
    torch.manual_seed(0)
    prior, z = OpenRoles(1, 3, 4).requires_grad_(False), torch.randn(5, 1, 4)
    prior.coupling.normal_()
    prior.given.base.normal_(0, 0.3)
    mean, log_scale = prior.given.base[0].double()
    precision = torch.diag((-2 * log_scale).exp()) + (prior.coupling @ prior.coupling.T).double()
    expected = multivariate_normal(mean, precision.inverse()).logpdf(z[:, 0]) + 2 * np.log(2 * np.pi)
    np.testing.assert_allclose(prior(z, torch.zeros(5, dtype=int), torch.zeros(5, 3)), expected, rtol=1e-3, atol=1e-3)


def test_predictions_survive_reversed_effects_and_need_no_domain(quick_training):
    rng = np.random.default_rng(0)
    system = SpuriousSystem.random(rng, 1, 1, layers=0)
    table, later = system.sample(rng, 4, 1500, (0.0, 2.5)).table, system.sample(rng, 1, 2000, (-1.5, -1.5))
    with quick_training():
        result = causalrep.discover(table, env="env", target="y", method="icarl", resamples=0, jobs=1)
    (cause,), (effect,) = result.blocks["causes"], result.blocks["effects"]
    assert {(edge.source, edge.target) for edge in result.graph} == {(cause, "y"), ("y", effect)}
    predicted, y = result.apply(later.table[["x1", "x2"]]).predictions["y"], later.table["y"]
    assert (predicted == y).mean() > (later.best == y).mean() - 0.05


def test_too_many_classes_or_latents_are_refused():
    rng = np.random.default_rng(0)
    table = SpuriousSystem.random(rng).sample(rng, 3, 300).table
    with pytest.raises(InputError, match="at most 20 classes"):
        causalrep.discover(table.assign(y=np.arange(900) % 30), env="env", target="y", method="icarl")
    with pytest.raises(InputError, match="the limit is 40"):
        causalrep.discover(table, env="env", target="y", method="icarl", latents=41)
