"""Estimators for a control and interventions."""

from __future__ import annotations

from typing import Any, Self

from causalrep.estimators.base import LatentTransformer


class _Intervened(LatentTransformer):
    def fit(self, X: Any, y: Any = None, env: Any = None, *, unit: Any = None) -> Self:
        """Each row's environment is `env`, or else `y`."""
        return self._fit_design(X, unit, env=y if env is None else env)


class LCD(_Intervened):
    """Linear causal disentanglement (Squires et al. 2023)."""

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


class LSCALE(_Intervened):
    """Score-based learning (Varıcı et al. 2024)."""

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


class GSCALE(_Intervened):
    """Score-based learning (Varıcı et al. 2024).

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
