"""From rows to latents under a linear Gaussian model: the expected value given the answers that a row has."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

import numpy as np

from causalrep.core.model import Decoding, Model, stored
from causalrep.errors import InputError, listing
from causalrep.graph import Graph
from causalrep.result import Findings
from causalrep.stats.correlations import LEAST_RELIABILITY, Pairs, covariate_weights, measure_pairs
from causalrep.stats.gaps import fill_in
from causalrep.study import Chunk, Study
from causalrep.study.storage.disk.scratch import gathered

FEWEST_TO_STANDARDISE = 30


class Standardisation(Model):
    """From values as they were read to the standard normal variables behind them, given the covariates."""

    centre: np.ndarray  # (columns + covariates,)
    scale: np.ndarray  # (columns + covariates,)
    levels: np.ndarray  # (columns, levels) the answers; NaN beyond an item's last, and for a continuous column
    level_scores: np.ndarray  # (columns, levels)
    adjustment: np.ndarray  # (covariates, columns)
    adjusted_scale: np.ndarray  # (columns,)

    @classmethod
    def of(cls, study: Study, pairs: Pairs, std: np.ndarray | float = 1.0) -> Self:
        """Return the standardisation to columns that have these standard deviations, as within groups."""
        p, sums = len(study.columns), pairs.sums
        assert sums is not None
        centre, scale = np.zeros(len(pairs.matrix)), np.ones(len(pairs.matrix))
        _, mean, squares = np.einsum("kjj->kj", sums.powers) / pairs.weight.diagonal()[sums.continuous]
        centre[sums.continuous] = np.nan_to_num(sums.origin) + sums.unit * mean
        scale[sums.continuous] = sums.unit * np.sqrt(np.maximum(squares - mean**2, 1e-300))
        levels, level_scores = np.full((2, p, sums.levels.shape[1]), np.nan)
        # Scaled so that a score is the underlying variable plus noise, not a shrunk guess at it.
        reliability = np.maximum(pairs.reliability[sums.ordinal, None], LEAST_RELIABILITY)
        levels[sums.ordinal], level_scores[sums.ordinal] = sums.levels, pairs.scores / reliability
        if pairs.shifts is not None:
            centre[sums.continuous] -= (pairs.shifts * scale)[sums.continuous]
            level_scores += pairs.shifts[:p, None]
        adjustment = covariate_weights(pairs, p)
        left = np.sqrt(1 - np.einsum("cj,cj->j", adjustment, pairs.matrix[p:, :p]))
        return cls(
            centre=centre,
            scale=scale,
            levels=levels,
            level_scores=level_scores,
            adjustment=adjustment,
            adjusted_scale=left * std,
        )

    def noise(self, pairs: Pairs) -> np.ndarray:
        """Return the variance (columns,) that cutting into levels adds to each standardised column."""
        reliability = np.maximum(pairs.reliability[: len(self.levels)], LEAST_RELIABILITY)
        return (1 / reliability - 1) / self.adjusted_scale**2

    def standardise(self, chunk: Chunk) -> np.ndarray:
        """Return the values (rows, columns): normal scores for answers, and the covariates' part taken out."""
        p = chunk.values.shape[1]
        values = (chunk.values - self.centre[:p]) / self.scale[:p]
        for j in np.flatnonzero(~np.isnan(self.levels[:, 0])).tolist():
            values[:, j] = np.interp(values[:, j], *self._answers(j))
        if len(self.adjustment):
            covariates = np.nan_to_num((chunk.covariates - self.centre[p:]) / self.scale[p:])
            values = values - covariates @ self.adjustment
        return values / self.adjusted_scale

    def moved(self, column: int, values: np.ndarray, change: np.ndarray | float) -> np.ndarray:
        """An answer moves along its scale as the variable behind it does, and so may fall between two levels."""
        move, (levels, scores) = change * self.adjusted_scale[column], self._answers(column)
        if not len(levels):
            return values + move * self.scale[column]
        return np.interp(np.interp(values, levels, scores) + move, scores, levels)

    def _answers(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        known = ~np.isnan(self.levels[column])
        return self.levels[column, known], self.level_scores[column, known]


class LinearGaussian(Decoding):
    """Columns and latents that are jointly normal. A fit to a matrix has no `standardisation`."""

    joint: np.ndarray  # the correlations of the columns, then the latents
    noise: np.ndarray  # (columns,)
    standardisation: Standardisation | None = stored("", default=None)

    @classmethod
    def of(cls, study: Study, pairs: Pairs, joint: np.ndarray, std: np.ndarray | float = 1.0) -> Self:
        if pairs.sums is None:
            return cls(joint=joint, noise=np.zeros(len(study.columns)))
        standardisation = Standardisation.of(study, pairs, std)
        return cls(joint=joint, noise=standardisation.noise(pairs), standardisation=standardisation)

    def transform(self, study: Study) -> np.ndarray:
        """Return the regression scores (rows, latents). A row without any answer gets NaN."""
        (standardisation, noise), p = self._for(study), len(study.columns)
        precision = np.linalg.inv(self.joint[:p, :p] + np.diag(noise))
        weights = precision @ self.joint[:p, p:]

        def scored(chunk: Chunk) -> np.ndarray:
            values = standardisation.standardise(chunk)
            return np.where(np.isnan(values).all(1, keepdims=True), np.nan, fill_in(values, precision) @ weights)

        return gathered(map(scored, study.chunks()), (study.rows, weights.shape[1]))

    def cannot_set(self, latent: str, findings: Findings) -> str | None:
        block = next((block for name, block in findings.blocks.items() if latent in block and "rotation" in name), None)
        return f"{listing(block)} are known only up to rotation." if block else None

    def intervene(self, study: Study, change: Mapping[str, np.ndarray], graph: Graph) -> np.ndarray:
        standardisation, values = self._for(study)[0], study.to_array()
        moved = (standardisation.moved(j, values[:, j], change.get(name, 0)) for j, name in enumerate(study.names))
        return np.column_stack(list(moved))

    def _for(self, study: Study) -> tuple[Standardisation, np.ndarray]:
        """A matrix tells no means, so a result from one standardises rows by their own."""
        if self.standardisation:
            return self.standardisation, self.noise
        if study.rows < FEWEST_TO_STANDARDISE:
            raise InputError(
                "This result comes from a matrix, so new rows are standardised by their own means and standard "
                f"deviations, and {study.rows} are too few for that. Give at least {FEWEST_TO_STANDARDISE}."
            )
        own = Standardisation.of(study, pairs := measure_pairs(study))
        return own, own.noise(pairs)
