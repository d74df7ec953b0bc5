"""Tests of the rank of a cross-covariance matrix, by Bartlett's statistic on canonical correlations."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from causalrep.stats.correlations import Correlations
from causalrep.stats.test import Test


def rank_test(correlations: Correlations, left: Sequence[str], right: Sequence[str], rank: int) -> Test:
    """Return Bartlett's χ² test that the covariance between two sets of columns has at most this rank.

    The sets may overlap: rank `len(C)` between A + C and B + C means that A and B are independent given C.

    Args:
        correlations: From `correlate`.
        left: Names of columns.
        right: Names of columns.
        rank: Under the null. If it reaches the size of a set, nothing is tested and the p-value is 1.

    >>> one_factor = Correlations(tuple("abcd"), np.full((4, 4), 0.5) + 0.5 * np.eye(4), 500, np.zeros(4))
    >>> [rank_test(one_factor, ["a", "b"], ["c", "d"], rank).p_value > 0.05 for rank in (0, 1)]
    [False, True]
    """
    columns = np.eye(len(correlations.names))
    first, second = (columns[:, [correlations.names.index(name) for name in side]] for side in (left, right))
    return composite_rank_test(correlations, first, second, rank)


def composite_rank_test(correlations: Correlations, left: np.ndarray, right: np.ndarray, rank: int) -> Test:
    """The same between weighted sums of columns; `left` and `right` are (columns, sums)."""
    if min(left.shape[1], right.shape[1]) <= rank:
        return Test(0.0, 0, 1.0)
    roots = [np.linalg.cholesky(side.T @ correlations.covariance @ side) for side in (left, right)]
    whitened = np.linalg.solve(roots[1], np.linalg.solve(roots[0], left.T @ correlations.matrix @ right).T)
    squared = np.linalg.svd(whitened, compute_uv=False) ** 2
    return bartlett_test(squared, correlations.rows, left.shape[1], right.shape[1], rank)


def bartlett_test(squared: np.ndarray, rows: float, left: int, right: int, rank: int) -> Test:
    """The test from the squared canonical correlations, largest first, of `left` and `right` variables."""
    statistic, df = _bartlett(squared[rank:], rows, left, right, rank)
    return Test.chi_square(float(statistic), df)


def against_the_rest(
    covariance: np.ndarray, precision: np.ndarray, rows: float, sets: np.ndarray, rank: int
) -> np.ndarray:
    """P-values of this rank between each of the (sets, members) and all other variables.

    The squared canonical correlations are 1 - 1/eig(Σ_AA · (Σ⁻¹)_AA), so a test costs the same at any width.
    """
    block = sets[:, :, None], sets[:, None, :]
    root = np.linalg.cholesky(covariance[block])
    squared = 1 - 1 / np.linalg.eigvalsh(root.transpose(0, 2, 1) @ precision[block] @ root)[:, ::-1]
    statistic, df = _bartlett(squared[:, rank:], rows, sets.shape[1], len(covariance) - sets.shape[1], rank)
    return chdtrc(df, statistic)


def _bartlett(trailing: np.ndarray, rows: float, left: int, right: int, rank: int) -> tuple[np.ndarray, int]:
    effective = max(rows - (left + right + 3) / 2, 1)
    return -effective * np.log1p(-np.clip(trailing, 0, 1 - 1e-15)).sum(-1), (left - rank) * (right - rank)
