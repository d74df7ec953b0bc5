"""The picture scenes."""

from __future__ import annotations

import numpy as np

from causalrep.simulate.scenario import Case, Scenario, Truth
from causalrep.simulate.scenes.balls import Balls
from causalrep.simulate.scenes.circuit import Circuit
from causalrep.simulate.scenes.pendulum import Pendulum

FRAMES = 100


def _pendulum(rng: np.random.Generator, rows: int) -> Case:
    scenes = Pendulum.random(rng, rows)
    return Case(scenes.data(), {"labels": list(scenes.graph.latents)}, Truth(scenes.graph, scenes.factors()))


def _balls(rng: np.random.Generator, rows: int) -> Case:
    """A coordinate follows its own last two values, its ball's other coordinate, and both of each joined ball."""
    scene = Balls.random(rng)
    video, z = scene.sample(rng, max(rows // FRAMES, 1), min(rows, FRAMES))
    joined = np.kron(scene.springs | np.diag(scene.springs.any(0)), np.ones((2, 2)))
    own = np.eye(len(joined))
    return Case(video, {"time": "t", "series": "clip"}, Truth.of(z, np.array([joined + own, own])))


def _circuit(rng: np.random.Generator, rows: int) -> Case:
    pairs, z, _ = Circuit().sample(rng, rows)
    return Case(pairs, {"pair": "pair"}, Truth.of(z, Circuit.parents))


SCENARIOS = (
    Scenario("pendulum", "pictures", ("causalvae",), _pendulum, 5000, "a pendulum, a light and a shadow, labelled"),
    Scenario("balls", "pictures", ("tdrl",), _balls, 20_000, "a video of five balls joined by springs"),
    Scenario("circuit", "pictures", ("ilcm",), _circuit, 10_000, "an arm and three lights, before and after an action"),
)
