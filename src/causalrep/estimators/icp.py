"""The estimator for a target's direct causes."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from causalrep.estimators.base import MethodEstimator


class ICP(MethodEstimator):
    """Invariant causal prediction (Peters et al. 2016). After `fit`, see `parents_` and `intervals_`.

    >>> rng = np.random.default_rng(0)
    >>> env = np.repeat([0, 1], 300)
    >>> cause = 2 * env + rng.normal(size=600)
    >>> y = cause + rng.normal(size=600)
    >>> ICP().fit(np.column_stack([cause, y - env + rng.normal(size=600)]), y, env=env).parents_
    ['x1']
    """

    method = "icp"

    def __init__(
        self, *, nonlinear: bool = False, resamples: int | None = 0, seed: int = 0, jobs: int | None = None
    ) -> None:
        self.nonlinear = nonlinear
        self.resamples = resamples
        self.seed = seed
        self.jobs = jobs

    def fit(self, X: Any, y: Any = None, env: Any = None, *, unit: Any = None) -> Self:
        """`y` holds numbers or two classes, and `env` each row's environment."""
        self._fit_design(X, unit, target=y, env=env)
        self.parents_ = self.result_.details["parents"]
        self.intervals_ = self.result_.details["intervals"]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The expected value of the target or, if it is binary, its likelier class."""
        check_is_fitted(self, "result_")
        predictions = self.result_.apply(self._table(X, reset=False)).predictions
        assert predictions is not None
        return predictions.iloc[:, 0].to_numpy()
