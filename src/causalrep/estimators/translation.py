"""The estimator for translation across domains."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from causalrep.estimators.nonlinear import NeuralTransformer
from causalrep.translation import translate


class Translate(NeuralTransformer):
    """Translation with the fewest changing components (Xie et al. 2023). `fit` takes domains as `env` or `y`."""

    method = "translate"

    def __init__(
        self,
        *,
        sparsity: float | None = None,
        latents: int | None = None,
        device: str | None = None,
        resamples: int | None = 0,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        super().__init__(latents=latents, device=device, resamples=resamples, seed=seed, jobs=jobs)
        self.sparsity = sparsity

    def fit(self, X: Any, y: Any = None, env: Any = None, *, unit: Any = None) -> Self:
        return self._fit_design(X, unit, env=y if env is None else env)

    def translate(self, X: Any, to: object, source: object = None) -> np.ndarray:
        """`X` as it would be in the domain `to`. Without `source`, each row's domain is inferred."""
        check_is_fitted(self, "result_")
        made = translate(self.result_, self._table(X, reset=False), to, source=source, seed=self.seed)
        return np.asarray(made.measurements) if made.pictures is None else made.pictures
