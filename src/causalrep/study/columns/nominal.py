"""Columns of numbers that stand for categories with no order, found by how they go with the other columns."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import isotonic_regression
from scipy.special import fdtrc, ndtri

from causalrep.study.columns.kinds import EXPECTED_TIES, MOST_LEVELS, category_codes
from causalrep.study.study import Study

# The share of another column's variance that no order of the levels may leave unexplained. A line leaves more, so two
# such columns seem to correlate by nearly 0.1, a link worth reporting. Extreme answers on rating scales give far less.
WORTHWHILE = 0.05
# And order loses this part of all that the levels explain in related columns, since an item goes in order with most of
# its scale. Random effects lose a fifth with three categories, and more with more.
OUT_OF_ORDER = 0.15
# The chance of a false alarm in a whole table, and of counting one unrelated column as related.
LEVEL, RELATED = 0.001, 0.01
# Wider tables are matrices of features, and the search would take longer than their fit.
WIDEST = 1000
# With many columns, fewer rows are searched: so many pairs of cells, but enough rows to see a worthwhile share.
PAIRS_OF_CELLS, FEWEST_SEARCHED = 50_000_000, 1000
# An indicator joins a set only if chance would have put it in the same row as the others so often.
EXPECTED_OVERLAP = 3
STRATA = 10


class Found(NamedTuple):
    names: tuple[str, ...]  # one column of codes, or the indicators of one variable
    witness: str | None = None  # for codes, the column that shows them to have no order


def find_nominal(study: Study, vouched: Collection[str], indicators: bool = True) -> list[Found]:
    """Among the columns and covariates, by evenly spaced rows. The `vouched` ones are what they are said to be."""
    columns, width = (*study.columns, *study.covariates), len(study.columns)
    free = [(j, c) for j, c in enumerate(columns) if c.name not in vouched]
    binary = [
        j for j, c in free if indicators and j < width and (c.levels == (0, 1) or len(c.words) == len(c.levels) == 2)
    ]
    coded = [j for j, c in free if c.kind != "binary" and all(end % 1 == 0 for end in (*c.levels, *c.extremes))]
    if not 1 < width <= WIDEST or not (coded or len(binary) > 1):
        return []
    values = np.vstack([np.c_[chunk.values, chunk.covariates] for chunk in study.take(study.spaced_rows).chunks()])
    coded = [j for j in coded if _may_be_codes(values[:, j], is_measured=j < width)]
    if not (coded or len(binary) > 1):
        return []
    scores, names = _normal_scores(values[:, :width]), [c.name for c in columns]
    is_on = values[:, binary] == [columns[j].levels[-1] for j in binary]
    items = np.where([bool(column.levels) for column in study.columns], scores, np.nan)
    sets = list(_indicator_sets(is_on, ~np.isnan(values[:, binary]), binary, items))
    scores[:, [j for members in sets for j in members]] = np.nan
    found = [Found(tuple(names[j] for j in sorted(members))) for members in sets]
    return found + [Found((names[j],), names[witness]) for j, witness in _unordered(values, coded, scores)]


def _may_be_codes(numbers: np.ndarray, is_measured: bool) -> bool:
    """Many codes count up without a gap. An age in a panel also tells people apart, and must stay a measurement."""
    levels = category_codes(numbers)
    if levels is None:
        return False
    return not is_measured or len(levels) <= MOST_LEVELS or bool(levels[0] == 1 and levels[-1] == len(levels))


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Ranks keep one wild value from making a level stand out."""
    return ndtri(pd.DataFrame(values).rank().to_numpy() / ((~np.isnan(values)).sum(0) + 1))


