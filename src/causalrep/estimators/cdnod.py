"""The estimator for mechanisms that change over domains or time."""

from __future__ import annotations

from typing import Any, Self

from causalrep.errors import InputError
from causalrep.estimators.base import MethodEstimator


class CDNOD(MethodEstimator):
    """CD-NOD (Huang et al. 2020). `fit` takes each row's domain as `env` or `y`, or else its `time`.

    It learns `graph_` and `changing_`, the columns whose mechanisms change.
    """

    method = "cdnod"

    def __init__(
        self,
        *,
        nonlinear: bool = False,
        knowledge: Any = None,
        resamples: int | None = 0,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.nonlinear = nonlinear
        self.knowledge = knowledge
        self.resamples = resamples
        self.seed = seed
        self.jobs = jobs

    def fit(self, X: Any, y: Any = None, env: Any = None, time: Any = None, *, unit: Any = None) -> Self:
        if env is not None and time is not None:
            raise InputError("CDNOD.fit takes env or time, not both. Leave one out.")
        self._fit_design(X, unit, **({"env": y if env is None else env} if time is None else {"time": time}))
        self.changing_ = self.result_.blocks["changing"]
        return self
