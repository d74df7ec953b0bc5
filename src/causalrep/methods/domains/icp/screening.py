"""Which predictors enter the search over all sets."""

from __future__ import annotations

import numpy as np

from causalrep.errors import InputError, listing
from causalrep.methods.domains.icp.sample import Sample

# Each further predictor doubles the work.
MOST_LINEAR, MOST_LOGISTIC, MOST_NONLINEAR = 16, 13, 8
# The tests that read the rows for each set search fewer predictors once sets times rows pass this.
LOGISTIC_WORK, NONLINEAR_WORK, ALWAYS_SEARCHED = 2e8, 3e6, 6
# With fewer rows for each predictor, a regression in one environment has nothing left to test.
ROWS_A_PREDICTOR = 5
# A column is an exact combination of others if they leave less than this share of its variance.
EXACT = 1e-8


def capacity(sample: Sample, nonlinear: bool) -> int:
    rows, most = len(sample.y), MOST_LINEAR
    if nonlinear or sample.binary:
        most, work = (MOST_NONLINEAR, NONLINEAR_WORK) if nonlinear else (MOST_LOGISTIC, LOGISTIC_WORK)
        most = min(most, max(int(np.log2(work / rows)), ALWAYS_SEARCHED))
    return min(most, rows // ROWS_A_PREDICTOR)


def screen(sample: Sample, most: int, nonlinear: bool) -> np.ndarray:
    """The predictors that forward selection takes first on the pooled rows."""
    size = len(sample.names)
    if size <= most:
        return np.arange(size)
    terms = np.column_stack([sample.x, np.abs(sample.x)]) if nonlinear else sample.x
    terms = terms - terms.mean(0)
    left, chosen = (terms**2).sum(0), set[int]()
    covariances, span = terms.T @ sample.y, np.empty((len(terms), 0))
    while len(chosen) < most and (free := left > EXACT * len(terms)).any():
        best = int(np.argmax(np.where(free, covariances**2 / np.where(free, left, 1), -1)))
        direction = terms[:, best] - span @ (span.T @ terms[:, best])
        direction /= np.linalg.norm(direction)
        along = direction @ terms
        left, covariances = left - along**2, covariances - along * (direction @ sample.y)
        span = np.column_stack([span, direction])
        chosen.add(best % size)
    return np.array(sorted(chosen))


def refuse_exact_relations(sample: Sample, searched: np.ndarray) -> None:
    """No data can tell which of two copies is the cause, and a target without noise leaves nothing to test."""
    data, names = np.column_stack([sample.x, sample.y - sample.y.mean()]), [*sample.names, sample.target]
    cross, squares = data[:, searched].T @ data, (data**2).sum(0)
    for count in range(1, len(searched) + 1):
        used = searched[:count]
        weights = np.linalg.solve(cross[:count, used], cross[:count])
        exact = squares - (weights * cross[:count]).sum(0) < EXACT * squares
        exact[used] = False
        for j in np.flatnonzero(exact):
            sources = listing(repr(names[k]) for k in used[np.abs(weights[:, j]) > EXACT**0.5])
            raise InputError(
                f"The column {names[j]!r} is an exact linear function of {sources}, so their effects cannot be told "
                "apart. Leave one of these predictors out with --exclude."
            )
