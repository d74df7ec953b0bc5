"""A pendulum, a light and the shadow on the floor, after the scene of Yang et al. (2021)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from causalrep.errors import InputError, suggestion
from causalrep.graph import Edge, Graph
from causalrep.simulate.scenes.drawing import Canvas

CAUSES, EFFECTS = ("angle", "light"), ("shadow_length", "shadow_position")
# In widths of the picture, from its top left corner.
PIVOT, ROD, BOB, LIGHT_HEIGHT, FLOOR = (0.5, 0.3), 0.32, 0.08, 0.1, 0.88
WIDEST_ANGLE, FARTHEST_LIGHT, LIGHT_DISTANCE = 40.0, 0.36, 0.85
LENGTH_NOISE, POSITION_NOISE = 0.035, 0.05


@dataclass(frozen=True, eq=False)
class Pendulum:
    """Scenes in which `angle` and `light` cause `shadow_length` and `shadow_position`, each with noise of its own.

    The angle is in degrees from -40 to 40, and the rest in widths of the picture. The bob's colour varies too, and is
    no factor. The methods take settings, and give the same scenes under that intervention, with the same noise.

    >>> scenes = Pendulum.random(np.random.default_rng(0), 5)
    >>> scenes.pictures().shape
    (5, 32, 32, 3)
    >>> (scenes.factors({"light": 0.2}) != scenes.factors()).all().tolist()
    [False, True, True, True]
    """

    noises: np.ndarray  # (scenes, 4): uniform on (-1, 1) for the causes, standard normal for the effects
    tints: np.ndarray  # (scenes,) from red at 0 to blue at 1
    size: int = 32

    graph = Graph((*CAUSES, *EFFECTS), (), tuple(Edge(cause, effect) for cause in CAUSES for effect in EFFECTS))

    @classmethod
    def random(cls, rng: np.random.Generator, count: int, size: int = 32) -> Pendulum:
        return cls(np.hstack([rng.uniform(-1, 1, (count, 2)), rng.normal(size=(count, 2))]), rng.random(count), size)

    def factors(self, settings: Mapping[str, ArrayLike] | None = None) -> pd.DataFrame:
        """A setting is one value for all scenes, or one for each."""
        given = dict(settings or {})
        for name in given.keys() - set(self.graph.latents):
            raise InputError(f"The pendulum has no factor {name!r}. {suggestion(name, self.graph.latents)}")

        def factor(name: str, natural: np.ndarray) -> np.ndarray:
            return np.broadcast_to(np.asarray(given.get(name, natural), float), natural.shape)

        angle = factor("angle", WIDEST_ANGLE * self.noises[:, 0])
        light = factor("light", PIVOT[0] + FARTHEST_LIGHT * self.noises[:, 1])
        slant, bob = (PIVOT[0] - light) / LIGHT_DISTANCE, _bob(angle)
        of_pivot, of_bob = PIVOT[0] + slant * (FLOOR - PIVOT[1]), bob[:, 0] + slant * (FLOOR - bob[:, 1])
        length = factor("shadow_length", np.hypot(of_bob - of_pivot, 2 * BOB) + LENGTH_NOISE * self.noises[:, 2])
        position = factor("shadow_position", (of_bob + of_pivot) / 2 + POSITION_NOISE * self.noises[:, 3])
        return pd.DataFrame(dict(zip(self.graph.latents, (angle, light, length, position))))

    def pictures(self, settings: Mapping[str, ArrayLike] | None = None) -> np.ndarray:
        """Bytes (scenes, size, size, 3)."""
        angle, light, length, position = self.factors(settings).to_numpy().T
        canvas, bob, half = Canvas(len(angle), self.size, (1, 1, 1)), _bob(angle), np.maximum(length, 0) / 2
        canvas.disc(_at(light, LIGHT_HEIGHT), 0.085, (1, 0.6, 0))
        canvas.line(PIVOT, bob, 0.02, (0.3, 0.3, 0.3))
        canvas.disc(bob, BOB, np.column_stack([0.9 - 0.8 * self.tints, 0.1 + 0 * angle, 0.1 + 0.8 * self.tints]))
        canvas.line(_at(position - half, FLOOR), _at(position + half, FLOOR), 0.05, (0.1, 0.1, 0.1))
        return canvas.pixels()

    def data(self) -> dict[str, np.ndarray]:
        """The `images` and each factor, as `discover` takes them."""
        return {"images": self.pictures()} | {str(name): column.to_numpy() for name, column in self.factors().items()}


def _bob(angle: np.ndarray) -> np.ndarray:
    return np.array(PIVOT) + ROD * np.column_stack([np.sin(np.radians(angle)), np.cos(np.radians(angle))])


def _at(across: np.ndarray, height: float) -> np.ndarray:
    return np.column_stack([across, np.full(len(across), height)])
