"""Estimators that predict a target in a new domain."""

# Each `fit` names its own design, which scikit-learn reads from the signature.
# mypy: disable-error-code="override"
from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, column_or_1d
from sklearn.utils.metaestimators import available_if

from causalrep.errors import InputError
from causalrep.estimators.base import LatentTransformer, MethodEstimator
from causalrep.study.columns.cells import is_blank, is_number
from causalrep.study.design.spelling import label_key


class DomainPredictor(MethodEstimator):
    """`y` holds classes or numbers, and NaN or None in a row without a label. `env` is each row's domain.

    It is a classifier until a fit finds `y` to be an amount, and a regressor from then on.
    """

    def fit(self, X: Any, y: Any = None, env: Any = None, *, unit: Any = None) -> Self:
        """Fit with the target `y` and each row's domain."""
        table = self._table(X, reset=True)
        target, labels = (None, {}) if y is None else _as_target(y)
        self._fit_table(table, unit, {"target": target, "env": env})
        classes = [labels[label_key(name)] if labels else name for name in self.result_.details["classes"]]
        self.classes_, self._order = np.unique(classes, return_index=True)
        return self

    def _predictions(self, X: Any, env: Any) -> pd.DataFrame:
        predictions = self._scores(X, env).predictions
        assert predictions is not None
        return predictions

    def predict(self, X: Any, env: Any = None) -> np.ndarray:
        """Return the likeliest class, or the expected value. Only `IMSDA` uses `env`."""
        predictions = self._predictions(X, env)
        if not len(self.classes_):
            return predictions.iloc[:, 0].to_numpy()
        probabilities = self._probabilities(predictions)
        likeliest, is_empty = self.classes_[probabilities.argmax(1)], np.isnan(probabilities).any(1)
        return pd.Series(likeliest).mask(is_empty).to_numpy() if is_empty.any() else likeliest

    def _probabilities(self, predictions: pd.DataFrame) -> np.ndarray:
        return predictions.iloc[:, 1:].to_numpy()[:, self._order]

    @available_if(lambda self: len(getattr(self, "classes_", "unfitted")))
    def predict_proba(self, X: Any, env: Any = None) -> np.ndarray:
        """Return the probabilities (rows, classes), in the order of `classes_`."""
        return self._probabilities(self._predictions(X, env))

    def score(self, X: Any, y: Any, env: Any = None) -> float:
        """Return the accuracy or, for a continuous target, R²."""
        predicted = self.predict(X, env)
        return float((accuracy_score if len(self.classes_) else r2_score)(y, predicted))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if len(getattr(self, "classes_", "unfitted")):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


def _as_target(y: Any) -> tuple[np.ndarray, dict[str, Any]]:
    """`y` as a column and, unless it holds numbers, the commonest label behind each key of its classes.

    Text is always a class, so where a file's reader would take some of it for a number or a blank, all is quoted.
    """
    given = pd.Series(column_or_1d(np.asarray(y, dtype=object), warn=True))
    counts = given.value_counts()
    if not any(isinstance(label, str | bool | np.bool_) for label in counts.index):
        return pd.to_numeric(given).to_numpy(float, na_value=np.nan), {}
    labels = [label for label in counts.index[::-1] if str(label).strip()]
    quote = '"' * any(is_number(str(label)) or is_blank(str(label)) for label in labels)
    names = {label: f"{quote}{label}{quote}" for label in labels}
    return given.map(names).to_numpy(object), {label_key(name): label for label, name in names.items()}


class Pooled(DomainPredictor):
    """`fit(X, y, env=...)` takes classes or numbers, and NaN or None in a row without a label."""

    method = "pooled"


class IRM(DomainPredictor):
    """It is fitted as `Pooled` is."""

    method = "irm"


class ICaRL(DomainPredictor, LatentTransformer):
    """It is fitted as `Pooled` is. `result_.blocks` names the causes and effects."""

    method = "icarl"


class IMSDA(DomainPredictor, LatentTransformer):
    """It is fitted as `Pooled` is. Without `y` it only finds the latents."""

    method = "imsda"

    def fit(self, X: Any, y: Any = None, env: Any = None, *, unit: Any = None) -> Self:
        return self._fit_design(X, unit, env=env) if y is None else super().fit(X, y, env, unit=unit)

    def _predictions(self, X: Any, env: Any) -> pd.DataFrame:
        """Warns where the rows' domain or its map had to be guessed."""
        scores = self._scores(X, env)
        if scores.predictions is None:
            raise InputError("This model was fitted without y, so it predicts nothing. Fit it with y.")
        for note in scores.notes:
            warnings.warn(note, stacklevel=3)
        return scores.predictions


class LinearAdaptation(IMSDA):
    method = "linear-adaptation"


class InvariantBlock(ICaRL):
    method = "invariant-block"
