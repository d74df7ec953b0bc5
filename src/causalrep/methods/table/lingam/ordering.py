"""The causal order of measured columns: DirectLiNGAM as a start, then a search under the non-Gaussian likelihood."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from causalrep.relate.order_search import OrderSearch
from causalrep.stats.correlations import Correlations
from causalrep.stats.independence import negentropy, standardised

# The start compares each column with this many, those most correlated with it, in at most so many rows.
PARTNERS, ROWS_FOR_THE_START = 3, 1000


def direct_order(rows: np.ndarray) -> list[int]:
    """DirectLiNGAM (Shimizu et al. 2011), with the pairwise likelihood ratio of Hyvärinen and Smith (2013).

    The column that is most nearly independent of the others' residuals on it comes first; it is regressed out; repeat.
    """
    x, left, order = standardised(rows).T.astype(np.float32), list(range(rows.shape[1])), []
    while len(left) > 1:
        r = np.clip(x @ x.T / x.shape[1], -0.9999, 0.9999)
        closest = np.argsort(np.eye(len(r)) * 2 - np.abs(r), axis=1, kind="stable")[:, : min(PARTNERS, len(r) - 1)]
        i, j = np.unique(np.sort([np.repeat(range(len(r)), closest.shape[1]), closest.ravel()], axis=0), axis=1)
        own, slope = negentropy(x), r[i, j, None]
        std = np.sqrt(1 - slope**2)
        ratio = own[i] + negentropy((x[j] - slope * x[i]) / std) - own[j] - negentropy((x[i] - slope * x[j]) / std)
        against = np.bincount(i, np.minimum(ratio, 0) ** 2, len(r)) + np.bincount(j, np.maximum(ratio, 0) ** 2, len(r))
        first = int(against.argmin())
        order.append(left.pop(first))
        x = np.delete(x - r[:, first, None] * x[first], first, axis=0)
        x /= x.std(1, keepdims=True)
    return order + left


class NonGaussianSearch(OrderSearch):
    """Parents are chosen by least squares. Their score also has the residual's negentropy, which tells directions."""

    def __init__(self, data: Correlations, rows: np.ndarray, cost: np.ndarray) -> None:
        super().__init__(data.covariance, data.rows, cost)
        self.design_effect = data.design_effect
        self.values, self._misfits = np.ascontiguousarray(rows.T, np.float32), dict[tuple[int, frozenset[int]], float]()

    @property
    def independent_rows(self) -> float:
        return self.values.shape[1] / self.design_effect

    def residual(self, variable: int, parents: Collection[int]) -> np.ndarray:
        among = sorted(parents)
        weights = np.linalg.solve(self.covariance[np.ix_(among, among)], self.covariance[among, variable])
        return standardised(self.values[variable] - weights.astype(np.float32) @ self.values[among])

    def misfit(self, variable: int, parents: frozenset[int]) -> float:
        """What the residual's shape adds to the Gaussian deviance."""
        if (key := (variable, parents)) not in self._misfits:
            self._misfits[key] = -2 * self.independent_rows * float(negentropy(self.residual(variable, parents)))
        return self._misfits[key]

    def local_score(self, variable: int, parents: list[int]) -> tuple[float, list[int]]:
        score, chosen = super().local_score(variable, parents)
        return score + self.misfit(variable, frozenset(chosen)), chosen

    def causal_order(self) -> list[int]:
        start = direct_order(self.values.T[:: -(-self.values.shape[1] // ROWS_FOR_THE_START)])
        return self.best_order(start)