def _unordered(values: np.ndarray, coded: list[int], scores: np.ndarray) -> Iterator[tuple[int, int]]:
    """The clearest first. Codes with no order are then no witness against another column."""
    step = max(1, len(values) // max(FEWEST_SEARCHED, PAIRS_OF_CELLS // max(1, len(coded) * scores.shape[1])))
    values, scores = values[::step], np.ascontiguousarray(scores[::step])  # or each sparse product copies them
    seen = ~np.isnan(scores)
    powers = np.hstack([seen, np.where(seen, scores, 0), np.where(seen, scores, 0) ** 2])
    level = LEVEL / max(1, len(coded) * (scores.shape[1] - 1))
    pairs = [(share, j, k) for j in coded for k, share in _disorder(values[:, j], j, powers, level)]
    found: set[int] = set()
    for _, j, k in sorted(pairs, reverse=True):
        if not found & {j, k}:
            found.add(j)
            yield j, k


def _disorder(codes: np.ndarray, own: int, powers: np.ndarray, level: float) -> list[tuple[int, float]]:
    """Each column whose means by code neither rise nor fall, and the share of its variance that an order would lose.

    `powers` (rows, 3 * columns) holds the columns' powers 0, 1 and 2, with zeros in the gaps.
    """
    rows = np.flatnonzero(~np.isnan(codes))
    levels, which = np.unique(codes[rows], return_inverse=True)
    members = sparse.csr_array((np.ones(len(rows)), (which, rows)), shape=(len(levels), len(codes)))
    counts, sums, squares = np.split(members @ powers, 3, axis=1)
    means, size = sums / np.maximum(counts, 1), counts.sum(0)
    centring = sums.sum(0) ** 2 / np.maximum(size, 1)
    total, between = squares.sum(0) - centring, (sums * means).sum(0) - centring
    freedom, left = (counts > 0).sum(0) - 1, size - (counts > 0).sum(0)
    noise = np.maximum(total - between, 1e-9) / np.maximum(left, 1)
    others = np.flatnonzero((freedom > 1) & (left > 0) & (total > 1e-9) & (np.arange(len(total)) != own))

    def lost(k: int) -> float:
        weights, mean = counts[counts[:, k] > 0, k], means[counts[:, k] > 0, k]
        if (np.diff(mean) >= 0).all() or (np.diff(mean) <= 0).all():
            return 0.0
        fits = (isotonic_regression(mean, weights=weights, increasing=rising).x for rising in (True, False))
        return min(weights @ (mean - fit) ** 2 for fit in fits)

    witnesses = []
    for k in others[between[others] > WORTHWHILE * total[others]]:
        # Equal means are the ordered ones that depart most by chance, and their F test bounds that.
        excess = lost(k) - freedom[k] * noise[k]
        if excess > WORTHWHILE * total[k] and fdtrc(freedom[k], left[k], 1 + excess / freedom[k] / noise[k]) < level:
            witnesses.append((int(k), float(excess / total[k])))
    if not witnesses:
        return []
    related = others[fdtrc(freedom, left, between / np.maximum(freedom, 1) / noise)[others] < RELATED]
    all_lost = sum((lost(k) - freedom[k] * noise[k]) / total[k] for k in related)
    return witnesses if all_lost > OUT_OF_ORDER * (between[related] / total[related]).sum() else []


def _indicator_sets(is_on: np.ndarray, seen: np.ndarray, places: list[int], items: np.ndarray) -> Iterator[list[int]]:
    """Sets of yes/no columns (rows, len(places)) that never say yes in the same row, where chance would have."""
    on = is_on.astype(np.float32)
    overlaps, on_and_seen = on.T @ on, on.T @ seen
    expected = on_and_seen * on_and_seen.T / np.maximum(seen.T.astype(np.float32) @ seen, 1)
    free = np.argsort(-overlaps.diagonal(), kind="stable").tolist()
    while free:
        members = [free.pop(0)]
        for j in free:
            if not overlaps[j, members].any() and expected[j, members].sum() > EXPECTED_OVERLAP:
                members.append(j)
        rows, chosen = seen[:, members].all(1), [places[j] for j in members]
        by_chance = np.triu(expected[np.ix_(members, members)], 1).sum()
        if len(members) == 2 and by_chance > EXPECTED_TIES:
            first, second = is_on[rows][:, members].T
            by_chance = _overlaps(first, second, np.delete(items[rows], chosen, 1))
        if by_chance > EXPECTED_TIES:
            free = [j for j in free if j not in members]
            yield chosen


def _overlaps(first: np.ndarray, second: np.ndarray, others: np.ndarray) -> float:
    """How often two columns would say yes together, if only what the `others` measure related them.

    An item and a reversed one can exclude each other because of their trait, which the other items show.
    """
    if (first | second).all():  # as "male" and "female": one binary column, given twice
        return 0.0
    others = np.c_[np.ones(len(others)), np.nan_to_num(others)]
    trait = others @ np.linalg.lstsq(others.T @ others, others.T @ (1.0 * first - second), rcond=None)[0]
    strata = np.digitize(trait, np.quantile(trait, np.arange(1, STRATA) / STRATA))
    given = (np.bincount(strata, first) * np.bincount(strata, second) / np.bincount(strata).clip(1)).sum()
    # The others measure the trait with error. The trait itself may take away as large a share again.
    return float(given**2 * len(first) / max(first.sum() * second.sum(), 1))
