"""Random halves of a study.

A half drawn without replacement varies about the whole as a bootstrap sample does (McCarthy 1969). Unlike one, it
repeats no row, so the tests inside a method keep their level, and the other half is there to be held out.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from causalrep.study import Study

PROBE_ROWS = 3000


class Halves:
    """The same halves whatever the order of the rows and columns, and whatever the units."""

    def __init__(self, study: Study, seed: int, strata: str | None = None) -> None:
        self.study, self.seed = study, seed
        self.order = np.empty(0, int) if study.values is None else np.argsort(_oddness(study), kind="stable")
        self.strata = pd.factorize(study.design[strata].iloc[self.order])[0] if strata else np.zeros_like(self.order)

    def draw(self, number: int) -> Study:
        """Halves 2k and 2k + 1 complement each other, within every stratum."""
        if self.study.covariance is not None:
            return self._drawn_matrix(number)
        shuffled = np.random.default_rng([self.seed, number // 2]).permutation(len(self.order))
        dealt = shuffled[np.argsort(self.strata[shuffled], kind="stable")]
        return self.study.take(np.sort(self.order[dealt[number % 2 :: 2]]))

    def probe(self) -> Study:
        """Rows on which the latents of two estimates can be compared."""
        if self.study.covariance is None:
            return self.study.take(self.order[:: -(-len(self.order) // PROBE_ROWS)])
        noise = np.random.default_rng(self.seed).standard_normal((PROBE_ROWS, len(self.study.columns)))
        return replace(self.study, rows=PROBE_ROWS, values=noise @ self._root().T, covariance=None)

    def _drawn_matrix(self, number: int) -> Study:
        """Without rows, a Gaussian sample's matrix that varies as much as a half's would."""
        from scipy.stats import wishart

        rows, root = self.study.rows, self._root()
        white = wishart(rows, np.eye(len(root)) / rows).rvs(random_state=np.random.default_rng([self.seed, number]))
        return replace(self.study, rows=rows // 2, covariance=root @ white @ root.T)

    def _root(self) -> np.ndarray:
        """A square root of the covariance matrix that does not depend on the order of its columns."""
        assert self.study.covariance is not None
        spread = np.sqrt(self.study.covariance.diagonal())
        correlations = self.study.covariance / np.outer(spread, spread)
        values, vectors = np.linalg.eigh(correlations)
        root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
        return spread[:, None] * root[:, np.argsort((correlations**2).sum(0), kind="stable")]


def _oddness(study: Study) -> np.ndarray:
    """Each row's squared distance from the mean, in standard deviations: an order that presentation cannot change."""
    origin = np.nan_to_num(next(study.chunks(1)).values[0])
    count, total, squares = np.zeros((3, len(study.columns)))
    for chunk in study.chunks():
        shifted = chunk.values - origin
        count += (~np.isnan(shifted)).sum(0)
        total += np.nansum(shifted, 0)
        squares += np.nansum(shifted**2, 0)
    mean = total / np.maximum(count, 1)
    weights = 1 / np.maximum(squares / np.maximum(count, 1) - mean**2, 1e-300)
    return np.concatenate([np.nan_to_num((chunk.values - origin - mean) ** 2) @ weights for chunk in study.chunks()])
