"""The count model, and the scores of cells under it: log mean = size + intercept + loadings z + effects terms.

Counts are negative binomial, with variance mean + dispersion * mean². Each cell's size is free.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from causalrep.measure.mixing import algebra
from causalrep.measure.mixing.factors import FactorModel, Scored
from causalrep.measure.mixing.sample import without_gaps

SINGLE = np.float32
NEWTON_STEPS = 25
# Mean squared change of the log rates in a last step. Newton's method leaves an error of about its square.
SETTLED = 5e-3
LONGEST_STEP = 2.0
LOG_MEAN_RANGE = (-30, 25)


class CountFactors(FactorModel):
    """A negative-binomial factor model of the genes' log rates."""

    dtype = SINGLE

    intercepts: np.ndarray
    dispersions: np.ndarray
    depth: np.ndarray  # (1,): the median library size
    # Newton's method starts a cell's factors from this regression on its log counts and its covariate terms.
    start: np.ndarray
    start_offset: np.ndarray
    start_effects: np.ndarray

    def scorer(self) -> Scorer:
        return Scorer(self)

    def extended(self, directions: np.ndarray, information: np.ndarray) -> Self:
        # A rare gene's share of a direction is mostly error, which dividing by its small information would magnify.
        loadings = directions * (np.sqrt(information) / (information + np.median(information)))[:, None]
        loadings -= np.average(loadings, axis=0, weights=information)
        loadings /= np.sqrt(information @ loadings**2)
        more = (0, directions.shape[1])
        return replace(
            self,
            loadings=np.hstack([self.loadings, loadings]),
            start=np.pad(self.start, ((0, 0), more)),
            start_offset=np.pad(self.start_offset, more),
            start_effects=np.pad(self.start_effects, ((0, 0), more)),
        )

    def moved(self, values: np.ndarray, terms: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Expected counts with each cell's own total. Genes too rare to be modelled keep their counts."""
        scorer, counts = self.scorer(), values[:, self.used]
        state = scorer.mode(counts.astype(SINGLE), terms)[0]
        state[:, 1:] += np.nan_to_num(change)
        means = scorer.means(state, terms).astype(float)
        expected = np.maximum((means * ~np.isnan(counts)).sum(1), 1e-300)
        values = values.copy()
        values[:, self.used] = means * (np.nansum(counts, 1) / expected)[:, None]
        return values


class Slopes(NamedTuple):
    """Derivatives of each count's log likelihood by its log mean; zero where it is missing."""

    gradient: np.ndarray
    expected: np.ndarray  # Fisher's information
    curvature: np.ndarray  # the observed information


def logs(counts: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Log counts at a common library size: a biased view of the rates, good only to start from."""
    counts = without_gaps(counts)[0]
    scaled = counts * (depth / np.maximum(counts.sum(1, keepdims=True), 1e-6)).astype(SINGLE)
    scaled += 1
    return np.log(scaled, out=scaled)


class Scorer:
    """A cell's state is its size and then its factors."""

    def __init__(self, model: CountFactors) -> None:
        self.model, self.count = model, model.loadings.shape[1]
        self.design = np.column_stack([np.ones(len(model.loadings)), model.loadings]).astype(SINGLE)
        self.coefficients = np.vstack([self.design.T, model.intercepts, model.effects]).astype(SINGLE)
        self.reach = np.abs(self.design).max(0)
        self.outer = algebra.packed_outer(self.design)
        self.dispersions = model.dispersions.astype(SINGLE)
        self.prior = np.diag([1e-6] + [1.0] * self.count)

    def means(self, state: np.ndarray, terms: np.ndarray) -> np.ndarray:
        predictor = np.column_stack([state, np.ones(len(state)), terms]).astype(SINGLE) @ self.coefficients
        return np.exp(np.clip(predictor, *LOG_MEAN_RANGE, out=predictor), out=predictor)

    def slopes(self, counts: np.ndarray, state: np.ndarray, terms: np.ndarray) -> Slopes:
        means = self.means(state, terms)
        inflation = means * self.dispersions
        inflation += 1
        gradient = counts - means
        gradient /= inflation
        means /= inflation
        if np.isnan(gradient.min(initial=0)):
            gaps = np.isnan(gradient)
            gradient[gaps] = means[gaps] = 0
        curvature = np.multiply(gradient, self.dispersions, out=inflation)
        curvature += 1
        curvature *= means
        return Slopes(gradient, means, curvature)

    def derivatives(self, slopes: Slopes) -> tuple[np.ndarray, np.ndarray]:
        """The likelihood's gradient and information for each cell's state."""
        return slopes.gradient @ self.design, algebra.unpack(slopes.curvature @ self.outer, self.count + 1)

    def damped(self, step: np.ndarray) -> np.ndarray:
        """Far from the mode a full Newton step on an exponential overshoots."""
        longest = np.abs(step) @ self.reach  # a bound, which spares most cells the product with every gene
        far = longest > LONGEST_STEP
        longest[far] = np.abs(step[far].astype(SINGLE) @ self.design.T).max(1)
        return step / np.maximum(1, longest / LONGEST_STEP)[:, None]

    def sized(self, counts: np.ndarray, factors: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """The states with these factors whose expected totals are the cells' own."""
        state = np.column_stack([np.zeros(len(counts)), factors])
        counts, gaps = without_gaps(counts)
        means = self.means(state, terms)
        expected = (means if gaps is None else means * ~gaps).sum(1)
        state[:, 0] = np.log(np.maximum(counts.sum(1), 1e-3) / np.maximum(expected, 1e-12))
        return state

    def mode(self, counts: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A state near each cell's posterior mode, and the derivatives there. No cell affects another."""
        model = self.model
        start = logs(counts, model.depth) @ model.start + model.start_offset + terms @ model.start_effects
        state = self.sized(counts, start, terms)
        gradient, information = np.empty_like(state), np.empty((*state.shape, self.count + 1))
        active = np.arange(len(counts))
        for _ in range(NEWTON_STEPS):
            own = counts if len(active) == len(counts) else counts[active]
            gradient[active], information[active] = self.derivatives(self.slopes(own, state[active], terms[active]))
            pull = gradient[active] - state[active] @ self.prior
            step = algebra.solve(information[active] + self.prior, pull)
            moving = (step * pull).sum(1) > SETTLED * (information[active, 0, 0] + 1)
            active, step = active[moving], self.damped(step[moving])
            if not len(active):
                break
            state[active] += step
            gradient[active] -= algebra.times(information[active], step)
        return state, gradient, information

    def __call__(self, values: np.ndarray, terms: np.ndarray, residuals: bool) -> Scored:
        """One step from the mode with the prior all but removed, which undoes its shrinkage and cannot diverge."""
        counts = values.astype(SINGLE, copy=False)
        state, gradient, information = self.mode(counts, terms)
        weak = algebra.WEAK_PRIOR * self.prior
        inverse = np.linalg.inv(information + weak)
        step = algebra.times(inverse, gradient - state @ weak)
        errors = (inverse - inverse @ weak @ inverse)[:, 1:, 1:]
        scored = Scored((state + step)[:, 1:], np.asarray((counts > 0).any(1)), errors)
        if not residuals:
            return scored
        slopes = self.slopes(counts, state, terms)
        left = slopes.gradient - slopes.curvature * (step.astype(SINGLE) @ self.design.T)
        return scored._replace(gradient=left, weights=slopes.expected)
