"""The estimator for labelled concepts."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd

from causalrep.errors import InputError, listing
from causalrep.estimators.base import beside
from causalrep.estimators.nonlinear import NeuralTransformer


class CausalVAE(NeuralTransformer):
    """Concepts and their causal graph (Yang et al. 2021). `transform` gives them in the labels' units."""

    method = "causalvae"

    def __init__(
        self,
        *,
        latents: int | None = None,
        knowledge: Any = None,
        device: str | None = None,
        resamples: int | None = 0,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        super().__init__(latents=latents, device=device, resamples=resamples, seed=seed, jobs=jobs)
        self.knowledge = knowledge

    def fit(self, X: Any, y: Any = None, *, unit: Any = None) -> Self:
        """`y` has a column for each concept, with NaN in a gap. An array's are called concept1, concept2, ..."""
        table = self._table(X, reset=True)
        labels = pd.DataFrame(y.to_pandas() if hasattr(y, "to_pandas") else y).reset_index(drop=True)
        if len(labels) != (rows := len(X if isinstance(table, dict) else table)):
            raise InputError(f"CausalVAE.fit needs the labels y, with one row for each of the {rows} rows.")
        labels.columns = [name if isinstance(name, str) else f"concept{k + 1}" for k, name in enumerate(labels)]
        if both := [repr(name) for name in labels if name in table]:
            raise InputError(f"X and y both have {listing(both)}. Take the labels out of X.")
        design: dict[str, Any] = {"labels": list(labels.columns)}
        if unit is not None:
            labels["(unit)"], design["unit"] = np.asarray(unit), "(unit)"
        return self._discover(beside(table, {name: labels[name] for name in labels}), **design)
