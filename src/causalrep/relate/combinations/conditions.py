"""The mean profile of the control, of each perturbation alone, and of the combinations that were run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from causalrep.core.model import Model
from causalrep.measure.programmes.expression import Expression, typical_expression
from causalrep.study import Study
from causalrep.study.design.arms import label_parts
from causalrep.study.design.controls import find_control
from causalrep.study.storage.block import dense, slabs_of

Members = Sequence[Sequence[int]]
# Fewer rows hardly show a mean, so such a combination is no test of a prediction, unless its singles have as few.
ROWS_OF_A_TEST = 10
# A few weights are known well enough from so many combinations, or from so many of their values.
MOST_TESTS, MOST_TESTED_VALUES = 1000, 5_000_000
# Of an effect never seen alone, in rows: it lies within some tens of standard deviations.
PRIOR_PRECISION = 0.01


class Conditions(Model):
    """The conditions are the control, then each perturbation alone, then the combinations."""

    control: str
    perturbations: list[str]
    combinations: list[list[int]]  # their places among the perturbations
    means: np.ndarray  # (conditions, columns)
    errors: np.ndarray  # their standard errors; NaN if no condition was repeated
    correlations: np.ndarray  # (1 + perturbations,) * 2 of those errors, where rows with several perturbations count
    unit: np.ndarray  # (columns,) what a difference in each is divided by, before columns are compared
    is_nonnegative: bool
    depth: float | None = None  # for counts, the library size to which each cell is scaled

    def name(self, members: Sequence[int]) -> str:
        return "+".join(self.perturbations[k] for k in members) or self.control

    def effects(self, members: Sequence[int]) -> np.ndarray:
        """Return the single effects (members, columns)."""
        return self.means[[1 + k for k in members]] - self.means[0]

    def additive(self, members: Members) -> np.ndarray:
        """Return the control plus the single effects (combinations, columns)."""
        return self.possible(self.means[0] + np.array([self.effects(own).sum(0) for own in members], float))

    def additive_variance(self, members: Sequence[int]) -> np.ndarray:
        """Return the sampling variance (columns,) of a sum of n singles less n - 1 controls."""
        places = [0, *(1 + k for k in members)]
        terms = self.errors[places] * np.r_[1 - len(members), np.ones(len(members))][:, None]
        return np.maximum((self.correlations[np.ix_(places, places)] @ terms * terms).sum(0), 0)

    def possible(self, profiles: np.ndarray) -> np.ndarray:
        """Return the profiles without negative values, if the data have none."""
        return np.maximum(profiles, 0) if self.is_nonnegative else profiles


class _Sums(NamedTuple):
    gram: np.ndarray  # (terms, terms)
    cross: np.ndarray  # (terms, columns)
    squares: np.ndarray  # (conditions + 1, columns) of each condition's own rows, then of all others
    mixed: np.ndarray  # (conditions, columns) the part of `cross` that comes from those others
    gaps: np.ndarray  # (conditions, columns) how many values are missing
    negative: np.ndarray  # whether any value is


def measure_conditions(study: Study) -> Conditions:
    """Return the conditions of `--env`, by one regression on them and the covariates.

    Counts become log(1 + count) at a typical library size. A combination with few rows, or with a part that was never
    run alone, has no mean of its own: it informs its parts, as their sum.
    """
    labels, columns = study.design[study.roles.env], len(study.columns)
    control = find_control(study.roles.control, labels)
    if control.is_unlabelled:
        labels = labels.astype(object).fillna(control.name)
    (which, distinct), controls = pd.factorize(labels), {control.name, *control.labels}
    parts = [label_parts(label, controls) for label in distinct]
    names = sorted({name for own in parts for name in own})
    place = {name: k for k, name in enumerate(names)}
    members = [tuple(place[name] for name in own) for own in parts]
    tests = _tests(members, np.bincount(which[which >= 0]), min(MOST_TESTS, MOST_TESTED_VALUES // columns))
    design, own = _design(members, [(), *((k,) for k in range(len(names))), *tests])
    expression = typical_expression(study) if study.roles.counts else None
    means, errors, correlations, std, negative = _regress(study, design[which], own[which], expression)
    kind, singles = np.float32 if expression else float, slice(1 + len(names))
    return Conditions(
        control=control.name,
        perturbations=names,
        combinations=[list(own) for own in tests],
        means=means.astype(kind),
        errors=errors.astype(kind),
        correlations=correlations[singles, singles].astype(np.float32),
        unit=np.ones(columns) if expression else np.where(std > 1e-9 * np.abs(means).max(0), std, np.inf),
        is_nonnegative=not negative,
        depth=expression.typical_size if expression else None,
    )


def _tests(members: list[tuple[int, ...]], rows: np.ndarray, most: int) -> list[tuple[int, ...]]:
    """The largest combinations whose parts were all run alone. Without control rows, all must inform its mean."""
    sizes = Counter[tuple[int, ...]]()
    for own, count in zip(members, rows):
        sizes[own] += count
    enough = {own: min(ROWS_OF_A_TEST, *(sizes[k,] for k in own)) for own in sizes if len(own) > 1}
    tests = [own for own, fewest in enough.items() if 0 < fewest <= sizes[own] and sizes[()]]
    return sorted(sorted(tests, key=lambda own: (-sizes[own], own))[:most])


def _design(members: list[tuple[int, ...]], conditions: list[tuple[int, ...]]) -> tuple[sparse.csr_array, np.ndarray]:
    """Each label as a sum of conditions, and its own condition or one past the last. An added row is for no label."""
    place = {own: k for k, own in enumerate(conditions)}
    entries = [
        (row, *entry)
        for row, own in enumerate(members)
        for entry in ([(place[own], 1)] if own in place else [(0, 1 - len(own)), *((1 + k, 1) for k in own)])
    ]
    rows, columns, amounts = np.array(entries).T
    design = sparse.csr_array((amounts.astype(float), (rows, columns)), (len(members) + 1, len(place)))
    return design, np.array([*(place.get(own, len(place)) for own in members), -1])


def _regress(
    study: Study, design: sparse.csr_array, own: np.ndarray, expression: Expression | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, bool]:
    """The means, their errors and those errors' correlations, each column's standard deviation, and if any is < 0."""
    count, rows = design.shape[1], np.bincount(own[own >= 0], minlength=design.shape[1] + 1)[:-1, None]
    centre = 0 if study.covariate_values is None else np.nanmean(study.covariate_values[own >= 0], 0)

    def summed(fill: np.ndarray | None) -> _Sums:
        parts = study.each_partition(_sum, expression, centre, fill, by_row=[design, own])
        return reduce(lambda a, b: _Sums(*map(np.add, a, b)), parts)

    sums = summed(None)
    seen, totals = rows - sums.gaps, sums.cross[:count] - sums.mixed
    if sums.gaps.any():  # a gap is its condition's mean or, where that has none, the column's
        overall = totals.sum(0) / np.maximum(seen.sum(0), 1)
        sums = summed(np.where(seen > 0, totals / np.maximum(seen, 1), overall))
        totals = sums.cross[:count] - sums.mixed
    inverse = np.linalg.inv(sums.gram + _penalty(sums.gram, rows[:, 0]))
    slopes, freedom = inverse @ sums.cross, (own >= 0).sum() - len(inverse)
    means, lengths = slopes[:count], np.sqrt(inverse.diagonal()[:count])
    correlations = inverse[:count, :count] / np.outer(lengths, lengths)
    if freedom < 1:
        return means, np.full(means.shape, np.nan), correlations, means.std(0), bool(sums.negative)
    pooled = np.maximum(sums.squares.sum(0) - (slopes * sums.cross).sum(0), 0) / freedom
    within = np.maximum(sums.squares[:count] - totals**2 / np.maximum(rows, 1), 0)
    # The pooled variance counts as one row, so that a condition of few rows, or of zeros alone, has an error.
    variances = (within + pooled) / np.maximum(seen, 1) * np.maximum(rows, 1) / np.maximum(seen, 1)
    return means, lengths[:, None] * np.sqrt(variances), correlations, np.sqrt(pooled), bool(sums.negative)


def _penalty(gram: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """What settles the terms that the design leaves open."""
    # A covariate that the conditions determine leaves their means alone.
    penalty = np.diag(1e-6 * (gram.diagonal() + 1) * (np.arange(len(gram)) >= len(rows)))
    # Perturbations that only occur together share their effect, each with a wide interval.
    never_alone = 1 + np.flatnonzero(rows[1:] == 0)
    penalty[never_alone, never_alone] = PRIOR_PRECISION
    penalty[0, never_alone] = penalty[never_alone, 0] = -PRIOR_PRECISION
    penalty[0, 0] = PRIOR_PRECISION * len(never_alone) + 1e-6 * (rows[0] == 0)
    return penalty


def _sum(
    study: Study,
    design: sparse.csr_array,
    own: np.ndarray,
    expression: Expression | None,
    centre: np.ndarray | float,
    fill: np.ndarray | None,
) -> _Sums:
    count, terms, columns = design.shape[1], design.shape[1] + len(study.covariates), len(study.columns)
    shapes = (terms, terms), (terms, columns), (count + 1, columns), (count, columns), (count, columns), (1,)
    sums, start = _Sums(*map(np.zeros, shapes)), 0
    for slab in slabs_of(study.matrix):
        rows = slice(start, start := start + slab.shape[0])
        conditions, cells = design[rows], np.flatnonzero(own[rows] >= 0)
        groups = sparse.csr_array((np.ones(len(cells)), (own[rows][cells], cells)), (count + 1, slab.shape[0]))
        values = expression.of(slab)[0] if expression else dense(slab)
        if isinstance(values, np.ndarray):
            sums.negative[:] += (values < 0).any()
            if (gaps := np.isnan(values)).any():
                sums.gaps[:] += groups[:count] @ gaps
                values = np.where(gaps, 0 if fill is None else conditions @ fill, values)
        covariates = np.zeros((slab.shape[0], terms - count))
        if study.covariate_values is not None:
            covariates[cells] = np.nan_to_num(study.covariate_values[rows][cells] - centre)
            sums.cross[count:] += (values.T @ covariates).T
        both = sparse.hstack([conditions, sparse.csr_array(covariates)], format="csr")
        sums.gram[:] += (both.T @ both).toarray()
        sums.cross[:count] += dense(conditions.T.tocsr() @ values)
        sums.squares[:] += dense(groups @ values**2)
        if len(others := np.flatnonzero(own[rows] == count)):
            sums.mixed[:] += dense(conditions[others].T.tocsr() @ values[others])
    return sums
