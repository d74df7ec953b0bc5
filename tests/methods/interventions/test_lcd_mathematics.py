from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causalrep.measure.mixing.moments import group_moments
from causalrep.methods.interventions.lcd.algebra import iterative_difference_projection
from causalrep.methods.interventions.lcd.edges import exact_search
from causalrep.methods.interventions.lcd.judging import Costs, goodness
from causalrep.methods.interventions.lcd.likelihood import Design, Fit, maximise
from causalrep.methods.interventions.lcd.search import reread
from causalrep.simulate import Experiment

SEEDS = st.integers(0, 10**6)


def true_fit(seed, latents=3, rows=500):
    rng = np.random.default_rng(seed)
    experiment = Experiment.random(rng, latents, latents)
    z = experiment.draw_latents(rng, rows)[1]
    moments, whitener, _ = group_moments(z, np.arange(len(z)) // rows)
    design = Design(True, np.eye(latents + 1, dtype=bool)[:, 1:], experiment.weights != 0)
    return maximise(moments, design, np.linalg.inv(whitener))


@given(SEEDS, st.sampled_from(["hard", "soft"]))
def test_the_papers_algorithm_is_exact_in_the_population(seed, kind):
    rng = np.random.default_rng(seed)
    experiment, shuffled = Experiment.random(rng, 4, 7, kind=kind), rng.permutation(4)
    covariances = experiment.covariances()
    solution = iterative_difference_projection(covariances[0], covariances[1:][shuffled])
    order = shuffled[solution.environments]
    reach = nx.to_numpy_array(nx.transitive_closure(nx.DiGraph(experiment.weights != 0)), dtype=bool, weight=None)
    assert (solution.ancestors == reach[np.ix_(order, order)]).all()
    recovered = np.abs(solution.encoder @ experiment.mixing[:, order]) > 1e-6
    assert not (recovered & ~np.eye(4, dtype=bool) & ~(solution.ancestors & (kind == "soft"))).any()
    if kind == "hard":
        scale = (solution.encoder @ experiment.mixing[:, order]).diagonal()
        np.testing.assert_allclose(
            solution.weights * scale / scale[:, None], experiment.weights[np.ix_(order, order)], atol=1e-6
        )


@settings(max_examples=6)
@given(SEEDS, st.booleans())
def test_gradient_and_hessian_are_those_of_the_deviance(seed, hard):
    best = reread(true_fit(seed), hard)
    fit = best.stepped(np.random.default_rng(seed).normal(0, 0.1, 6))
    steps = 1e-4 * np.eye(6)

    def at(step):
        return fit.stepped(step).deviance

    gradient = [(at(a) - at(-a)) / 2e-4 for a in steps]
    hessian = [[(at(a + b) - at(a - b) - at(b - a) + at(-a - b)) / 4e-8 for b in steps] for a in steps]
    np.testing.assert_allclose(fit.derivatives[0], gradient, rtol=1e-3, atol=0.05)
    np.testing.assert_allclose(fit.derivatives[1], hessian, rtol=1e-3, atol=1)


def test_the_deviance_of_a_true_model_is_chi_square_and_its_standard_errors_are_right():
    tests = [goodness(true_fit(seed)) for seed in range(100)]
    assert np.mean([test.statistic / test.df for test in tests]) == pytest.approx(1, abs=0.1)
    fits = [reread(fit, True) for fit in map(true_fit, range(300)) if not fit.design.parents.any()]
    scores = [fit.coefficients[fit.design.regimes[2]] ** 2 / fit.coefficient_covariance().diagonal() for fit in fits]
    assert np.mean(scores) == pytest.approx(1, abs=0.4)


def test_with_one_intervention_a_latent_soft_and_hard_fit_equally_well():
    fit = true_fit(0)
    assert reread(fit, hard=False).deviance == pytest.approx(reread(fit, hard=True).deviance, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_the_exact_search_finds_the_best_of_all_dags(seed):
    fit = true_fit(seed, rows=60)
    costs, scores = Costs(fit.moments), []
    for entries in product([False, True], repeat=6):
        parents = np.zeros((3, 3), bool)
        parents[~np.eye(3, dtype=bool)] = entries
        if (design := fit.design.with_parents(parents)).order():
            scores.append(costs.score(maximise(fit.moments, design, fit.encoder)))
    empty = Fit(fit.moments, fit.design.with_parents(np.zeros((3, 3), bool)), fit.encoder)
    assert costs.score(exact_search(empty, costs)) == pytest.approx(min(scores), abs=0.15)
