"""Least squares on thousands of perturbations and a few other terms, from the normal equations."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

# Terms that cannot be told apart then get vast errors, and nothing is singular.
RIDGE = 1e-9


class Regression(NamedTuple):
    slopes: np.ndarray  # (terms, genes)
    variances: np.ndarray  # (perturbations,) of their slopes, for noise of variance one
    explained: np.ndarray  # (genes,) the sum of squares
    rank: int


def regress(gram: np.ndarray, cross: np.ndarray, count: int) -> Regression:
    """Solve `gram @ slopes = cross`, whose first `count` terms are perturbations. It is quick if no two share a row.

    >>> regress(np.array([[2.0, 2], [2, 5]]), np.array([[6.0], [9]]), 1).slopes.round(3).tolist()
    [[2.0], [1.0]]
    """
    ridge, own, shared = RIDGE * (gram.diagonal() + 1), gram[:count, :count], gram[:count, count:]
    is_diagonal = np.count_nonzero(own) == np.count_nonzero(own.diagonal())
    diagonal = own.diagonal() + ridge[:count]
    inverse = sparse.diags_array(1 / diagonal) if is_diagonal else np.linalg.inv(own + np.diag(ridge[:count]))
    through = inverse @ shared
    schur = np.linalg.inv(gram[count:, count:] + np.diag(ridge[count:]) - shared.T @ through)
    others = schur @ (cross[count:] - through.T @ cross[:count])
    slopes = np.vstack([inverse @ cross[:count] - through @ others, others])
    variances = inverse.diagonal() + (through @ schur * through).sum(1)
    rank = round(len(gram) - ridge @ np.r_[variances, schur.diagonal()])
    return Regression(slopes, variances, np.einsum("tg,tg->g", slopes, cross), rank)
