"""`invariant-block`, the route for many latents."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_codec import coded_study, patterned
from scipy.optimize import approx_fprime
from scipy.stats import ortho_group

import causalrep
from causalrep.methods.shift.icarl.blocks import checks
from causalrep.methods.shift.icarl.blocks.alignment import aligned
from causalrep.methods.shift.icarl.blocks.balance import balancing, trace
from causalrep.methods.shift.icarl.blocks.effects import CausalLikelihood, chosen, splits
from causalrep.methods.shift.icarl.invariance import Sample
from causalrep.nn.representation import Representation
from causalrep.simulate import SpuriousSystem


def marked(rng, flips, rows, causes=9):
    """Causes, a noisy target, and a binary effect that disagrees with it in these shares of the domains' rows."""
    domains, z = np.repeat(np.arange(len(flips)), rows), rng.normal(size=(rows * len(flips), causes))
    y = (z[:, 0] + z[:, 1] > 0) ^ (rng.random(len(z)) < 0.15)
    return Sample(z, y.astype(int), domains), (y ^ (rng.random(len(z)) < np.array(flips)[domains])).astype(int)


@pytest.mark.parametrize("classes", [0, 2])
def test_the_effects_are_set_aside(classes):
    rng = np.random.default_rng(0)
    drawn, mixing = (
        SpuriousSystem.random(rng, 3, 2, 3, classes).sample(rng, 5, 800, (0.2, 2.0)),
        rng.normal(size=(8, 8)),
    )
    y = drawn.table["y"].to_numpy()
    split = chosen(splits(Sample(drawn.latents @ mixing, y if classes else y / y.std(), np.repeat(np.arange(5), 800))))
    effects, causes = (np.linalg.qr(mixing @ filters)[0] for filters in (split.effects, split.causes))
    assert split.levels.tolist() == [0, 0]
    assert np.linalg.svd(effects[3:5])[1].min() > 0.95
    assert np.abs(causes[3:5]).max() < 0.2


@pytest.mark.parametrize("classes", [0, 3])
def test_the_likelihood_has_the_gradient_that_it_states(classes):
    rng = np.random.default_rng(0)
    drawn = SpuriousSystem.random(rng, 2, 1, classes=classes).sample(rng, 2, 50)
    model = CausalLikelihood(Sample(drawn.latents, drawn.table["y"].to_numpy(), np.arange(100) // 50))
    at = rng.normal(size=9 + 3 * max(classes - 1, 1))
    np.testing.assert_allclose(model.loss(at, 2)[1], approx_fprime(at, lambda own: model.loss(own, 2)[0]), atol=1e-4)


def test_levels_give_the_direction_that_a_small_drift_cannot():
    rng = np.random.default_rng(0)
    sample, mark = marked(rng, (0.1, 0.25), 2000)
    split = chosen(splits(sample._replace(latents=np.column_stack([mark + rng.normal(0, 0.05, 4000), sample.latents]))))
    assert split.levels.tolist() == [2]
    assert np.abs(split.effects[1:]).max() < 0.01 * np.abs(split.effects[0])


def test_nothing_is_set_aside_without_a_drift_and_nothing_mends_a_moved_target():
    sample, _ = marked(np.random.default_rng(0), (0.1, 0.2), 1000, causes=3)
    assert [len(split.levels) for split in splits(sample)] == [0]
    moved = sample.latents[:, 0] + sample.domains + np.random.default_rng(1).normal(size=2000)
    check = checks.check_invariance(chosen(splits(sample._replace(y=moved))).figures, True, ["L1"], "y")
    assert (check.status, check.essential) == ("fail", True)
    assert checks.check_invariance(splits(sample)[0].figures, False, ["L1"], "y").status == "fail"


@settings(max_examples=8)
@given(st.floats(0.08, 0.92), st.floats(0.08, 0.92))
def test_under_the_weights_the_effect_tells_nothing(first, second):
    sample, mark = marked(np.random.default_rng(0), (first, second), 1000, causes=2)
    weights = balancing(sample._replace(latents=2.0 * mark[:, None] - 1))
    for rows in (sample.domains == 0, sample.domains == 1):
        assert abs(np.cov(mark[rows], sample.y[rows], aweights=weights[rows])[0, 1]) < 0.005


def test_a_trace_of_the_effect_in_the_causes_is_flagged():
    sample, mark = marked(np.random.default_rng(0), (0.1, 0.2), 500, causes=3)
    effects = sample._replace(latents=mark[:, None] * 1.0)
    shares = [trace(z, effects, 0) for z in (sample.latents, sample.latents * (1 + 2 * mark[:, None]))]
    assert [checks.check_trace(share, False, "y").status for share in shares] == ["pass", "warn"]


def test_cells_that_are_coded_apart_get_one_set_of_latents():
    rng, cells = np.random.default_rng(0), np.arange(4000) % 2
    truth = rng.normal(size=(4000, 3)) * [3, 2, 1]
    z = np.where(cells[:, None], truth @ ortho_group.rvs(3, random_state=rng) + 5, truth)
    latents, sizes = aligned(z, np.arange(4000), cells, np.ones(4000), truth.__getitem__, 3)
    assert np.abs(np.corrcoef(latents, truth, rowvar=False).diagonal(3)).min() > 0.99
    np.testing.assert_allclose(sizes, [1, 2 / 3, 1 / 3], atol=0.03)


def test_from_pictures_the_prediction_and_the_pattern_survive_a_reversed_tint(quick_training):
    rng = np.random.default_rng(0)
    (z, y, domains), mark = marked(rng, (0.05, 0.3, 0.9), 1000)
    design = {"env": domains, "y": np.where(domains < 2, y, np.nan)}
    study = coded_study(patterned(rng, z) * np.eye(3)[2 * mark, None, None], 19, design, env="env", target="y")
    with quick_training(0.1):
        result = causalrep.discover(study, env="env", target="y", method="icarl", latents=10, jobs=1)
    assert (result.method, result.blocks["effects"]) == ("invariant-block", ["L1"])
    assert [edge.stability for edge in result.graph if edge.source == "y"] == [1]
    assert (result.check("invariance").status, result.identifiability.level) == ("pass", "partial")
    assert (result.predictions["y"].to_numpy(float) == y)[
        domains == 2
    ].mean() > 0.7  # the tint gives 0.1, the truth 0.85
    latents, decode = result.latents.to_numpy()[:200], Representation.restored(result.arrays, {}).decode
    before, after = study.pictures[np.arange(200)], study.codec.decode(decode(latents * ([-1] + [1] * 9)))
    assert (before.sum((1, 2)).argmax(1) != after.sum((1, 2)).argmax(1)).all()
    patterns = [own.max(3) - own.max(3).mean(0) for own in (before, after)]
    assert np.corrcoef(patterns[0].ravel(), patterns[1].ravel())[0, 1] > 0.85
