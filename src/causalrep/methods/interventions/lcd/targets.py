"""Which environment hits which latent, and the causal order, for a given encoder."""

from __future__ import annotations

from functools import cache

import numpy as np

from causalrep.measure.mixing.moments import Moments
from causalrep.methods.interventions.lcd.judging import Costs
from causalrep.methods.interventions.lcd.likelihood import Design

# Up to this many latents, each is tried at every place in the order; above it, next to its own.
FEW_LATENTS = 10


def relabel(
    latents: Moments, order: list[int], hard: bool, active: np.ndarray, costs: Costs
) -> tuple[np.ndarray, list[int]]:
    """The best hits [environment, latent] and order, starting from this order."""
    scatter = np.empty((len(latents.rows), latents.size + 1, latents.size + 1))  # the last variable is a constant
    scatter[:, :-1, :-1], scatter[:, -1, -1] = latents.second, 1
    scatter[:, -1, :-1] = scatter[:, :-1, -1] = latents.means
    scatter *= latents.rows[:, None, None]

    @cache
    def local(latent: int, before: frozenset[int]) -> tuple[float, np.ndarray]:
        variables = np.array([-1, *before, latent])
        return _regimes(scatter[:, variables[:, None], variables], hard, active, costs)

    def score(order: list[int]) -> float:
        return sum(local(latent, frozenset(order[:place]))[0] for place, latent in enumerate(order))

    reach, best = len(order) if len(order) <= FEW_LATENTS else 1, score(order)
    for _ in range(len(order)):
        before = best
        for latent in list(order):
            place, others = order.index(latent), [other for other in order if other != latent]
            for new_place in range(max(place - reach, 0), min(place + reach + 1, len(order))):
                trial = [*others[:new_place], latent, *others[new_place:]]
                # Orders that differ in unrelated latents differ by chance, which must not keep the search going.
                if (value := score(trial)) < best - costs.group(1) / 2:
                    order, best = trial, value
        if best == before:
            break
    hits = [local(latent, frozenset(order[: order.index(latent)]))[1] for latent in range(len(order))]
    return np.column_stack(hits), order


def _regimes(scatter: np.ndarray, hard: bool, active: np.ndarray, costs: Costs) -> tuple[float, np.ndarray]:
    """One latent's score and hits, from each environment's scatter of a constant, the regressors and the latent."""
    slopes, hit = scatter.shape[1] - 2, np.arange(len(scatter)) > 0
    own = (
        _deviance(scatter[:, [0, -1]][:, :, [0, -1]]) + costs.hit() if hard else _deviance(scatter) + costs.hit(slopes)
    )
    for _ in range(4):
        usual = scatter[~hit].sum(0)
        apart = own if hard else np.minimum(own, _with_usual_slopes(scatter, usual) + costs.hit())
        # The usual regime with each hit environment added, or each other one taken out.
        sign = np.where(hit, 1, -1) * (np.arange(len(hit)) > 0)
        pooled = _deviance(usual + sign[:, None, None] * scatter)
        gains = sign * (pooled - pooled[0]) - apart
        wanted = (gains > 0) & (sign != 0)
        # An environment that shows no change on the whole may join a latent, but not bring one about.
        wanted &= (wanted & active).any()
        if (wanted == hit).all():
            break
        hit = wanted
    return float(_deviance(scatter[~hit].sum(0)[None])[0] + apart[hit].sum()), hit


def _deviance(scatter: np.ndarray) -> np.ndarray:
    """Of the regression of the last variable on the others."""
    rows = scatter[:, 0, 0]
    return rows * np.log(np.linalg.cholesky(scatter)[:, -1, -1] ** 2 / rows)


def _with_usual_slopes(scatter: np.ndarray, usual: np.ndarray) -> np.ndarray:
    residual = np.linalg.solve(usual, np.eye(len(usual))[-1])
    residual /= residual[-1]
    rows, moment = scatter[:, 0, 0], scatter @ residual
    return rows * np.log(moment @ residual / rows - (moment[:, 0] / rows) ** 2)


def as_noises(latents: Moments, design: Design, order: list[int]) -> np.ndarray:
    """The map that replaces each latent which the design treats as a noise by its usual residual."""
    mapping = np.eye(latents.size)
    usual = latents.pooled(~design.hits.T)[2]
    for place, latent in enumerate(order):
        if not (design.hard and design.targeted[latent]):
            before = order[:place]
            mapping[latent, before] = -np.linalg.solve(
                usual[latent][np.ix_(before, before)], usual[latent][before, latent]
            )
    return mapping
