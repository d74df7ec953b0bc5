"""One concept given others, by splines and their products: quick enough to score thousands of parent sets."""

from __future__ import annotations

from collections.abc import Collection
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, xlogy
from sklearn.linear_model import LogisticRegression

from causalrep.stats.independence import standardised

# Quantiles, coarse before fine. A curve has three terms: a parabola, the coarse spline and the fine one.
KNOTS = (0.5, 0.25, 0.75, 0.375, 0.625, 0.125, 0.875, 0.04, 0.96)
CURVES = (slice(1, 2), slice(2, 6), slice(6, 12))
COARSE = 3  # of one label's terms: the line, the parabola and the coarse spline
# The degrees of two parents in their products, beyond the plain product.
SURFACE = ((1, 2), (2, 1), (2, 2), (1, 3), (3, 1))
# Deviance a row that a parent must gain: a partial correlation of 0.1. Splines' own error fakes weaker ones.
WEAKEST = 0.01
# A label with at most this many values is discrete, and the shape of its noise says nothing.
MOST_LEVELS = 10
RIDGE = 1e-8


class Term(NamedTuple):
    causes: frozenset[int]
    columns: list[int]
    is_linear: bool


class Fit(NamedTuple):
    parents: list[int]
    columns: tuple[int, ...]
    is_linear: bool


