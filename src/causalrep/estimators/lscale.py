"""The estimator for a linear mixing of latents with any mechanisms."""

from __future__ import annotations

from typing import Any, Self

from causalrep.estimators.base import LatentTransformer


class LSCALE(LatentTransformer):
    """Score-based learning (Varıcı et al. 2024). `fit` takes each row's environment as `env`, or as `y`."""

    method = "lscale"

    def __init__(
        self,
        *,
        control: Any = None,
        interventions: str = "soft",
        latents: int | None = None,
        resamples: int | None = 0,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.control = control
        self.interventions = interventions
        self.latents = latents
        self.resamples = resamples
        self.seed = seed
        self.jobs = jobs

    def fit(self, X: Any, y: Any = None, env: Any = None) -> Self:
        return self._fit_design(X, env=y if env is None else env)
