"""Correlations of the normal variables that ordinal answers are cut from (Olsson 1979, two-step)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from causalrep.stats.design_effect import TINY

# Stands for an infinite threshold: the normal tail beyond it is below 1e-15.
FAR = 8.0
LARGEST_CORRELATION = 0.995
# One careless answer in a cell that the model all but rules out must not decide the estimate.
SMALLEST_CELL = 1e-7
NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(10)


class Polychoric(NamedTuple):
    correlations: np.ndarray
    misfit: np.ndarray  # each table's RMSEA under normality
    variances: np.ndarray  # the sampling variance of each correlation, times its number of rows


def thresholds(counts: np.ndarray) -> np.ndarray:
    """Cut points (..., levels - 1) from counts (..., levels). An empty level has no width."""
    below = np.cumsum(counts, -1)  # its own last entry is the total, or rounding could put a share above one
    return np.clip(ndtri(below[..., :-1] / np.maximum(below[..., -1:], TINY)), -FAR, FAR)


def normal_scores(counts: np.ndarray) -> np.ndarray:
    """The mean of the normal variable within each level, (..., levels)."""
    density = np.exp(-(thresholds(counts) ** 2) / 2) / np.sqrt(2 * np.pi)
    share = counts / np.maximum(counts.sum(-1, keepdims=True), TINY)
    return np.divide(-np.diff(density, prepend=0, append=0), share, out=np.zeros(counts.shape), where=share > 0)


def polychoric(tables: np.ndarray) -> Polychoric:
    """The correlation behind each of the (pairs, levels, levels) tables.

    The prior sqrt(1 - r²) weighs as much as one row. It keeps a table with empty cells away from ±1.
    """
    tables = _without_empty_cell(tables)
    rows = np.maximum(tables.sum((1, 2)), 1)
    first, second = tables.sum(2), tables.sum(1)
    a, b = thresholds(first)[:, :, None], thresholds(second)[:, None, :]
    independent = np.einsum("pi,pj,p->pij", first, second, 1 / rows**2)
    score_a, score_b = normal_scores(first), normal_scores(second)
    reliability = (first * score_a**2).sum(1) * (second * score_b**2).sum(1) / rows**2
    moment = np.einsum("pij,pi,pj->p", tables, score_a, score_b) / rows
    r = np.clip(moment / np.maximum(reliability, 1e-9), -0.9, 0.9)
    cells, variances, moving = independent.copy(), np.ones(len(r)), np.arange(len(r))
    for _ in range(40):
        now = r[moving]
        excess, slope = _dependence(a[moving], b[moving], now)
        cells[moving] = fitted = np.maximum(independent[moving] + excess, 0) + SMALLEST_CELL
        gradient = (tables[moving] * slope / fitted).sum((1, 2)) - now / (1 - now**2)
        information = rows[moving] * (slope**2 / fitted).sum((1, 2)) + (1 + now**2) / (1 - now**2) ** 2
        variances[moving] = rows[moving] / information
        reach = (1 - np.abs(now)) / 2
        r[moving] = np.clip(
            now + np.clip(gradient / information, -reach, reach), -LARGEST_CORRELATION, LARGEST_CORRELATION
        )
        moving = moving[np.abs(r[moving] - now) > 1e-5]
        if not len(moving):
            break
    deviance = 2 * (tables * np.log(np.maximum(tables, TINY) / (rows[:, None, None] * cells))).sum((1, 2))
    df = ((first > 0).sum(1) - 1) * ((second > 0).sum(1) - 1) - 1
    misfit = np.where(df > 0, np.sqrt(np.maximum(deviance / np.maximum(df, 1) - 1, 0) / rows), np.nan)
    return Polychoric(r, misfit, variances)


def cell_influence(tables: np.ndarray, r: np.ndarray) -> np.ndarray:
    """How far one more row in each cell (pairs, levels, levels) moves the correlation `r` of its table.

    The row also moves the thresholds, and they move the correlation (Muthén 1984).
    """
    tables = _without_empty_cell(tables)
    rows = np.maximum(tables.sum((1, 2)), 1)[:, None]
    first, second = tables.sum(2), tables.sum(1)
    a, b = thresholds(first), thresholds(second)
    excess, slope = _dependence(a[:, :, None], b[:, None, :], r)
    score = slope / (np.maximum((first / rows)[:, :, None] * (second / rows)[:, None] + excess, 0) + SMALLEST_CELL)
    information = rows[:, 0] * (score * slope).sum((1, 2)) + (1 + r**2) / (1 - r**2) ** 2

    def through_thresholds(score: np.ndarray, own: np.ndarray, other: np.ndarray, counts: np.ndarray) -> np.ndarray:
        given = ndtr((other[:, None] - r[:, None, None] * own[:, :, None]) / np.sqrt(1 - r**2)[:, None, None])
        return by_level((np.diff(score, axis=1) * np.diff(given, prepend=0, append=1)).sum(2), counts)

    by_first, by_second = through_thresholds(score, a, b, first), through_thresholds(score.swapaxes(1, 2), b, a, second)
    return (score + by_first[:, :, None] + by_second[:, None]) / information[:, None, None]


def by_level(slopes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each level's influence (..., levels) on a statistic with these `slopes` in the shares below each threshold."""
    above = np.cumsum(np.append(slopes, np.zeros((*slopes.shape[:-1], 1)), -1)[..., ::-1], -1)[..., ::-1]
    return above - (above * counts).sum(-1, keepdims=True) / np.maximum(counts.sum(-1, keepdims=True), TINY)


def _without_empty_cell(tables: np.ndarray) -> np.ndarray:
    """An empty cell makes a 2×2 table's correlation ±1. It gets half a row with the margins kept, as in lavaan.

    Where independence would put less than a row there, being empty says little, and it gets half of that.
    """
    first, second = tables.sum(2), tables.sum(1)
    used = (first > 0)[:, :, None] & (second > 0)[:, None, :]
    empty = used & (tables == 0)
    tables = tables.copy()
    for pair in np.flatnonzero(((first > 0).sum(1) == 2) & (used.sum((1, 2)) == 4) & (empty.sum((1, 2)) == 1)):
        ((i, j),) = np.argwhere(empty[pair])
        signs = [np.where(np.arange(len(margin)) == k, 1, -1) for margin, k in ((first[pair], i), (second[pair], j))]
        added = min(first[pair, i] * second[pair, j] / first[pair].sum(), 1) / 2
        tables[pair] += added * np.outer(*signs) * used[pair]
    return tables


def _dependence(a: np.ndarray, b: np.ndarray, r: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What correlation `r` adds to each cell's probability, and its derivative (Plackett's identity)."""
    squares, product = (a**2 + b**2) / 2, a * b

    def kernel(sine: np.ndarray) -> np.ndarray:
        sine = sine[:, None, None]
        return np.exp((product * sine - squares) / (1 - sine**2)) / (2 * np.pi)

    def by_cell(corners: np.ndarray) -> np.ndarray:
        return np.diff(np.diff(corners, axis=1, prepend=0, append=0), axis=2, prepend=0, append=0)

    half = np.arcsin(r) / 2
    integral = sum(weight * kernel(np.sin(half * (1 + node))) for node, weight in zip(NODES, NODE_WEIGHTS))
    return by_cell(half[:, None, None] * integral), by_cell(kernel(r) / np.sqrt(1 - r**2)[:, None, None])
