"""How well a fit describes the environments, and what its parts cost."""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy.special import chdtrc, chdtri

from causalrep.measure.mixing.moments import Moments
from causalrep.methods.interventions.lcd.likelihood import Design, Fit
from causalrep.stats import Test

# Exact fit is rejected at this level, provided that deviance/df also exceeds what the reduction of noisy columns
# or counts to a few scores can account for.
MISFIT_LEVEL, SLACK = 0.002, 1.3
# From here on, more of the deviance is misfit than is chance.
GROSS = 2.0
# A prior for the single targets of the theory: each further one costs this many hits more.
FURTHER_TARGET = 2


def goodness(fit: Fit) -> Test:
    """Against a free mean and covariance in every environment, allowing for noise, heavy tails and few rows."""
    moments, (means, covariances) = fit.moments.mapped(fit.encoder), fit.implied()
    df = fit.design.df()
    return corrected(deviances(moments, means, covariances).sum(), df, moments)


def undiluted_goodness(fit: Fit) -> Test:
    """As `goodness`, but environments that change little cannot make up for the misfit of those that change much."""
    moments, size, (_, members, regressors) = fit.moments.mapped(fit.encoder), fit.moments.size, fit.design.regimes
    own = (2 + regressors[size:].sum(1)) @ members[size:]
    return undiluted(deviances(moments, *fit.implied()), size * (size + 3) // 2 - own, fit.design.df(), moments)


def undiluted(each: np.ndarray, free: np.ndarray, df: int, moments: Moments) -> Test:
    """The plain test or, if its verdict is worse, one that weighs each environment by how much it changes.

    An idle environment fits any model, so enough of them bring any deviance/df down to one.

    Args:
        each: (environments,) deviances.
        free: (environments,) the moments less the parameters that are an environment's own.
        df: Of all together, so less the shared parameters too.
        moments: What was fitted.
    """
    plain, changed = corrected(each.sum(), df, moments), np.logical_or(*moments.changed())
    weights = np.add(*moments.changes) * changed
    if not weights.any():
        return plain
    weights[0] = np.average(weights, weights=weights)
    # The environments that change are those that pay for the shared parameters.
    left = np.maximum(free - (free.sum() - df) / np.count_nonzero(weights), 0)
    if not weights @ left:
        return plain
    ratio = weights @ each / (weights @ (left + moments.small_sample_excess())) / moments.tails
    effective = int((weights @ left) ** 2 / (weights**2 @ left))  # Satterthwaite
    weighted = Test.chi_square(ratio * effective, effective)
    return max(plain, weighted, key=lambda test: (is_gross(test), not fits(test)) if test.df > 0 else (False, False))


def deviances(moments: Moments, means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Each environment's, under these means and noise-free covariances."""
    errors, model, seen = moments.means - means, covariances + moments.noise, moments.covariances + moments.noise
    traces = np.trace(np.linalg.solve(model, seen + errors[:, :, None] * errors[:, None, :]), axis1=1, axis2=2)
    return moments.rows * (traces - moments.size + np.linalg.slogdet(model)[1] - np.linalg.slogdet(seen)[1])


def corrected(deviance: float, df: int, moments: Moments) -> Test:
    expected = df + moments.small_sample_excess().sum()
    return Test.chi_square(deviance * max(df, 0) / max(expected, 1) / moments.tails, df)


def fits(test: Test) -> bool:
    return test.p_value > MISFIT_LEVEL or test.statistic < SLACK * test.df


def is_gross(test: Test) -> bool:
    return not fits(test) and test.statistic > GROSS * test.df


def dispersion(fit: Fit) -> float:
    """By how much deviances exceed their χ² scale here, from misfit, noise or heavy tails."""
    df = fit.design.df()
    return max(fit.deviance / df if df > 0 else 1.0, fit.moments.tails)


class Costs:
    """A lone parameter costs ln N + 2 ln m. A group costs the deviance that is as unlikely by chance."""

    def __init__(self, moments: Moments, inflation: float = 1.0) -> None:
        self.inflation = inflation
        self.level = float(chdtrc(1, np.log(moments.rows.sum()) + 2 * np.log(moments.size)))
        self.picking = 2 * float(np.log(len(moments.rows)))

    def group(self, parameters: int) -> float:
        return self.inflation * _quantile(int(parameters), self.level)

    def hit(self, slopes: int = 0) -> float:
        return self.group(2 + slopes) + self.inflation * self.picking

    def hits(self, design: Design) -> float:
        """An experiment aims at one thing, and a second target can stand in for several edges, so it costs more."""
        each = design.hits.sum(1)
        return float(each.sum() + FURTHER_TARGET * np.maximum(each - 1, 0).sum()) * self.hit()

    def edges(self, design: Design) -> dict[tuple[int, int], tuple[np.ndarray, float]]:
        """For each edge (child, parent), its parents and its cost. The untargeted latents count as one parent, -1."""
        regimes = np.ones(len(design.parents), int) if design.hard else design.hits.sum(0)
        untargeted, edges = np.flatnonzero(~design.targeted), {}
        for child, parent in np.argwhere(design.parents).tolist():
            parents = untargeted if parent in untargeted else np.array([parent])
            edges[child, -1 if parent in untargeted else parent] = parents, self.group(len(parents) * regimes[child])
        return edges

    def score(self, fit: Fit) -> float:
        return fit.deviance + self.hits(fit.design) + sum(cost for _, cost in self.edges(fit.design).values())


@cache
def _quantile(df: int, level: float) -> float:
    return float(chdtri(df, level))
