"""Columns that were computed from others: a scale's total or mean, exact or rounded.

A total shares its items' noise, which no model allows for. In any such relation it has the largest standardised
weight, and so the highest variance inflation, which tells it from its items whatever their names and order.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from causalrep.core.method import Method
from causalrep.errors import listing
from causalrep.stats.gaps import fill_in
from causalrep.study import Study
from causalrep.study.columns.rounding import decimal_step

# Among more columns than a graph of columns can have, one total carries little weight.
MOST_COLUMNS = 500
# So many rows show a weight to a few percent.
MOST_ROWS, FEWEST_ROWS = 4000, 20
# A column is looked at if the others leave less of its variance than this, as even a mean in whole numbers does.
SUSPECT = 0.4
# Shares of variance: what arithmetic leaves of an exact sum, and less than rating items leave of any measurement.
EXACT, NEARLY_EXACT = 1e-4, 0.01
# The share of rows, at each end, in which a total may have been computed wrongly.
SLIPS = 0.005
RIDGE, MOST_GAPS_TO_FILL = 1e-8, 30


def totals(study: Study, method: Method) -> dict[str, str]:
    """Each total with the reason for leaving it out. If most columns are sums of the rest, they are a mixing."""
    if study.domain_column is not None:
        return {name: why for *_, domain in study.domains() for name, why in totals(domain, method).items()}
    if study.roles.counts or study.pictures is not None or study.is_sparse:
        return {}
    if not 3 <= len(study.columns) <= MOST_COLUMNS:
        return {}
    source = _Matrix.of(study) if study.covariance is not None else _Rows.of(study, method.needs_full_rank)
    if source is None:
        return {}
    matrix, found = source.matrix, {}
    base, suspects, precision = _by_inflation(matrix)
    for j in reversed(suspects):
        weights = precision @ matrix[base, j]
        left = matrix[j, j] - weights @ matrix[base, j]
        chosen = source.parts(weights, left, precision.diagonal())
        parts = np.array(base)[chosen]
        if _stands_out(weights[chosen]) and len(parts := source.confirmed(j, parts, weights[chosen], left)):
            found[j] = f"a total or mean of {listing(study.names[k] for k in sorted(parts))}"
        elif left > EXACT:
            bordered = np.append(-weights, 1)
            base, precision = [*base, j], np.pad(precision, (0, 1)) + np.outer(bordered, bordered) / left
    return {study.names[j]: found[j] for j in sorted(found)} if len(found) < len(base) else {}


def _by_inflation(matrix: np.ndarray) -> tuple[list[int], list[int], np.ndarray]:
    """Take out the best explained column until none is suspect: the rest, those taken, and the rest's precision."""
    precision, suspects = np.linalg.inv(matrix), list[int]()
    while precision.diagonal().max() > 1 / SUSPECT:
        suspects.append(j := int(precision.diagonal().argmax()))
        precision = precision - np.outer(precision[j], precision[j] / precision[j, j])
    base = [j for j in range(len(matrix)) if j not in suspects]
    return base, suspects, np.linalg.inv(matrix[np.ix_(base, base)])


def _stands_out(weights: np.ndarray) -> bool:
    """Whether the parts, as keyed, agree, or many are simply added. Otherwise any of the columns may be the derived
    one, as with shares of a whole, or with a score before, a score after and their difference."""
    agree, are_added = weights @ weights < 0.9, len(weights) > 2 and (weights > 0).all() and weights.max() < 1
    return len(weights) > 1 and bool(agree or are_added)


@dataclass(frozen=True)
class _Matrix:
    """A given matrix, in which a total shows as a variance left that rounding can account for."""

    matrix: np.ndarray
    error: float  # the standard deviation of a correlation's rounding error

    @classmethod
    def of(cls, study: Study) -> _Matrix:
        assert study.covariance is not None
        variances = study.covariance.diagonal()
        error = decimal_step(study.covariance) / np.sqrt(12) / np.median(variances)
        values, vectors = np.linalg.eigh(study.covariance / np.sqrt(np.outer(variances, variances)))
        return cls((vectors * np.maximum(values, max(error / 10, RIDGE))) @ vectors.T, error)

    def parts(self, weights: np.ndarray, left: float, inflation: np.ndarray) -> np.ndarray:
        return np.abs(weights) > 0.02 + 4 * self.error * inflation

    def confirmed(self, j: int, parts: np.ndarray, weights: np.ndarray, left: float) -> np.ndarray:
        rounding = 3 * np.sqrt(2) * self.error * (1 + weights @ weights)
        are_alike = len(parts) > 2 and np.abs(weights).max() < 3 * np.abs(weights).min()
        return parts if left < EXACT + are_alike * min(rounding + NEARLY_EXACT / 2, 5 * NEARLY_EXACT) else parts[:0]


