"""What is left to say where no causal model is supported: the directions in which the environments differ."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from causalrep.measure.mixing.moments import LEVEL, Moments
from causalrep.methods.interventions.lcd.judging import corrected, deviances, undiluted, undiluted_goodness
from causalrep.methods.interventions.lcd.search import diagonalise
from causalrep.stats import Test

# Shifts are one direction if this share of a shift's square, or less, lies outside it (a cosine of 0.95).
OUTSIDE = 0.1


def shift_directions(moments: Moments) -> tuple[np.ndarray, np.ndarray]:
    """An encoder with one row for each distinct shift of the mean, strongest first, and the hits."""
    m, shifted = moments.size, moments.changed()[0]
    measured = Moments(moments.rows, moments.means, moments.covariances + moments.noise, 0 * moments.noise)
    # Environments that shift nothing sharpen the control.
    (rows,), (centre,), (covariance,) = measured.pooled(~shifted[None])
    whitener = np.linalg.inv(np.linalg.cholesky(covariance))
    shifts = (moments.means - centre) @ whitener.T
    weights = 1 / (1 / moments.rows + 1 / rows)
    strengths, critical = weights * (shifts**2).sum(1), chdtri(max(m - 1, 1), LEVEL / len(shifted))
    members: list[list[int]] = []
    hits = np.zeros((len(shifted), m), bool)

    def directions() -> np.ndarray:
        leading = [np.linalg.svd(np.sqrt(weights[own, None]) * shifts[own])[2][0] for own in members]
        return np.reshape(leading, (len(members), m))

    for k in sorted(np.flatnonzero(shifted).tolist(), key=lambda k: -strengths[k]):
        known, allowed = directions(), max(critical, OUTSIDE * strengths[k])
        outside = strengths[k] - weights[k] * (known @ shifts[k]) ** 2
        if len(known) and outside.min() < allowed:
            members[outside.argmin()].append(k)
            hits[k, outside.argmin()] = True
        elif len(known) < m and _outside_all(shifts[k], known) * weights[k] > critical:
            hits[k, len(members)] = True
            members.append([k])
        else:
            hits[k, _fewest_directions(shifts[k], known, allowed / weights[k])] = True
    return directions() @ whitener, hits[:, : len(members)]


def _outside_all(shift: np.ndarray, directions: np.ndarray) -> float:
    return float(((shift - directions.T @ np.linalg.lstsq(directions.T, shift)[0]) ** 2).sum())


def _fewest_directions(shift: np.ndarray, directions: np.ndarray, allowed: float) -> list[int]:
    chosen: list[int] = []
    while len(chosen) < len(directions) and _outside_all(shift, directions[chosen]) > allowed:
        others = (j for j in range(len(directions)) if j not in chosen)
        chosen.append(min(others, key=lambda j: _outside_all(shift, directions[[*chosen, j]])))
    return chosen


class ShiftModel(NamedTuple):
    """Each environment moves the mean, and changes the variance only along that shift, as when some cells escape."""

    goodness: Test
    share: float  # of all change beyond chance that it explains
    undiluted: Test  # `goodness`, as the check reports it


def shift_model(moments: Moments) -> ShiftModel:
    m, shifted, shares = moments.size, moments.changed()[0], moments.rows / moments.rows.sum()
    along = shifted[:, None, None] * moments.means[:, :, None] * moments.means[:, None, :]
    base, noise = moments.covariances[0], np.tensordot(shares, moments.noise, 1)
    for _ in range(3):
        duals = np.linalg.solve(base + noise, moments.means.T).T
        length = np.maximum(np.einsum("ki,ki->k", duals, moments.means), 1e-12)
        variance = np.einsum("ki,kij,kj->k", duals, moments.covariances + moments.noise, duals) / length
        stretch = ((np.maximum(variance, 1e-6) - 1) / length)[:, None, None] * along
        model, base = base + stretch, np.tensordot(shares, moments.covariances - stretch, 1)
        if np.linalg.eigvalsh(base)[0] <= 0:
            break
    others = len(shares) - 1
    left = deviances(moments, moments.means, model + noise - moments.noise)
    test = corrected(left.sum(), others * m * (m + 1) // 2 - int(shifted.sum()), moments)
    whole = np.add(*moments.changes).sum() - others * m * (m + 3) / 2
    share = float(1 - max(test.statistic - test.df, 0) / max(whole, 1e-9))
    return ShiftModel(test, share, undiluted(left, m * (m + 1) // 2 - shifted, int(test.df), moments))


def independent_changes(moments: Moments) -> tuple[np.ndarray, np.ndarray, Test]:
    """The encoder that makes the latents least correlated in every environment, their clear changes, and its fit."""
    active = np.logical_or(*moments.changed())
    fit = diagonalise(moments, active)
    latents = moments.mapped(fit.encoder)
    variances = latents.covariances.diagonal(0, 1, 2)
    change = moments.rows[:, None] * (latents.means**2 + variances - 1 - np.log(variances))
    # As large as the misfit is, a change must be larger by as much as chance could make it.
    inflation = max(fit.deviance / max(fit.design.df(), 1), moments.tails) * (1 + moments.rows / moments.rows[0])
    hits = active[:, None] & (change > inflation[:, None] * chdtri(2, LEVEL / change.size))
    order = np.argsort(-change.sum(0))
    return fit.encoder[order], hits[:, order], undiluted_goodness(fit)
