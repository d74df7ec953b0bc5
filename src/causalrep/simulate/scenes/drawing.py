"""Shapes with soft edges, drawn on many pictures at once, so that pixels change smoothly with every factor."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike


class Canvas:
    """Points are (x, y) from the top left corner, (0, 0), to (1, 1). Colours are (red, green, blue) from 0 to 1.

    Each argument is one value for all pictures, or one for each.

    >>> canvas = Canvas(2, 8)
    >>> canvas.disc([[0.2, 0.2], [0.8, 0.8]], 0.2, (1, 0, 0))
    >>> canvas.pixels()[:, 1, 1].tolist()
    [[255, 0, 0], [0, 0, 0]]
    """

    def __init__(self, count: int, size: int, background: ArrayLike = (0, 0, 0)) -> None:
        self.size, self.values = size, np.zeros((count, size, size, 3), np.float32) + _each(background, 3)
        centres = (np.arange(size, dtype=np.float32) + 0.5) / size
        self.points = np.stack(np.meshgrid(centres, centres), axis=-1)

    def disc(self, centre: ArrayLike, radius: ArrayLike, colour: ArrayLike) -> None:
        self._fill(self.points - _each(centre, 2), radius, colour)

    def line(self, start: ArrayLike, end: ArrayLike, radius: ArrayLike, colour: ArrayLike) -> None:
        away, along = self.points - _each(start, 2), _each(end, 2) - _each(start, 2)
        share = (away * along).sum(-1, keepdims=True) / ((along**2).sum(-1, keepdims=True) + 1e-12)
        self._fill(away - share.clip(0, 1) * along, radius, colour)

    def pixels(self) -> np.ndarray:
        """Bytes (pictures, size, size, 3)."""
        return (255 * self.values.clip(0, 1)).round().astype(np.uint8)

    def _fill(self, away: np.ndarray, radius: ArrayLike, colour: ArrayLike) -> None:
        inside = _each(radius, 1) - np.hypot(away[..., :1], away[..., 1:])
        self.values += (0.5 + self.size * inside).clip(0, 1) * (_each(colour, 3) - self.values)


def _each(values: ArrayLike, width: int) -> np.ndarray:
    return np.asarray(values, np.float32).reshape(-1, 1, 1, width)
