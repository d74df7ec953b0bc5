"""Label-free views of wide columns: their leading principal axes, as they are or of their square roots."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from causalrep.core.model import Model

# The axes past these are mostly sampling noise with a few thousand rows, and they blur the distances between rows.
AXES, ROWS_FOR_AN_AXIS = 128, 10
# An axis with less than this share of the first one's standard deviation is rounding.
EMPTY = 1e-4
# Scaling a row to length one costs a dimension, which only many columns can spare.
FEWEST_TO_NORMALISE = 20
MOST_ROWS = 20_000


class View(Model):
    fill: np.ndarray  # (columns,) for gaps
    size: np.ndarray  # (columns,) of the square roots, if the view takes them; else empty
    centre: np.ndarray
    scale: np.ndarray
    axes: np.ndarray  # (columns, axes)

    @property
    def is_rooted(self) -> bool:
        return bool(self.size.size)

    def columns(self, x: np.ndarray) -> np.ndarray:
        """Standardised. A rooted view takes signed square roots, and removes each row's overall size."""
        x = np.where(np.isnan(x), self.fill, x)
        if self.is_rooted:
            x = np.sign(x) * np.sqrt(np.abs(x)) / self.size
            x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
        return (x - self.centre) / self.scale

    def coordinates(self, x: np.ndarray) -> np.ndarray:
        """(rows, axes); NaN in a row without any value."""
        parts = [self.columns(x[start : start + 2048]) @ self.axes for start in range(0, len(x), 2048)]
        return np.where(np.isnan(x).all(1, keepdims=True), np.nan, np.vstack(parts))


def views_of(x: np.ndarray, axes: int | None, seed: int) -> list[View]:
    """The plain view, and that of the square roots if there are enough columns."""
    x = x[np.random.default_rng(seed).permutation(len(x))[:MOST_ROWS]].astype(float)
    count = axes or max(min(AXES, len(x) // ROWS_FOR_AN_AXIS), 1)
    return [_view(x, count, is_rooted, seed) for is_rooted in (False, True)[: 1 + (x.shape[1] >= FEWEST_TO_NORMALISE)]]


def _view(x: np.ndarray, count: int, is_rooted: bool, seed: int) -> View:
    given = np.maximum((~np.isnan(x)).sum(0), 1)
    size = np.sqrt(np.nansum(np.abs(x), 0) / given) if is_rooted else np.empty(0)
    raw = View(
        fill=np.nansum(x, 0) / given,
        size=np.where(size > 0, size, np.inf),
        centre=np.zeros(1),
        scale=np.ones(1),
        axes=np.empty(0),
    )
    columns = raw.columns(x)
    centre, deviation = columns.mean(0), columns.std(0)
    scale = np.where(deviation > 1e-12 * np.abs(centre), deviation, np.inf)
    _, singular, axes = randomized_svd(
        ((columns - centre) / scale).astype(np.float32), min(count, *x.shape), n_oversamples=40, random_state=seed
    )
    return replace(raw, centre=centre, scale=scale, axes=axes[singular > EMPTY * singular[0]].T.astype(float))
