"""The columns' means by group, and their correlations within the groups."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from causalrep.measure.linear_scores import Standardisation
from causalrep.measure.moments import positive_definite
from causalrep.measure.screening import Screened
from causalrep.stats.design_effect import TINY
from causalrep.study.design.weights import kish_effect


class GroupMeans(NamedTuple):
    means: np.ndarray  # (groups, columns) in standard deviations within groups; NaN where a group never saw a column
    counts: np.ndarray  # (groups, columns) the rows behind each, before the study's design effect


def within_groups(screened: Screened, groups: np.ndarray) -> tuple[Screened, GroupMeans]:
    """Return the correlations without the groups' differences, which would pass for factors, and those differences.

    `groups` (rows,) numbers each row's group from 0, and is -1 where it has none.
    """
    study, data = screened.study, screened.correlations
    scale, size = Standardisation.of(study, screened.pairs), int(groups.max()) + 1
    (totals, counts, squares), weights = np.zeros((3, size, len(study.columns))), study.row_weights
    for chunk in study.chunks():
        values, rows = scale.standardise(chunk), np.flatnonzero(groups[chunk.rows] >= 0)
        members = sparse.csr_array((weights[chunk.rows][rows], (groups[chunk.rows][rows], rows)), (size, len(values)))
        totals, counts = totals + members @ np.nan_to_num(values), counts + members @ ~np.isnan(values)
        squares += members.power(2) @ ~np.isnan(values)
    centred = (totals - counts * totals.sum(0) / counts.sum(0)) / np.maximum(counts, TINY)
    mean_weight = squares / np.maximum(counts, TINY)  # by Kish, a mean is worth `counts` over this many rows
    order = [study.names.index(name) for name in data.names]
    # Less what chance alone puts between so many groups.
    chance = (mean_weight.max(1).sum() - kish_effect(weights)) / study.rows
    between = _between(centred[:, order], counts[:, order], data.matrix) - chance * data.covariance
    kept = np.clip(1 - between.diagonal(), 0.05, None)
    matrix = (data.matrix - between) / np.sqrt(np.outer(kept, kept))
    np.fill_diagonal(matrix, 1.0)
    matrix = matrix if screened.has_few_rows else positive_definite(matrix, 1e-3)
    back = np.argsort(order)
    std, correlations = np.sqrt(kept)[back], replace(data, matrix=matrix, noise=data.noise / kept)
    within = screened._replace(correlations=correlations, std_within=std, between=between[np.ix_(back, back)])
    effective = counts / np.maximum(mean_weight, TINY) * kish_effect(weights)
    return within, GroupMeans(np.where(counts > 0, centred / std, np.nan), effective)


def _between(means: np.ndarray, counts: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    """What the groups' means add to each correlation. It comes from the rows, and so the groups, that saw the pair."""
    seen = counts / np.sqrt(np.maximum(counts.max(1, keepdims=True), TINY))
    together = np.maximum(seen.T @ seen, TINY)
    first, weighted = (seen * means).T @ seen / together, seen * means
    variances = (weighted * means).T @ seen / together - first**2
    totals = np.maximum(1 - variances.diagonal()[:, None] + variances, TINY)  # a column's variance in a pair's rows
    return weighted.T @ weighted / together - first * first.T - correlations * (np.sqrt(totals * totals.T) - 1)
