"""`lscale`: its score differences, what it recovers, and what it refuses to claim."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import fit

import causalrep
from causalrep import InputError
from causalrep.estimators import LSCALE
from causalrep.methods.interventions.lscale.scores import score_difference, stein
from causalrep.methods.interventions.lscale.sinks import Change
from causalrep.simulate import Experiment, matched_correlation
from causalrep.simulate.nonlinear_experiments import Hard, NonlinearExperiment

OPTIONS = {"method": "lscale", "env": "env", "control": "control"}
# z0 -> z1 is the absolute value, which no correlation shows; z1 -> z2 is linear.
CHAIN = NonlinearExperiment(
    forms=np.diag([1.0, 0, 0]) * np.array([0, 1, 0])[:, None, None],
    weights=np.array([[0, 0, 0], [0, 0, 0], [0, 0.8, 0]]),
    stds=np.ones(3),
    mixing=np.random.default_rng(0).normal(size=(3, 6)),
    interventions={f"e{k}": Hard(k, 0, 0.5) for k in range(3)},
)


def draw(experiment, rows=3000):
    table, latents = experiment.sample(np.random.default_rng(0), rows)
    return pd.DataFrame(latents @ experiment.mixing).add_prefix("x").assign(env=table["env"]), latents


def arrows(result):
    return {(edge.source, edge.target, edge.kind) for edge in result.graph}


@pytest.fixture(scope="module")
def chain():
    table, latents = draw(CHAIN)
    return table, latents, fit(table, **OPTIONS, interventions="hard")


def test_a_score_difference_is_zero_but_for_the_target_and_its_parents():
    table, latents = draw(CHAIN, 5000)
    control, cut = (stein(latents[table["env"] == name]) for name in ("control", "e1"))
    difference, information = score_difference(control, cut)
    parent, target, child = difference.diagonal() / information.diagonal()
    assert min(parent, target) > 100 and child < 30  # χ² with 10 df


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 4))
def test_a_change_along_one_direction_leaves_nothing_beside_it(seed, size):
    rng = np.random.default_rng(seed)
    control, (direction, other) = rng.normal(size=(1000, size)), np.linalg.qr(rng.normal(size=(size, 2)))[0].T
    change = Change(control, control + np.outer(1 + np.abs(control @ other), direction))
    assert change.beside(direction)[0] < 1e-6 and change.beside(other)[0] > 100


def test_hard_interventions_give_the_latents_and_both_kinds_of_edge(chain):
    _, latents, result = chain
    mcc, numbers = matched_correlation(result.latents, latents)
    assert mcc > 0.997 and numbers == {"L1": 0, "L2": 1, "L3": 2}
    assert arrows(result) == {("L1", "L2", "direct"), ("L2", "L3", "direct")}
    assert result.targets == {"e0": ["L1"], "e1": ["L2"], "e2": ["L3"]}
    assert result.identifiability.level == "full" and {check.status for check in result.checks} == {"pass"}


def test_whatif_of_a_saved_result_follows_the_mechanisms(chain, tmp_path):
    table, latents, result = chain
    result.save(tmp_path)
    rows, z = table[:1000], latents[:1000]
    value = np.polyval(np.polyfit(result.latents["L1"], latents[:, 0], 1), 1.5)
    rise = abs(value) - abs(z[:, 0])
    expected = np.column_stack([value - z[:, 0], rise, 0.8 * rise]) @ CHAIN.mixing
    moved = causalrep.load(tmp_path).whatif(rows, {"L1": 1.5}).measurements - rows.drop(columns="env")
    assert np.linalg.norm(moved - expected) < 0.15 * np.linalg.norm(expected)


def test_soft_is_the_default_and_claims_only_ancestors(chain):
    table = chain[0]
    result = fit(table, **OPTIONS)
    assert arrows(result) == {("L1", "L2", "ancestral"), ("L2", "L3", "ancestral"), ("L1", "L3", "ancestral")}
    assert {result.identifiability.level, *result.identifiability.latents.values()} == {"partial"}
    with pytest.raises(InputError, match="not identified"):
        result.whatif(table, {"L3": 1})
    scores = LSCALE(control="control").fit(table.drop(columns="env"), env=table["env"]).transform(table.iloc[:, :-1])
    np.testing.assert_allclose(scores, result.latents, atol=1e-6)


def test_soft_interventions_mix_a_latent_with_its_ancestors_only():
    rng = np.random.default_rng(0)
    table, latents = Experiment.random(rng, 3, 6, density=1, kind="soft").sample(rng, 3000)
    result = fit(table, **OPTIONS)
    assert result.targets == {"e1": ["L1"], "e2": ["L2"], "e3": ["L3"]}
    weights = np.linalg.lstsq(latents - latents.mean(0), result.latents - result.latents.mean())[0]
    assert np.abs(np.tril(weights, -1)).max() < 0.1


def test_repeated_idle_and_tiny_environments():
    more = {"again": Hard(1, 1, 2), "idle": Hard(0, 0, 1)}
    table, _ = draw(replace(CHAIN, interventions=CHAIN.interventions | more))
    table.loc[:9, "env"] = "tiny"
    result = fit(table, **OPTIONS)
    assert result.targets == {"again": ["L2"], "e0": ["L1"], "e1": ["L2"], "e2": ["L3"], "idle": []}
    assert any("tiny" in note for note in result.notes)


@pytest.mark.parametrize(("missing", "levels"), [(2, ["full", "full", "none"]), (1, ["full", "none", "none"])])
def test_too_few_interventions_identify_only_what_is_upstream(missing, levels):
    table, latents = draw(CHAIN.without(missing))
    result = fit(table, **OPTIONS, interventions="hard")
    assert sorted(result.identifiability.latents.values()) == levels and result.identifiability.level == "partial"
    assert result.check("coverage").status == "warn"
    for k in range(missing):
        assert abs(np.corrcoef(result.latents[result.targets[f"e{k}"][0]], latents[:, k])[0, 1]) > 0.99


@pytest.mark.parametrize("kind", ["soft", "hard"])
def test_shuffled_labels_identify_nothing(chain, kind):
    table = chain[0].assign(env=np.random.default_rng(0).permutation(chain[0]["env"]))
    result = fit(table, **OPTIONS, interventions=kind)
    assert (result.identifiability.level, result.check("interventions").status) == ("none", "fail")


def test_several_targets_at_once_fail_the_fit():
    rng = np.random.default_rng(0)
    table, _ = Experiment.random(rng, 3, 6).with_interventions(rng, [(0, 2), (1, 2)]).sample(rng, 2000)
    result = fit(table, **OPTIONS, interventions="hard")
    assert (result.identifiability.level, result.check("model_fit").status, result.graph.edges) == ("none", "fail", ())


def test_interventions_wrongly_called_hard_are_taken_as_soft():
    table, latents = draw(CHAIN)
    rows = (table["env"] == "e1").to_numpy()
    table.iloc[rows, :-1] += np.outer(2 * abs(latents[rows, 0]), np.array([0, 1, 0.8]) @ CHAIN.mixing)
    result = fit(table, **OPTIONS, interventions="hard")
    assert (result.identifiability.level, result.check("hard_interventions").status) == ("partial", "fail")
    assert {edge.kind for edge in result.graph} == {"ancestral"}


def test_an_order_that_the_rows_leave_open_is_not_called_identified():
    # Widening both ends of a linear edge barely shows the edge, or its direction.
    wide = replace(CHAIN, interventions={f"e{k}": Hard(k, 0, 4) for k in range(3)})
    result = fit(draw(wide, 150)[0], **OPTIONS, interventions="hard")
    assert (result.check("causal_order").status, result.check("sample_size").status) == ("fail", "warn")
    assert result.identifiability.level != "full"


def test_limits_are_errors(chain):
    with pytest.raises(InputError, match="up to 12 latents"):
        fit(chain[0], **OPTIONS, latents=13)
    with pytest.raises(InputError, match="needs 40 rows"):
        fit(chain[0].groupby("env").head(20), **OPTIONS)
