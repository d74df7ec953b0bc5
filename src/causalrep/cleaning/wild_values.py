"""Values so far beyond the rest of their column that a few rows would decide its moments.

No law is assumed for the column. Its own tail is extended by a generalised Pareto law (Pickands 1975), which covers
light and heavy tails alike, and a value is wild only beyond a gap that this tail cannot explain.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from causalrep.core.method import Method
from causalrep.study import Column, Study
from causalrep.study.design.guides import is_plate
from causalrep.study.design.target import read_target

# The probability that one detector takes a row from a clean table.
LEVEL = 0.01
# In standard deviations. A billion Gaussian values stay within it, and a nearer one does little harm.
FAR = 6.0
# A value that is not this many times as far out as the next has hardly more influence.
NARROWEST_GAP = 1.5
# More rows than this share (or, in a small table, than a handful) are a group of their own, and no accident.
MOST_SHARE, HANDFUL, MOST_WILD = 0.02, 3, 5000
# The tail that is extended: the outer half of the values, or this many.
TAIL, SHORTEST_TAIL = 200, 10
# Scales come from this quantile of the distances from the median, which is so many standard deviations if normal.
QUANTILE, NORMAL_QUANTILE = 0.9, 1.645
# An environment with fewer rows is taken to be at least as wide as the typical one.
FEWEST_FOR_SCALE = 50
SAMPLE_CELLS = 5_000_000
# The grid of the posterior: tails from exponential to heavier than Cauchy's, and scales around the median excess.
SHAPES, SCALES = np.linspace(1e-3, 2, 61)[:, None], np.geomspace(0.2, 8, 61)
# The prior mean of the shape, which decides in small tables: a tail like that of Student's t with 5 degrees of freedom.
USUAL_SHAPE = 0.2


def wild_values(study: Study, method: Method) -> dict[str, np.ndarray]:
    """Each value is judged within its environment. Counts, sparse matrices and pictures are left as they are."""
    # On a plate, the one well that lies far out is the dose that worked.
    if study.roles.counts or is_plate(study) or study.pictures is not None:
        return {}
    if study.domain_column is not None:
        return {
            reason: rows[wild]
            for _, rows, domain in study.domains()
            for reason, wild in wild_values(domain, method).items()
        }
    groups = np.zeros(study.rows, np.int8)
    if study.roles.env:
        groups = pd.factorize(study.design[study.roles.env], use_na_sentinel=False)[0]
    # Polychoric correlations use only the order of an ordinal column's values.
    kinds = ("continuous",) if method.starts_from_pairs else ("continuous", "ordinal")
    measured = [] if study.is_sparse else [column.name for column in study.columns if column.kind in kinds]
    tables = [(study, measured), (design := _design_numbers(study), design.names)]
    level = LEVEL / max(len(measured) + len(design.columns), 1)
    return {
        f"a wild value of {name}": rows
        for table, names in tables
        for name, rows in sorted(_wild_rows(table, names, groups, level))
    }


def _design_numbers(study: Study) -> Study:
    """The covariates and the target, as far as they enter a fit by their size."""
    terms = () if study.covariate_values is None else zip(study.covariates, study.covariate_values.T)
    numbers = {term.name: values for term, values in terms if term.kind != "binary"}
    if study.roles.target and (target := read_target(study)).kind == "continuous":
        numbers[target.name] = target.values
    return Study(tuple(map(Column, numbers)), study.rows, np.reshape([*numbers.values()], (-1, study.rows)).T)


def _wild_rows(study: Study, names: list[str], groups: np.ndarray, level: float) -> Iterator[tuple[str, np.ndarray]]:
    if not names or study.rows < 2 * SHORTEST_TAIL:
        return
    sampled = study.spaced_rows[:: -(-len(study.spaced_rows) * len(study.columns) // SAMPLE_CELLS)]
    sample, low, high = _survey(study, sampled)
    centre, scale = _centres_and_scales(sample, groups[sampled], int(groups.max()) + 1)
    is_far = (np.fmax(high - centre, centre - low) > FAR * scale).any(0) & np.isin(study.names, names)
    if not is_far.any():
        return
    suspects = study.select([name for name, far in zip(study.names, is_far) if far])
    if len(sampled) == study.rows:
        suspects = replace(suspects, values=sample[:, is_far])
    most = min(max(int(MOST_SHARE * study.rows), HANDFUL), MOST_WILD)
    farthest = _farthest(suspects, groups, centre[:, is_far], scale[:, is_far], most + TAIL + 1)
    for name, (rows, distances, seen) in zip(suspects.names, farthest):
        if count := beyond_gap(distances[: seen // 2 + 1], min(most, max(int(MOST_SHARE * seen), HANDFUL)), level):
            yield name, np.sort(rows[:count])


def _survey(study: Study, sampled: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """These rows and each column's extremes, from the pass made in reading if there was one."""
    columns = len(study.columns)
    if sums := study.sums:
        sample = study.take(study.spaced_rows).to_array()[np.searchsorted(study.spaced_rows, sampled)]
        return sample, sums.low[:columns], sums.high[:columns]
    parts, (low, high) = [], np.full((2, columns), np.nan)
    for span, values, _ in study.chunks():
        parts.append(values[sampled[slice(*np.searchsorted(sampled, [span.start, span.stop]))] - span.start])
        low, high = np.fmin(low, np.fmin.reduce(values)), np.fmax(high, np.fmax.reduce(values))
    return np.vstack(parts), low, high


