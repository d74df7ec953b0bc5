"""Variables that nothing in the study causes: declared causes, and the treatments of a trial."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from causalrep.measure.row_scores import RowScores
from causalrep.methods.table.scales.designs.related import Measured
from causalrep.study.design.arms import treatments
from causalrep.study.design.causes import Cause, read_causes

# Whole numbers are an ordered scale if a line keeps this share of what their levels explain.
AS_A_LINE = 0.8


class Root(NamedTuple):
    """One term of a regression. A cause with categories has several."""

    name: str
    reason: Literal["declared cause", "randomisation"]
    values: np.ndarray  # (rows,)
    is_contrast: bool = False  # among categories, so that its sign means nothing


def roots_of(measured: Measured) -> list[Root]:
    """Return the terms, adjusted for the covariates as the scores are."""
    study, found = measured.study, measured.environments
    roots = [root for cause in read_causes(study) for root in _terms(cause, measured.scores)]
    if found and found.control:
        names, given = treatments(found)
        values = np.where(found.groups[:, None] < 0, np.nan, given[found.groups])
        roots += [Root(name, "randomisation", column) for name, column in zip(names, values.T)]
    if study.covariate_values is None:
        return roots
    terms = np.c_[np.ones(study.rows), np.nan_to_num(study.covariate_values - np.nanmean(study.covariate_values, 0))]
    return [root._replace(values=_residual(root.values, terms, study.row_weights)) for root in roots]


def _terms(cause: Cause, scores: RowScores) -> list[Root]:
    known = ~np.isnan(cause.values)
    line = (cause.values - cause.values[known].mean()) / cause.values[known].std()
    if len(cause.categories) < 3 and not cause.may_be_codes:
        return [Root(cause.name, "declared cause", line)]
    which = np.unique(cause.values[known], return_inverse=True)[1]
    root_shares = np.sqrt(np.bincount(which) / len(which))
    centred = np.nan_to_num(scores.values[known] - np.nanmean(scores.values[known], 0))
    means = np.column_stack([np.bincount(which, column) for column in centred.T]) / np.bincount(which)[:, None]
    between = root_shares[:, None] * means
    chance = (len(root_shares) - 2) * (centred**2).mean(0).sum() / len(which)
    if (
        cause.may_be_codes
        and ((line[known] @ centred / len(which)) ** 2).sum() > AS_A_LINE * (between**2).sum() - chance
    ):
        return [Root(cause.name, "declared cause", line)]
    # The contrasts along which the scores differ most, so that the categories' spelling and order do not matter.
    directions = np.linalg.svd(between, full_matrices=False)[0][:, : len(root_shares) - 1]
    contrasts = np.full((len(known), directions.shape[1]), np.nan)
    contrasts[known] = (directions / root_shares[:, None])[which]
    return [Root(cause.name, "declared cause", contrast, is_contrast=True) for contrast in contrasts.T]


def _residual(values: np.ndarray, terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    known, root = ~np.isnan(values), np.sqrt(weights)
    return values - terms @ np.linalg.lstsq((terms * root[:, None])[known], (values * root)[known])[0]
