"""A video of balls joined by invisible springs, after the mass-spring data of Yao et al. (2022)."""

from __future__ import annotations

import colorsys
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from causalrep.graph import Graph
from causalrep.simulate.scenes.drawing import Canvas

BURN_IN = 30
# Lengths are shares of the picture's side, measured from its centre. The forces are per frame.
RADIUS, RING, KICK = 0.065, 0.27, 0.065
INERTIA, TETHER, STIFFNESS = 0.5, 0.12, 0.4
WALL = 0.5 - RADIUS - KICK  # so that no kick takes a ball out of the picture


@dataclass(frozen=True, eq=False)
class Balls:
    """Each ball has a colour, inertia, a weak tether to its own place on a ring, and springs to some of the others.

    In every frame each coordinate gets a kick of its own. The kicks are uniform: Gaussian ones would look the same
    along any pair of axes, and nothing could tell a ball's x from its y.

    >>> rng = np.random.default_rng(0)
    >>> video, positions = Balls.random(rng, balls=3, springs=2).sample(rng, clips=4, frames=10)
    >>> list(video), video["images"].shape, positions.shape
    (['images', 'clip', 't'], (40, 32, 32, 3), (40, 6))
    """

    springs: np.ndarray  # (balls, balls), symmetric: which are joined

    @classmethod
    def random(cls, rng: np.random.Generator, balls: int = 5, springs: int = 5) -> Balls:
        joined = np.zeros((balls, balls), bool)
        for first, second in rng.permutation(list(combinations(range(balls), 2)))[:springs]:
            joined[first, second] = joined[second, first] = True
        return cls(joined)

    @property
    def places(self) -> np.ndarray:
        """Where the balls rest (balls, 2), with every spring slack."""
        angles = 2 * np.pi * np.arange(len(self.springs)) / len(self.springs)
        return RING * np.column_stack([np.sin(angles), -np.cos(angles)])

    def expected(self, now: np.ndarray, before: np.ndarray) -> np.ndarray:
        """The positions (clips, balls, 2) in the next frame, before their kicks. The walls are soft."""
        apart = now[:, None] - now[:, :, None]
        lengths = np.linalg.norm(apart, axis=-1, keepdims=True)
        slack = np.linalg.norm(self.places - self.places[:, None], axis=-1, keepdims=True)
        pulls = STIFFNESS * self.springs[..., None] * (lengths - slack) * apart / np.maximum(lengths, 1e-9)
        free = now + INERTIA * (now - before) + TETHER * (self.places - now) + pulls.sum(2)
        return free / (1 + (free / WALL) ** 8) ** (1 / 8)

    def positions(self, rng: np.random.Generator, clips: int, frames: int) -> np.ndarray:
        """(clips, frames, balls, 2)."""
        z = rng.uniform(-KICK, KICK, (BURN_IN + frames, clips, *self.places.shape))
        z[:2] += self.places
        for t in range(2, len(z)):
            z[t] += self.expected(z[t - 1], z[t - 2])
        return z[BURN_IN:].swapaxes(0, 1)

    def draw(self, positions: np.ndarray, size: int = 32) -> np.ndarray:
        """From positions (rows, 2 · balls), each ball's x and then its y, bytes (rows, size, size, 3)."""
        canvas, count = Canvas(len(positions), size, (0.1, 0.1, 0.1)), len(self.springs)
        for ball in range(count):
            canvas.disc(0.5 + positions[:, 2 * ball : 2 * ball + 2], RADIUS, colorsys.hsv_to_rgb(ball / count, 0.85, 1))
        return canvas.pixels()

    def sample(
        self, rng: np.random.Generator, clips: int, frames: int, size: int = 32
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The arrays `images`, `clip` and `t`, and the positions (rows, 2 · balls)."""
        z = self.positions(rng, clips, frames).reshape(clips * frames, -1)
        clip, t = np.divmod(np.arange(len(z)), frames)
        images = np.concatenate([self.draw(part, size) for part in np.array_split(z, len(z) // 500 + 1)])
        return {"images": images, "clip": clip, "t": t}, z

    def spring_f1(self, found: Graph, numbers: dict[str, int]) -> float:
        """F1 of the pairs of balls with any arrow between their coordinates. `numbers` are the latents' true ones.

        A latent without a match counts as a ball of its own, so its arrows are wrong.
        """
        owner = {name: numbers[name] // 2 if name in numbers else name for name in found.latents}
        ends = (frozenset((owner[edge.source], owner[edge.target])) for edge in found if edge.target in owner)
        ours, true = {pair for pair in ends if len(pair) == 2}, set(map(frozenset, np.argwhere(self.springs).tolist()))
        return 2 * len(ours & true) / (len(ours) + len(true)) if ours or true else 1.0