def _centres_and_scales(sample: np.ndarray, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Both (environments, columns), with NaN where nearly all values are the same, or there are none."""
    centre, scale, sizes = np.full((3, count, sample.shape[1]), np.nan)
    for group, rows in pd.Series(groups).groupby(groups).indices.items():
        sizes[group] = (~np.isnan(own := sample[rows])).sum(0)
        centre[group] = (_quantile(own, 0.5) - _quantile(-own, 0.5)) / 2
        scale[group] = _quantile(np.abs(own - centre[group]), QUANTILE) / NORMAL_QUANTILE
    typical = _quantile(np.abs(sample - centre[groups]), QUANTILE) / NORMAL_QUANTILE
    scale = np.where(sizes < FEWEST_FOR_SCALE, np.maximum(scale, typical), scale)
    return centre, np.where(scale > 0, scale, np.nan)


def _quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Of each column without its gaps, rounded down to one of its values."""
    places = (share * np.maximum((~np.isnan(values)).sum(0) - 1, 0)).astype(int)
    return np.sort(values, axis=0)[places, np.arange(values.shape[1])]


def _farthest(
    study: Study, groups: np.ndarray, centre: np.ndarray, scale: np.ndarray, count: int
) -> list[tuple[np.ndarray, np.ndarray, int]]:
    """For each column, the rows farthest from their centre, their falling distances, and how many have a value."""
    found = [(np.empty(0, int), np.empty(0), 0)] * len(study.columns)
    for span, values, _ in study.chunks():
        own = groups[span] if len(centre) > 1 else 0
        for j, column in enumerate((np.abs(values - centre[own]) / scale[own]).T):
            rows, distances, seen = found[j]
            new = np.flatnonzero(column > (distances[-1] if len(rows) == count else -1))
            new = new[np.argpartition(-column[new], count)[:count]] if len(new) > count else new
            rows, distances = np.append(rows, span.start + new), np.append(distances, column[new])
            order = np.argsort(-distances, kind="stable")[:count]
            found[j] = rows[order], distances[order], seen + int((~np.isnan(column)).sum())
    return found


def beyond_gap(distances: np.ndarray, most: int, level: float) -> int:
    """How many of these falling distances, `most` at most, lie beyond a gap that the tail beneath cannot explain.

    The lowest such gap counts, so that wild values do not hide each other.
    """
    counts = np.arange(1, min(most, int((distances > FAR).sum()), len(distances) - SHORTEST_TAIL) + 1)
    counts = counts[distances[counts - 1] > NARROWEST_GAP * distances[counts]]
    # In a Pareto tail these spacings are alike. Only the largest few can be significant.
    spacings = counts * np.log(distances[counts - 1] / np.maximum(distances[counts], 1e-300))
    for count in sorted(counts[np.argsort(-spacings)[:HANDFUL]], reverse=True):
        # All counts share the level.
        if _gap_probability(distances[: count + TAIL + 1], count) < level / count**2:
            return int(count)
    return 0


def _gap_probability(distances: np.ndarray, count: int) -> float:
    """The posterior probability that all `count` values above the rest lie as far above it as they do."""
    # With ties, as in rounded values, the tail starts half a step below the lowest value that is used.
    tail = distances[count:][distances[count:] > distances[-1] * (1 + 1e-9)]
    if len(tail) < SHORTEST_TAIL:
        tail = distances[count:][distances[count:] > 0]
    if len(tail) < SHORTEST_TAIL:
        return 1.0
    start = (tail[-1] + distances[distances < tail[-1]].max(initial=0)) / 2
    scales = SCALES * np.median(tail - start)

    def log_survival(value: np.ndarray) -> np.ndarray:
        return -np.log1p(SHAPES * (value - start) / scales) / SHAPES

    log_density = (1 + SHAPES) * log_survival(tail[:, None, None]).sum(0) - len(tail) * np.log(scales)
    log_density -= SHAPES / USUAL_SHAPE
    given_rest, beyond = (log_density + count * log_survival(distances[k]) for k in (count, count - 1))
    return float(np.exp(logsumexp(beyond) - logsumexp(given_rest)))
