import numpy as np
import pandas as pd
from models import COLLIDER, TWO_TRAITS, fit, sample

from causalrep.confirm.halves import Halves
from causalrep.confirm.stability import match
from causalrep.options import Options
from causalrep.study import read_study


def stabilities(result):
    return {str(edge): (edge.stability, edge.direction_stability) for edge in result.graph}


def with_a_marginal_edge():
    table = sample(TWO_TRAITS)
    noise = np.random.default_rng(1).normal(size=len(table))
    noise -= table.to_numpy() @ np.linalg.lstsq(table, noise)[0]
    return table.assign(faint=noise + 0.095 * table["a1"])


def test_strong_edges_are_stable_and_one_at_the_threshold_is_not():
    result = fit(with_a_marginal_edge(), resamples=10)
    (faint,) = [edge for edge in result.graph if "faint" in (edge.source, edge.target)]
    assert 0.25 < faint.stability < 0.85  # a new sample would show it about half of the time
    assert {edge.stability for edge in result.graph if edge != faint} == {1.0}
    assert result.stability["latents"] == {"L1": 1.0, "L2": 1.0}


def test_jobs_and_presentation_do_not_matter_but_the_seed_does():
    table = with_a_marginal_edge()
    table["faint"] += 0.01 * table["a1"]
    first = stabilities(fit(table, resamples=8))
    assert stabilities(fit(table, resamples=8, jobs=2)) == first
    assert stabilities(fit(table.sample(frac=1, random_state=0).iloc[:, ::-1] * 100, resamples=8)) == first
    assert any(stabilities(fit(table, resamples=8, seed=seed)) != first for seed in (1, 2, 3))


def test_zero_resamples_turn_it_off():
    result = fit(sample(TWO_TRAITS), resamples=0)
    assert (result.stability, {edge.stability for edge in result.graph}) == ({}, {None})


def test_a_matrix_is_resampled_too():
    result = fit(sample(COLLIDER).corr(), n=2000, resamples=4)
    assert {edge.stability for edge in result.graph} == {1.0}
    assert "held_out_fit" not in {check.name for check in result.checks}


def test_held_out_fit_passes_on_a_true_model_and_fails_on_a_false_one():
    table = sample(COLLIDER)
    assert fit(table, resamples=2).check("held_out_fit").status == "pass"
    assert fit(table, resamples=2, latents=1).check("held_out_fit").status == "fail"


def test_halves_too_small_to_fit_are_reported_and_give_no_stability():
    result = fit(sample(TWO_TRAITS, 15), resamples=2)
    assert "2 of 2 halves" in result.notes[-1]
    assert result.stability == {}


def test_halves_complement_each_other_within_strata():
    table = pd.DataFrame({"a": np.sqrt(np.arange(40.0)), "b": np.cos(np.arange(40)), "site": ["x"] * 30 + ["y"] * 10})
    halves = Halves(read_study(table, Options(covariates=("site",))), seed=0, strata="site")
    first, second = halves.draw(0), halves.draw(1)
    assert sorted([*first.values[:, 0], *second.values[:, 0]]) == table["a"].tolist()
    assert first.design["site"].value_counts().to_dict() == {"x": 15, "y": 5}


def test_latents_are_matched_up_to_order_and_sign():
    z = np.random.default_rng(0).normal(size=(500, 4))
    assert match(z[:, [2, 3, 0]] * [-1, 1, 5], z[:, :3]) == [(0, 2), (2, 0)]


def test_an_answer_so_rare_that_halves_lack_it_leaves_the_rest_stable():
    table = sample(TWO_TRAITS)
    result = fit(
        table.assign(rare=1 * (table.index == 0), twice=(table.index == 1) + 2 * (table.index == 2)), resamples=4
    )
    assert result.stability["latents"] == {"L1": 1.0, "L2": 1.0}
