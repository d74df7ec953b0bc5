"""An arm over three buttons and their lights, before and after an action, after Brehmer et al.'s CausalCircuit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from causalrep.simulate.scenes.drawing import Canvas

# Where the arm presses each light's button hardest, and how far from there it still does, in its standard deviations.
BUTTONS, REACH = {"blue": -1.1, "green": 0.0, "red": 1.1}, 0.6
PRESS, WIRE, NOISE = 1.6, 0.6, 0.6
COLOURS = {"blue": (0.2, 0.45, 1.0), "green": (0.15, 1.0, 0.3), "red": (1.0, 0.2, 0.15)}


@dataclass(frozen=True)
class Circuit:
    """The arm slides over the buttons. Each button brightens its light, and the blue and green lights feed the red one.

    The variables are the arm's position and the lights' currents, each with Gaussian noise of its own.

    >>> pairs, z, targets = Circuit().sample(np.random.default_rng(0), pairs=10)
    >>> list(pairs), pairs["images"].shape, z.shape
    (['images', 'pair'], (20, 32, 32, 3), (20, 4))
    """

    names = ("arm", "blue", "green", "red")
    parents = np.array([[0, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0], [1, 1, 1, 0]], bool)  # [child, parent]

    def latents(self, noises: np.ndarray, settings: np.ndarray | None = None) -> np.ndarray:
        """The variables at these noises (rows, 4), set to `settings` where those are not NaN."""
        z, settings = np.zeros(noises.shape), np.full(noises.shape, np.nan) if settings is None else settings
        z[:, 0] = np.where(np.isnan(settings[:, 0]), noises[:, 0], settings[:, 0])
        for k, button in enumerate(BUTTONS.values(), 1):
            pressed = np.exp(-(((z[:, 0] - button) / REACH) ** 2) / 2)
            usual = PRESS * (pressed - 0.4) + WIRE * z[:, 1:] @ self.parents[k, 1:] + NOISE * noises[:, k]
            z[:, k] = np.where(np.isnan(settings[:, k]), usual, settings[:, k])
        return z

    def draw(self, z: np.ndarray, size: int = 32) -> np.ndarray:
        """From the variables (rows, 4), bytes (rows, size, size, 3). The arm never hides a light."""
        canvas = Canvas(len(z), size, (0.16, 0.16, 0.2))
        for k, (name, button) in enumerate(BUTTONS.items(), 1):
            lamp, colour = (0.3 * k - 0.1, 0.83), np.array(COLOURS[name])
            canvas.line(_on_board(button), lamp, 0.008, (0.4, 0.4, 0.4))
            canvas.disc(_on_board(button), 0.06, 0.6 * colour)
            canvas.disc(lamp, 0.125, expit(z[:, k, None]) * colour)
        tip = _on_board(z[:, 0]) - (0, 0.04)
        elbow = 0.5 * tip + (0.25, 0) + (0.12, -0.02)
        canvas.line((0.5, 0.0), elbow, 0.04, (0.7, 0.7, 0.7))
        canvas.line(elbow, tip, 0.035, (0.9, 0.9, 0.85))
        return canvas.pixels()

    def sample(
        self, rng: np.random.Generator, pairs: int, size: int = 32
    ) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """The arrays `images` and `pair`, their rows' variables, and the one that each action sets, or -1 for none."""
        noises, targets = rng.normal(size=(pairs, 4)), rng.integers(-1, 4, pairs)
        settings = np.where(targets[:, None] == np.arange(4), rng.normal(size=(pairs, 1)), np.nan)
        z = np.stack([self.latents(noises), self.latents(noises, settings)], axis=1).reshape(-1, 4)
        images = np.concatenate([self.draw(part, size) for part in np.array_split(z, len(z) // 500 + 1)])
        return {"images": images, "pair": np.arange(pairs).repeat(2)}, z, targets


def _on_board(position: float | np.ndarray) -> np.ndarray:
    across = 0.5 + 0.45 * np.tanh(np.asarray(position) / 2)
    return np.stack([across, np.full_like(across, 0.55)], axis=-1)
