"""Estimators for time series."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from causalrep.estimators.nonlinear import NeuralTransformer


class TDRL(NeuralTransformer):
    """Latent processes with nonlinear lagged transitions (Yao, Chen and Zhang 2022)."""

    method = "tdrl"

    def __init__(
        self,
        *,
        latents: int | None = None,
        max_lag: int | None = None,
        device: str | None = None,
        resamples: int | None = 0,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        super().__init__(latents=latents, device=device, resamples=resamples, seed=seed, jobs=jobs)
        self.max_lag = max_lag

    def fit(self, X: Any, y: Any = None, time: Any = None, series: Any = None, env: Any = None) -> Self:
        """Each of the last three has one value a row. Without `time` the rows are consecutive steps. `y` is ignored."""
        given = {name: values for name, values in (("series", series), ("env", env)) if values is not None}
        return self._fit_design(X, time=_steps(len(X), series) if time is None else time, **given)


class LEAP(TDRL):
    """Latent processes whose noises change with `env` or, without it, linear ones (Yao et al. 2022)."""

    method = "leap"


def _steps(rows: int, series: Any) -> np.ndarray:
    """Numbers that rise by one within each series, even if the series take turns."""
    return np.arange(rows) if series is None else np.asarray(series).astype(str).argsort(kind="stable").argsort()