class Regressions:
    """Of labels (rows, concepts) without gaps. Terms are chosen by BIC."""

    def __init__(self, labels: np.ndarray) -> None:
        self.rows, self.size = labels.shape
        self.labels, self.penalty = standardised(labels), float(np.log(self.rows))
        self.levels = np.array([len(np.unique(column)) for column in labels.T])
        splines = [_splines(column, levels) for column, levels in zip(self.labels.T, self.levels)]
        # Column j is label j itself.
        blocks = [({j}, self.labels[:, [j]]) for j in range(self.size)]
        blocks += [({j}, own[:, span]) for j, own in enumerate(splines) for span in CURVES if own[:, span].size]
        for (i, left), (j, right) in combinations(enumerate(splines), 2):
            higher = [left[:, a - 1] * right[:, b - 1] for a, b in SURFACE if a <= len(left.T) and b <= len(right.T)]
            blocks += [({i, j}, np.column_stack(part)) for part in ([left[:, 0] * right[:, 0]], higher) if part]
        self.features = standardised(np.hstack([block for _, block in blocks]))
        self.gram = self.features.T @ self.features / self.rows + RIDGE * np.eye(self.features.shape[1])
        self.starts = np.cumsum([0, *(block.shape[1] for _, block in blocks)])
        self.terms = [
            Term(frozenset(causes), list(range(self.starts[n], self.starts[n + 1])), n < self.size)
            for n, (causes, _) in enumerate(blocks)
        ]
        self._deviances: dict[tuple[int, tuple[int, ...]], float] = {}
        self._choices: dict[tuple[int, frozenset[int], frozenset[int]], list[Term]] = {}

    def fit(self, child: int, offered: Collection[int], forced: Collection[int] = ()) -> Fit:
        """Start from all the lines, so that paths which cancel hide nothing; add curves; drop what is idle."""
        terms = self._chosen(child, frozenset(offered), frozenset(forced))
        parents = sorted(_parents(terms, frozenset(forced)))
        fit = Fit(parents, tuple(sorted(_columns(terms))), all(term.is_linear for term in terms))
        if self.levels[child] > 2:
            return fit
        # Least squares takes the logistic curve itself for a bend.
        return min(Fit(parents, tuple(parents), True), fit, key=lambda other: self.score(child, other))

    def score(self, child: int, fit: Fit) -> float:
        """The deviance with BIC's penalty, up to a constant of the child's."""
        if (child, fit.columns) not in self._deviances:
            self._deviances[child, fit.columns] = self._deviance(child, fit)
        cost = self.penalty * len(fit.columns) + max(WEAKEST * self.rows - self.penalty, 0) * len(fit.parents)
        return self._deviances[child, fit.columns] + cost

    def residual(self, child: int, fit: Fit) -> np.ndarray:
        used = list(fit.columns)
        weights = np.linalg.solve(self.gram[np.ix_(used, used)], self.gram[used, child])
        return self.labels[:, child] - self.features[:, used] @ weights

    def noise(self, child: int, parents: Collection[int]) -> tuple[np.ndarray, np.ndarray]:
        """The residual, and the features that it is left by: with the faint bends too that BIC does not pay for.

        A sharp-edged noise shows even those, and they would pass for dependence.
        """
        fit = self.fit(child, parents, parents)
        curves = [[term for term in self.terms if term.causes == {j}][:COARSE] for j in parents]
        used = tuple(sorted({*fit.columns}.union(*map(_columns, curves))))
        return self.residual(child, fit._replace(columns=used)), self.features[:, list(used)]

    def _deviance(self, child: int, fit: Fit) -> float:
        if self.levels[child] == 2:
            is_high, features = self.labels[:, child] > 0, self.features[:, list(fit.columns)]
            probability = np.full(self.rows, is_high.mean())
            if fit.columns:
                model = LogisticRegression(C=10, solver="newton-cholesky").fit(features, is_high)
                probability = model.predict_proba(features)[:, 1]
            return float(-2 * np.log(np.where(is_high, probability, 1 - probability) + 1e-12).sum())
        residual = self.residual(child, fit)
        shape = _shape_gain(residual) if self.levels[child] > MOST_LEVELS else 0.0
        return float(self.rows * np.log(residual.var() + RIDGE) - shape)

    def _left(self, child: int, terms: list[Term]) -> float:
        used = _columns(terms)
        cross = self.gram[used, child]
        return float(max(self.gram[child, child] - cross @ np.linalg.solve(self.gram[used][:, used], cross), RIDGE))

    def _cost(self, child: int, terms: list[Term], forced: frozenset[int]) -> float:
        each_parent = max(WEAKEST * self.rows - self.penalty, 0)
        cost = self.penalty * len(_columns(terms)) + each_parent * len(_parents(terms, forced))
        return float(self.rows * np.log(self._left(child, terms)) + cost)

    def _chosen(self, child: int, offered: frozenset[int], forced: frozenset[int]) -> list[Term]:
        """A product with a bystander can stand in for a parent's own curve, so grow anew without each one in a bend."""
        if (child, offered, forced) not in self._choices:
            terms = self._pruned(child, self._grown(child, offered), forced)
            parents, bent = _parents(terms, forced), _parents([term for term in terms if not term.is_linear], forced)
            candidates = [self._pruned(child, self._grown(child, parents - {j}), forced) for j in sorted(bent - forced)]
            best = min([terms, *candidates], key=lambda own: self._cost(child, own, forced))
            self._choices[child, offered, forced] = (
                best if best is terms else self._chosen(child, _parents(best, forced), forced)
            )
        return self._choices[child, offered, forced]

    def _grown(self, child: int, offered: frozenset[int]) -> list[Term]:
        terms, widths = [self.terms[j] for j in sorted(offered)], np.diff(self.starts)
        is_open = np.array([term.causes <= offered and not term.is_linear for term in self.terms])
        while is_open.any() and len(used := _columns(terms)) < self.rows / 4:
            weights = np.linalg.solve(self.gram[used][:, used], self.gram[used])
            cross, left = self.gram[child] - weights[:, child] @ self.gram[used], self._left(child, terms)
            own = np.maximum(1 - (weights * self.gram[used]).sum(0), 1e-4)
            # Column by column, which is close enough to pick the term to try.
            promise = self.rows * np.add.reduceat(cross**2 / own, self.starts[:-1]) / left - self.penalty * widths
            if promise[best := int(np.where(is_open, promise, -np.inf).argmax())] <= 0:
                break
            is_open[best] = False
            if self.rows * np.log(left / self._left(child, [*terms, self.terms[best]])) > self.penalty * widths[best]:
                terms.append(self.terms[best])
        return terms

    def _pruned(self, child: int, terms: list[Term], forced: frozenset[int]) -> list[Term]:
        """Drop a term, or a parent with all its terms, while that lowers the score."""
        while True:
            candidates = [
                [term for term in terms if j not in term.causes] for j in sorted(_parents(terms, forced) - forced)
            ]
            candidates += [[term for term in terms if term is not curve] for curve in terms if not curve.is_linear]
            if (best := min([terms, *candidates], key=lambda own: self._cost(child, own, forced))) is terms:
                return terms
            terms = best


def _parents(terms: list[Term], forced: frozenset[int]) -> frozenset[int]:
    return forced.union(*(term.causes for term in terms))


def _columns(terms: list[Term]) -> list[int]:
    return [column for term in terms for column in term.columns]


def _splines(x: np.ndarray, levels: int) -> np.ndarray:
    """A cubic spline's basis (rows, up to 12), orthonormal, with the line first."""
    knots = dict.fromkeys(np.quantile(x, KNOTS))
    powers = [x**0, x, x**2, x**3, *(np.maximum(x - knot, 0) ** 3 for knot in knots if x.min() < knot < x.max())]
    return np.linalg.qr(np.column_stack(powers[: max(levels, 2)]))[0][:, 1:] * np.sqrt(len(x))


def _shape_gain(residual: np.ndarray) -> float:
    """The deviance that a histogram gains on a Gaussian, less twice what chance gives.

    Without it, a line with uniform noise would score best backwards, where it looks like a curve.
    """
    bins = int(np.clip(np.sqrt(len(residual)), 8, 40))
    counts = np.bincount(np.searchsorted(ndtri(np.arange(1, bins) / bins), standardised(residual)), minlength=bins)
    return max(float(2 * xlogy(counts, counts * bins / len(residual)).sum()) - 2 * bins, 0.0)
