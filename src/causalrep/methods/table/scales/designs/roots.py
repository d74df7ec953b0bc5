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
    comparisons: tuple[tuple[str, float], ...] = (("", 1.0),)  # each effect to report, and how far it moves this term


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
    shares = scores.weights[known] / scores.weights[known].sum()
    line = cause.values - shares @ cause.values[known]
    line /= np.sqrt(shares @ line[known] ** 2)
    if len(cause.categories) < 3 and not cause.may_be_codes:
        return [_as_line(cause, line)]
    codes, which = np.unique(cause.values[known], return_inverse=True)
    root_shares = np.sqrt(np.bincount(which, shares))
    centred = np.nan_to_num(scores.values[known] - scores.take(np.flatnonzero(known)).mean())
    means = np.column_stack([np.bincount(which, shares * column) for column in centred.T]) / root_shares[:, None] ** 2
    between = root_shares[:, None] * means
    chance = (len(root_shares) - 2) * (shares**2 @ centred**2).sum()
    if cause.may_be_codes and ((shares * line[known] @ centred) ** 2).sum() > AS_A_LINE * (between**2).sum() - chance:
        return [_as_line(cause, line)]
    # The contrasts along which the scores differ most, so that the categories' spelling and order do not matter.
    directions = np.linalg.svd(between, full_matrices=False)[0][:, : len(root_shares) - 1]
    contrasts = np.full((len(known), directions.shape[1]), np.nan)
    contrasts[known] = (directions / root_shares[:, None])[which]
    labels = [_label(cause, code) for code in codes]
    return [
        Root(cause.name, "declared cause", contrast, True, tuple(zip(labels, (own / root_shares).tolist())))
        for contrast, own in zip(contrasts.T, directions.T)
    ]


def _as_line(cause: Cause, line: np.ndarray) -> Root:
    codes = np.unique(cause.values[~np.isnan(line)])
    comparison = ("per s.d.", 1.0)
    if len(codes) == 2:
        comparison = f"{_label(cause, codes[1])} vs {_label(cause, codes[0])}", float(np.nanmax(line) - np.nanmin(line))
    return Root(cause.name, "declared cause", line, comparisons=(comparison,))


def _label(cause: Cause, code: float) -> str:
    return cause.categories[int(code)] if cause.categories else f"{code:g}"


def _residual(values: np.ndarray, terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    known, root = ~np.isnan(values), np.sqrt(weights)
    return values - terms @ np.linalg.lstsq((terms * root[:, None])[known], (values * root)[known])[0]
