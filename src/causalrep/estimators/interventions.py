"""Estimators for a control and interventions."""

from __future__ import annotations

from typing import Any, Self

from causalrep.estimators.base import LatentTransformer


class LCD(LatentTransformer):
    """Linear causal disentanglement (Squires et al. 2023). `fit` takes each row's environment as `env`, or as `y`."""

    method = "lcd"

    def __init__(
        self,
        *,
        control: Any = None,
        interventions: str = "soft",
        counts: bool = False,
        latents: int | None = None,
        resamples: int | None = 0,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.control = control
        self.interventions = interventions
        self.counts = counts
        self.latents = latents
        self.resamples = resamples
        self.seed = seed
        self.jobs = jobs

    def fit(self, X: Any, y: Any = None, env: Any = None) -> Self:
        return self._fit_design(X, env=y if env is None else env)
