"""The scores of repeated occasions: without their trends, and with the part of their error that lasts."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from causalrep.measure.linear_scores import Standardisation
from causalrep.measure.row_scores import RowScores
from causalrep.methods.table.scales.designs.related import Measured
from causalrep.study.design.occasions import Occasions

# A trend bends once more for every so many rows, so that fitting it biases a lagged effect by less than 0.01.
ROWS_FOR_A_BEND, MOST_BENDS = 150, 6


@dataclass(frozen=True, eq=False)
class Repeated:
    """All arrays are in the order of the occasions."""

    measured: Measured
    occasions: Occasions
    scores: RowScores
    residuals: np.ndarray  # (rows, items) what the scales leave of the answers, over its standard deviation
    shares: np.ndarray  # (items, scales) each item's part in the error of each score

    @classmethod
    def of(cls, measured: Measured, occasions: Occasions) -> Repeated:
        study, screened, measurement = measured.study, measured.screened, measured.levels.measurement
        scale, model = Standardisation.of(study, screened.pairs, screened.std_within), measurement.model
        items = [study.names.index(name) for name in measurement.items]
        explained = np.nan_to_num(measured.scores.values[:, : measured.levels.scales]) @ model.loadings.T
        residuals = np.vstack([scale.standardise(chunk)[:, items] for chunk in study.chunks()]) - explained
        scores, found = measured.scores.take(occasions.rows), measured.environments
        groups = found.groups[occasions.rows] + 1 if found else np.zeros(len(occasions.rows), int)
        residuals = replace(scores, names=measurement.items, values=residuals[occasions.rows]).centred(groups).values
        variances = np.maximum(np.nanmean(residuals**2, 0), 1e-9)
        shares = model.weights**2 * variances[:, None]
        return cls(measured, occasions, scores, residuals / np.sqrt(variances), shares / shares.sum(0))

    def error_between(self, first: np.ndarray, second: np.ndarray, weights: np.ndarray, fleeting: float) -> np.ndarray:
        """Return the covariance of the scores' errors in two things made of the occasions, such as two waves.

        An item's residual recurs in a person as much as the score's error does, whatever its course over time.

        Args:
            first: (pairs, items) the one, made of the `residuals`.
            second: The other.
            weights: (pairs,)
            fleeting: The share that an error which does not last would have, as that of a column which is no item.
        """
        products = first * second
        recurring = weights @ np.nan_to_num(products) / np.maximum(weights @ ~np.isnan(products), 1e-12)
        share = np.full(len(self.scores.names), fleeting)
        share[: self.shares.shape[1]] = recurring @ self.shares
        return self.scores.error * (share + share[:, None]) / 2

    def without_trends(self, groups: np.ndarray, contexts: np.ndarray) -> Repeated:
        """Return them less the course that a group's people share, which would pass for effects.

        Args:
            groups: (people,) each person's group.
            contexts: (rows, terms) whatever else is to be taken out.
        """
        occasions, both = self.occasions, np.hstack([self.scores.values, self.residuals])
        centred, root = np.nan_to_num(occasions.centred(both)), np.sqrt(self.scores.weights)[:, None]
        time = 2 * occasions.wave / max(occasions.wave.max(), 1) - 1
        basis = np.hstack([contexts, np.polynomial.legendre.legvander(time, MOST_BENDS)[:, 1:]])
        within = occasions.centred(basis) * root
        for rows in pd.Series(time).groupby(groups[occasions.person]).indices.values():
            terms = slice(contexts.shape[1] + max(len(rows) // ROWS_FOR_A_BEND, 1))
            slopes = np.linalg.lstsq(within[rows, terms], (centred[rows] * root[rows]), 1e-8)[0]
            both[rows] -= (basis[rows, terms] - basis[rows, terms].mean(0)) @ slopes
        size = len(self.scores.names)
        return replace(self, scores=replace(self.scores, values=both[:, :size]), residuals=both[:, size:])

    def of_people(self, values: np.ndarray, groups: np.ndarray | None, causes: tuple[str, ...]) -> Measured:
        """Return a study with one row a person, whose scores are `values` (people, variables)."""
        measured, occasions = self.measured, self.occasions
        first, terms = self.scores.take(occasions.starts), measured.study.covariate_values
        # The last answers, but the first covariates, which no treatment has touched.
        study = measured.study.take(occasions.rows[occasions.starts + occasions.counts - 1])
        study = replace(study, covariate_values=None if terms is None else terms[occasions.rows[occasions.starts]])
        design = measured.study.design.iloc[occasions.rows].groupby(occasions.person).first().reset_index(drop=True)
        units = None if first.units is None or len(np.unique(first.units)) == study.rows else first.units
        weights, found = first.weights / first.weights.mean(), measured.environments
        scores = replace(measured.scores, values=values, weights=weights, units=units, share=1 / np.mean(weights**2))
        if found and groups is not None:
            design[study.roles.env] = np.array([*found.names, None], object)[groups]
        roles = replace(study.roles, time=None, series=None, causes=causes)
        return replace(
            measured,
            study=replace(study, design=design, roles=roles, units=units),
            scores=scores,
            environments=found._replace(groups=groups) if found and groups is not None else None,
        )
