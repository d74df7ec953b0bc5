"""The check for hidden common causes: each arrow against a model in which its two ends share one instead.

A hard intervention on either end cuts the common cause off, whereas an arrow survives one on its parent. A tilt of the
encoder hides most of that difference, so both models are fitted afresh with the encoder free.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np
from scipy.optimize import least_squares

from causalrep.errors import listing
from causalrep.methods.interventions.lcd.likelihood import Fit
from causalrep.result import Check

# Each arrow takes a fit, whose cost grows with the sixth power of the latents, so only the nearest take part. The
# weakest arrows are tried: so many, or one for each latent.
MOST_LATENTS, MOST_ARROWS, MOST_STEPS = 8, 6, 12
# Noise and confounding too slight to show leave false arrows of under this standardised weight.
SLIGHT_WEIGHT = 0.15
# Twice the logarithm of odds of 20 to 1, which a slight arrow must have in its favour. Another need only fit as well.
# An arrow with such odds against it loses its head.
CLEAR_ODDS = 6.0

UNDER_SOFT = Check(
    "hidden_causes",
    "untestable",
    None,
    "No two latents are assumed to share a cause that the columns do not show. Soft interventions could give the very "
    "same data, so such a cause would pass for ancestor relations or further targets.",
)


def check_hidden_causes(fit: Fit, names: Sequence[str]) -> Iterator[Check]:
    design = fit.design
    if not design.hard:
        yield UNDER_SOFT
        return
    arrows = [(child, parent) for child, parent in np.argwhere(design.parents & design.targeted).tolist()]
    if not arrows:
        return
    sizes, among = np.abs(fit.coefficients), cache(partial(_Models, fit))
    tried, odds = sorted(arrows, key=lambda arrow: sizes[arrow])[: max(MOST_ARROWS, len(names))], {}
    for child, parent in tried:
        models = among(near := _nearest(fit, child, parent))
        misfit = models.misfit((near.index(child), near.index(parent)))
        odds[child, parent] = (misfit - models.as_found) / fit.moments.tails
    if doubtful := [arrow for arrow in tried if odds[arrow] < CLEAR_ODDS * (sizes[arrow] < SLIGHT_WEIGHT)]:
        pairs = tuple((names[parent], names[child]) for child, parent in doubtful)
        message = (
            f"A hidden common cause would explain {listing(map(' -> '.join, pairs))} about as "
            "well as an arrow, or better. Collect more rows, or intervene on the parent in a second way."
        )
        ends = tuple(name for name in names if any(name in pair for pair in pairs))
        refuted = tuple(pair for pair, arrow in zip(pairs, doubtful) if odds[arrow] < -CLEAR_ODDS)
        yield Check("hidden_causes", "warn", min(odds.values()), message, latents=ends, arrows=refuted)
    else:
        yield Check("hidden_causes", "pass", min(odds.values()), "No arrow tried fits better as a hidden common cause.")


def _nearest(fit: Fit, child: int, parent: int) -> tuple[int, ...]:
    """An arrow's ends, and the latents that are most strongly linked to those already taken."""
    weights, near = np.abs(fit.coefficients[: fit.moments.size]), [child, parent]
    while len(near) < min(MOST_LATENTS, len(weights)):
        links = (weights + weights.T)[near] / np.maximum(np.arange(len(near)), 1)[:, None]
        near.append(max((i for i in range(len(weights)) if i not in near), key=lambda i: links[:, i].sum()))
    return tuple(sorted(near))


class _Models:
    """Of some latents' covariances, less the effects of all others, in the control and under each set of targets."""

    def __init__(self, fit: Fit, near: tuple[int, ...]) -> None:
        latents, own = fit.moments.mapped(fit.encoder), np.array(near)
        self.parents, self.weights = fit.design.parents[np.ix_(own, own)], fit.coefficients[np.ix_(own, own)]
        self.hits, group = np.unique(fit.design.hits[:, own], axis=0, return_inverse=True)
        # Of the environments on one set of targets, each has variances of its own, so the largest stands for them.
        kept = [max(np.flatnonzero(group == k), key=lambda e: latents.rows[e]) for k in range(len(self.hits))]
        to_noises = fit.residuals[fit.design.regime_of()[np.ix_(kept, own)]]
        alone = np.linalg.solve(to_noises[:, :, own], to_noises)
        self.rows, self.covariances = latents.rows[kept], alone @ latents.covariances[kept] @ alone.mT
        self.whiteners = np.linalg.inv(np.linalg.cholesky(self.covariances + alone @ latents.noise[kept] @ alone.mT))
        self.as_found = self.misfit(None)

    def misfit(self, confounded: tuple[int, int] | None) -> float:
        """The generalised least-squares χ², with a covariance between two noises in place of this (child, parent)."""
        size, parents = self.hits.shape[1], self.parents.copy()
        eye, shared = np.eye(size), np.zeros(self.covariances.shape)
        if confounded:
            child, parent = confounded
            parents[confounded] = False
            shared[:, child, parent] = shared[:, parent, child] = ~self.hits[:, [child, parent]].any(1)
        usual = eye - self.weights
        variances = [(usual @ self.covariances[0] @ usual.T).diagonal(), self.covariances.diagonal(0, 1, 2)[self.hits]]
        parts = [np.zeros(size * (size - 1)), -usual[parents], np.log(variances[0]), np.log(variances[1])]
        ends, scale = np.cumsum([len(part) for part in parts]), np.sqrt(self.rows / 2)[:, None, None]

        def residuals(points: np.ndarray) -> np.ndarray:
            """For many parameter vectors at once, so that a Jacobian is one call."""
            tilts, slopes, usual_logs, own_logs, covariance = np.split(points, ends, axis=1)
            mixing, weights = np.tile(eye, (len(points), 1, 1)), np.zeros((len(points), size, size))
            logs = np.repeat(usual_logs[:, None], len(self.hits), axis=1)
            mixing[:, eye == 0], weights[:, parents], logs[:, self.hits] = tilts, slopes, own_logs
            noises = np.exp(np.clip(logs, -30, 30))[..., None] * eye + covariance[:, :, None, None] * shared
            effects = self.whiteners @ mixing[:, None] @ np.linalg.inv(eye - weights[:, None] * ~self.hits[:, :, None])
            seen = self.whiteners @ self.covariances @ self.whiteners.mT
            return (scale * (effects @ noises @ effects.mT - seen)).reshape(len(points), -1)

        def jacobian(point: np.ndarray, step: float = 1e-7) -> np.ndarray:
            values = residuals(np.vstack([point, point + step * np.eye(len(point))]))
            return (values[1:] - values[0]).T / step

        start = np.concatenate([*parts, [0.0]])
        found = least_squares(lambda x: residuals(x[None])[0], start, jacobian, ftol=1e-3, max_nfev=MOST_STEPS)
        return float(2 * found.cost)
