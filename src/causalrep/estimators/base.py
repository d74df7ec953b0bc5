"""What the estimators share."""

from __future__ import annotations

import warnings
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from causalrep.discovery import discover
from causalrep.errors import InputError
from causalrep.methods import METHODS
from causalrep.study.files.dask_frames import is_dask_frame


class NoLatentsWarning(UserWarning):
    """The data show no latent, so `transform` returns no columns."""


def beside(table: pd.DataFrame | dict[str, Any], design: dict[str, Any]) -> pd.DataFrame | dict[str, Any]:
    """A table, or a mapping with pictures, with further columns."""
    columns = {name: np.asarray(values) for name, values in design.items()}
    return table | columns if isinstance(table, dict) else table.assign(**columns)


class MethodEstimator(BaseEstimator):
    """One method of `discover`. A subclass names it, and its constructor's parameters are the method's options."""

    method: ClassVar[str]

    def fit(self, X: Any, y: Any = None, *, unit: Any = None) -> Self:
        """Find the graph behind the columns of `X`, a frame or an array of numbers or pictures. `y` is ignored.

        `unit` names each row's independent unit, such as its person, where one has several rows.
        """
        return self._fit_design(X, unit=unit)

    def _discover(self, table: Any, **design: str) -> Self:
        self.result_ = discover(table, method=self.method, **self.get_params(deep=False), **design)
        self.graph_ = self.result_.graph
        return self

    def _fit_design(self, X: Any, unit: Any = None, **labels: Any) -> Self:
        """Fit with one value a row for each design option."""
        table, labels = self._table(X, reset=True), labels if unit is None else labels | {"unit": unit}
        rows = len(X if isinstance(table, dict) else table)
        for option, values in labels.items():
            if values is None or len(values) != rows:
                raise InputError(
                    f"{type(self).__name__}.fit needs {option}, with one value for each of the {rows} rows."
                )
        names = {option: f"({option})" if option in table else option for option in labels}
        return self._discover(beside(table, {names[option]: values for option, values in labels.items()}), **names)

    def _table(self, X: Any, reset: bool) -> pd.DataFrame | dict[str, Any]:
        """`X` under the column names of the fit. A frame keeps its types, since answers may be words."""
        X = X.compute() if is_dask_frame(X) else X
        if METHODS[self.method].takes_pictures and len(getattr(X, "shape", ())) in (3, 4):
            return {"images": X}
        if not hasattr(X, "columns"):
            # A correlation needs two rows and two columns; the method states any further limit.
            fewest = 2 if reset else 1
            shape = {"ensure_min_samples": fewest, "ensure_min_features": fewest}
            X = check_array(X, ensure_all_finite="allow-nan", estimator=self, **shape)
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{j + 1}" for j in range(self.n_features_in_)])
        table = pd.DataFrame(X.to_pandas() if hasattr(X, "to_pandas") else X)
        return table.set_axis(names, axis=1).reset_index(drop=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class LatentTransformer(TransformerMixin, MethodEstimator):
    """A method whose output is the latents' scores."""

    def _discover(self, table: Any, **design: str) -> Self:
        super()._discover(table, **design)
        if not self.graph_.latents:
            message = "No latent was found, so transform returns no columns. Print result_ to see what was found."
            warnings.warn(message, NoLatentsWarning, stacklevel=3)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The scores (rows, latents). A row without any value gets NaN."""
        check_is_fitted(self, "result_")
        table = self._table(X, reset=False)
        if not self.graph_.latents:
            return np.empty((len(table), 0))
        return np.array(self.result_.apply(table).latents, dtype=float)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The latents' names."""
        check_is_fitted(self, "result_")
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # the public check of `input_features`
        return np.array(self.graph_.latents, dtype=object)
