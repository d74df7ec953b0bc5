"""What the Gaussian and the count factor model have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self

import numpy as np

from causalrep.core.model import Model, stored
from causalrep.measure.mixing.sample import Covariates


class Scored(NamedTuple):
    """What a factor model says of a block of rows."""

    scores: np.ndarray  # (rows, factors)
    measured: np.ndarray  # (rows,): whether the row has any measurement
    errors: np.ndarray  # (rows, factors, factors): the sampling covariance of the scores
    gradient: np.ndarray | None = None  # (rows, columns): of each cell's log likelihood, by its linear predictor
    weights: np.ndarray | None = None  # (rows, columns): the variance of that gradient


class FactorModel(Model):
    """Each used column's linear predictor is `loadings @ factors + terms @ effects`, plus a constant."""

    dtype: ClassVar[type] = float  # in which rows are scored

    used: np.ndarray  # (columns,): the others are constant, or too rare
    loadings: np.ndarray  # (used columns, factors)
    effects: np.ndarray  # (terms, used columns)
    sample_rows: np.ndarray  # (1,): how many rows the loadings were fitted to
    covariates: Covariates = stored("")

    @abstractmethod
    def scorer(self) -> Callable[[np.ndarray, np.ndarray, bool], Scored]:
        """Return a function of the used columns, the covariate terms, and whether residuals are wanted."""

    @abstractmethod
    def extended(self, directions: np.ndarray, information: np.ndarray) -> Self:
        """Return the model with more factors, along `directions` (used columns, more) in units of their noise."""

    @abstractmethod
    def moved(self, values: np.ndarray, terms: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Return the values (rows, columns) after their factors have changed by so much (rows, factors)."""
