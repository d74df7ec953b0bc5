"""Estimators that predict a target in a new domain."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from causalrep.errors import InputError
from causalrep.estimators.base import MethodEstimator, beside
from causalrep.estimators.nonlinear import NeuralTransformer
from causalrep.result import Scores


class DomainPredictor(MethodEstimator):
    """`y` holds classes or numbers, and NaN or None in a row without a label. `env` is each row's domain."""

    def fit(self, X: Any, y: Any = None, env: Any = None) -> Self:
        self._fit_design(X, target=y, env=env)
        self.classes_ = np.array(self.result_.details["classes"])
        return self

    def _scores(self, X: Any, env: Any) -> Scores:
        check_is_fitted(self, "result_")
        table = self._table(X, reset=False)
        return self.result_.apply(table if env is None else beside(table, {str(self.result_.options.env): env}))

    def _predictions(self, X: Any, env: Any) -> pd.DataFrame:
        predictions = self._scores(X, env).predictions
        assert predictions is not None
        return predictions

    def predict(self, X: Any, env: Any = None) -> np.ndarray:
        """The likeliest class, or the expected value. Only `IMSDA` uses `env`."""
        return self._predictions(X, env).iloc[:, 0].to_numpy()

    @available_if(lambda self: len(getattr(self, "classes_", "unfitted")))
    def predict_proba(self, X: Any, env: Any = None) -> np.ndarray:
        """(rows, classes), in the order of `classes_`."""
        return self._predictions(X, env).iloc[:, 1:].to_numpy()

    def score(self, X: Any, y: Any, env: Any = None) -> float:
        """The accuracy or, for a continuous target, R²."""
        predicted = self.predict(X, env)
        return float((accuracy_score if len(self.classes_) else r2_score)(y, predicted))


class Pooled(DomainPredictor):
    """One predictor for all labelled rows: the baseline."""

    method = "pooled"

    def __init__(self, *, device: str | None = None, seed: int = 0, jobs: int | None = None) -> None:
        self.device = device
        self.seed = seed
        self.jobs = jobs


class IRM(Pooled):
    """Invariant risk minimisation (Arjovsky et al. 2019)."""

    method = "irm"


class ICaRL(DomainPredictor, NeuralTransformer):
    """Invariant causal representation learning (Lu et al. 2022). `result_.blocks` names the causes and effects."""

    method = "icarl"


class IMSDA(DomainPredictor, NeuralTransformer):
    """Identifiable domain adaptation (Kong et al. 2022). Without `y` it only finds the latents."""

    method = "imsda"

    def fit(self, X: Any, y: Any = None, env: Any = None) -> Self:
        return self._fit_design(X, env=env) if y is None else super().fit(X, y, env)

    def _predictions(self, X: Any, env: Any) -> pd.DataFrame:
        """Warns where the rows' domain or its map had to be guessed."""
        scores = self._scores(X, env)
        if scores.predictions is None:
            raise InputError("This model was fitted without y, so it predicts nothing. Fit it with y.")
        for note in scores.notes:
            warnings.warn(note, stacklevel=3)
        return scores.predictions
