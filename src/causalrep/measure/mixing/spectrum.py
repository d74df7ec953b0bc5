"""Leading eigenvectors of a covariance matrix, and the factor analysis of many columns that rests on them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from causalrep.measure.mixing.algebra import MOST_DIMENSIONS, least_signal

# Up to this many columns a full decomposition is as quick as subspace iteration.
DENSE_COLUMNS = 150
# Of a column's variance: an error below this is rounding.
LEAST_NOISE = 1e-9


class Factors(NamedTuple):
    loadings: np.ndarray  # (columns, factors) of standardised columns on white factors
    noise: np.ndarray  # (columns,) variances


def without_noise(factors: Factors) -> Factors:
    """The same covariance, from as many factors as columns."""
    covariance = factors.loadings @ factors.loadings.T + np.diag(factors.noise)
    return Factors(np.linalg.cholesky(covariance), np.zeros(len(covariance)))


class Spectrum:
    """The covariance of centred `values`, formed only where that is cheaper than using the rows."""

    def __init__(self, values: np.ndarray, rows: float, least: int = 0, form: bool = True) -> None:
        self.values, self.rows, self.columns = values, rows, values.shape[1]
        self.variances = np.einsum("ij,ij->j", values, values, dtype=float) / len(values)
        formed = self.columns <= DENSE_COLUMNS or (form and self.columns <= len(values))
        self.matrix = (values.T @ values).astype(float) / len(values) if formed else None
        self.most = max(least, MOST_DIMENSIONS)
        self._basis: np.ndarray | None = None

    def leading(self, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Descending eigenvalues and vectors after each column is divided by its noise's standard deviation."""
        unit = 1 / np.sqrt(noise)[:, None]
        if self.matrix is not None and self.columns <= DENSE_COLUMNS:
            values, vectors = np.linalg.eigh(self.matrix * unit * unit.T)
            return values[::-1], vectors[:, ::-1]
        if self._basis is None:
            # The start is the rows of largest norm, so it does not depend on any order.
            largest = np.argsort(-np.einsum("ij,ij->i", self.values, self.values))[: self.most + 10]
            self._basis = self._times(self.values[largest].T * unit**2)
        basis = np.linalg.qr(self._basis * unit)[0]
        image = self._times(basis * unit)
        values, vectors = np.linalg.eigh(basis.T @ (image * unit))
        self._basis = image @ vectors[:, ::-1]
        return values[::-1], basis @ vectors[:, ::-1]

    def _times(self, vectors: np.ndarray) -> np.ndarray:
        if self.matrix is not None:
            return self.matrix @ vectors
        return ((self.values @ vectors.astype(self.values.dtype)).T @ self.values).T.astype(float) / len(self.values)

    def unexplained(self) -> np.ndarray:
        """An upper bound of the noise: what the other columns leave of each one's variance, where rows allow."""
        if self.matrix is None or self.rows < 2 * self.columns or self.columns > 1000:
            return self.variances.copy()
        inverse = np.linalg.inv(self.matrix + LEAST_NOISE * np.eye(self.columns))
        return np.minimum(self.rows / (self.rows - self.columns) / inverse.diagonal(), self.variances)

    def reliable(self, eigenvalues: np.ndarray) -> int:
        count = int((eigenvalues - 1 > least_signal(self.rows, self.columns)).sum())
        return min(count, self.most, int(self.rows // 3))


def loadings_given(noise: np.ndarray, eigenvalues: np.ndarray, vectors: np.ndarray, count: int) -> np.ndarray:
    """Lawley's maximum likelihood loadings. A factor that was asked for keeps a direction though it has no signal."""
    return np.sqrt(noise)[:, None] * vectors[:, :count] * np.sqrt(np.maximum(eigenvalues[:count] - 1, 1e-2))


def many_column_factors(spectrum: Spectrum, least: int = 0, rounds: int = 40) -> Factors:
    """Alternate loadings and noise. The noise falls from above, so factors are counted in only once they stand out."""
    noise = spectrum.unexplained()
    for _ in range(rounds):
        eigenvalues, vectors = spectrum.leading(noise)
        count = min(max(spectrum.reliable(eigenvalues), least), len(eigenvalues))
        loadings = loadings_given(noise, eigenvalues, vectors, count)
        left = (spectrum.variances - (loadings**2).sum(1)) * spectrum.rows / max(spectrum.rows - count, 1)
        # No column's noise may plunge ahead of the rest, or it would become a factor by itself.
        before, noise = noise, np.maximum(left, np.maximum(noise * np.median(left / noise) / 10, LEAST_NOISE))
        if np.abs(np.log(noise / before)).max() < 1e-3:
            break
    return Factors(loadings, noise)