@dataclass(frozen=True)
class _Rows:
    """Rows, in which a total shows as a relation that holds up to rounding wherever no item was skipped."""

    matrix: np.ndarray
    values: np.ndarray
    std: np.ndarray
    is_rating: np.ndarray
    any_weights: bool  # whether a weighted sum counts too. Elsewhere that is what a mixing of latents looks like

    @classmethod
    def of(cls, study: Study, any_weights: bool) -> _Rows | None:
        values = study.take(study.spaced_rows).to_array()
        values = values[:: -(-len(values) // MOST_ROWS) or 1]
        is_whole = ~np.isnan(values).any(1)
        if is_whole.sum() >= 5 * len(study.columns) + FEWEST_ROWS:
            values = values[is_whole]
        if len(values) < len(study.columns) + FEWEST_ROWS:
            return None
        masked = np.ma.masked_invalid(values)
        std = masked.std(0).filled(0)
        standard = ((masked - masked.mean(0)) / np.where(std > 0, std, 1)).filled(np.nan)
        filled, identity = np.nan_to_num(standard), np.eye(len(std))
        # A total that is empty wherever an item is would look unrelated if its mean stood in.
        for _ in range(4 * (0 < np.isnan(values).sum(1).mean() < MOST_GAPS_TO_FILL)):
            filled = fill_in(standard, np.linalg.inv(filled.T @ filled / len(filled) + NEARLY_EXACT * identity))
        lengths = np.maximum(np.linalg.norm(filled, axis=0), RIDGE)
        matrix = np.where(identity, 1 + RIDGE, filled.T @ filled / np.outer(lengths, lengths))
        is_rating = np.array([column.kind != "continuous" for column in study.columns])
        return cls(matrix, values, std, is_rating, any_weights)

    def parts(self, weights: np.ndarray, left: float, inflation: np.ndarray) -> np.ndarray:
        errors = np.sqrt(max(left, 0) * inflation / (len(self.values) - len(weights)))
        return np.abs(weights) > np.maximum(3 * errors, 1e-3)

    def confirmed(self, j: int, parts: np.ndarray, weights: np.ndarray, left: float) -> np.ndarray:
        raw = weights / self.std[parts]
        alike = np.abs(raw) > np.quantile(np.abs(raw), 0.8) / 2
        if alike.sum() > 1 and self._is_plain_sum(j, parts[alike], np.sign(raw[alike])):
            return parts[alike]
        return parts if self.any_weights and self._is_weighted_sum(j, parts) else parts[:0]

    def _whole_rows(self, j: int, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = self.values[:, [j, *parts]]
        rows = rows[~np.isnan(rows).any(1)]
        return rows[:, 0], rows[:, 1:]

    def _is_plain_sum(self, j: int, parts: np.ndarray, signs: np.ndarray) -> bool:
        """Rounding has a hard bound, which noise has not."""
        total, items = self._whole_rows(j, parts)
        if len(total) < FEWEST_ROWS or len(np.unique(total)) < 3 or not (added := items @ signs).std():
            return False
        slope = np.cov(total, added, bias=True)[0, 1] / added.var()
        slope = next((usual for usual in (1, 1 / len(parts)) if abs(slope / usual - 1) < 0.1), slope)
        low, high = np.quantile(total - slope * added, [SLIPS, 1 - SLIPS])
        # A continuous item may have been rounded after it was added.
        steps = map(decimal_step, items.T[~self.is_rating[parts]])
        rounding = decimal_step(total) + abs(slope) * sum(step for step in steps if step < 1)
        return high - low <= 1.02 * rounding + np.sqrt(EXACT) * total.std()

    def _is_weighted_sum(self, j: int, parts: np.ndarray) -> bool:
        total, items = self._whole_rows(j, parts)
        if len(total) < len(parts) + FEWEST_ROWS:
            return False
        centred, items = total - total.mean(), items - items.mean(0)
        left = ((centred - items @ np.linalg.lstsq(items, centred)[0]) ** 2).sum() / (len(total) - len(parts) - 1)
        rounding = np.inf if self.is_rating[parts].all() else 1.5 * decimal_step(total) ** 2 / 12
        return left < np.clip(rounding, EXACT * total.var(), NEARLY_EXACT * total.var())
