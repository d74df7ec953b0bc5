"""The estimator for hard interventions under any mixing."""

from __future__ import annotations

from typing import Any, Self

from causalrep.estimators.base import LatentTransformer


class GSCALE(LatentTransformer):
    """Score-based learning (Varıcı et al. 2024). `fit` takes each row's environment as `env`, or as `y`.

    Only the caller knows that the interventions are hard, so it must be said: `interventions="hard"`.
    """

    method = "gscale"

    def __init__(
        self,
        *,
        control: Any = None,
        interventions: str | None = None,
        latents: int | None = None,
        device: str | None = None,
        resamples: int | None = 0,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.control = control
        self.interventions = interventions
        self.latents = latents
        self.device = device
        self.resamples = resamples
        self.seed = seed
        self.jobs = jobs

    def fit(self, X: Any, y: Any = None, env: Any = None) -> Self:
        return self._fit_design(X, env=y if env is None else env)
