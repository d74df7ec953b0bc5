import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kurtosis

from causalrep.graph import Edge, Graph
from causalrep.simulate import Balls, Circuit
from causalrep.simulate.scenes.balls import KICK, RADIUS


@given(st.integers(0, 1000), st.integers(1, 7), st.integers(0, 21))
def test_balls_stay_in_the_picture(seed, balls, springs):
    rng = np.random.default_rng(seed)
    scene = Balls.random(rng, balls, springs)
    assert scene.springs.sum() == 2 * min(springs, balls * (balls - 1) // 2)
    assert np.abs(scene.positions(rng, 4, 20)).max() <= 0.5 - RADIUS


def test_every_coordinate_has_a_flat_kick_of_its_own():
    rng = np.random.default_rng(0)
    scene = Balls.random(rng)
    z = scene.positions(rng, 2000, 3)
    kicks = (z[:, 2] - scene.expected(z[:, 1], z[:, 0])).reshape(len(z), -1)
    np.testing.assert_allclose(np.cov(kicks.T) / (KICK**2 / 3), np.eye(10), atol=0.1)
    assert (kurtosis(kicks) < -1).all()


def test_a_ball_pulls_only_on_those_it_is_joined_to():
    scene = Balls.random(np.random.default_rng(0))
    rest = np.tile(scene.places, (5, 1, 1))
    moved = np.abs(scene.expected(rest + 0.02 * np.eye(5)[..., None], rest) - scene.expected(rest, rest)).max(2)
    assert ((moved > 0) == scene.springs | np.eye(5, dtype=bool)).all()


def test_a_ball_is_drawn_at_its_position():
    rng = np.random.default_rng(0)
    video, z = Balls.random(rng, balls=1).sample(rng, clips=3, frames=4)
    ink = video["images"][..., 0].astype(float) - video["images"][..., 0].min()
    centres = [ink.sum(axis) @ (np.arange(32) + 0.5) / ink.sum((1, 2)) / 32 - 0.5 for axis in (1, 2)]
    np.testing.assert_allclose(np.column_stack(centres), z, atol=0.003)
    assert (video["clip"].tolist(), video["t"].tolist()) == ([0] * 4 + [1] * 4 + [2] * 4, [0, 1, 2, 3] * 3)


@pytest.mark.parametrize(("arrows", "f1"), [(["ab", "ac", "db"], 1), (["ab"], 0), (["ac", "ae"], 2 / 3)])
def test_springs_are_scored_by_pairs_of_balls(arrows, f1):
    found = Graph(tuple("abcde"), (), tuple(Edge(*arrow, lag=1) for arrow in arrows))
    assert Balls(~np.eye(2, dtype=bool)).spring_f1(found, dict(zip("abcd", range(4)))) == pytest.approx(f1)


def test_an_action_changes_its_target_and_the_descendants_alone():
    pairs, z, targets = Circuit().sample(np.random.default_rng(0), 100, size=16)
    reached = np.vstack([(Circuit.parents | np.eye(4, dtype=bool)).T, np.zeros(4, bool)])
    assert ((z[::2] != z[1::2]) == reached[targets]).all()
    assert (pairs["images"][::2] == pairs["images"][1::2])[targets < 0].all()


def test_every_variable_of_the_circuit_has_noise_of_its_own_and_shows():
    z = Circuit().latents(np.vstack([np.zeros(4), 0.1 * np.eye(4)]))
    assert (np.diag(z[1:] - z[0]) > 0.05).all()
    pictures = Circuit().draw(np.vstack([np.zeros(4), 0.1 * np.eye(4)])).reshape(5, -1).astype(float)
    assert np.linalg.matrix_rank(pictures[1:] - pictures[0], tol=10) == 4
