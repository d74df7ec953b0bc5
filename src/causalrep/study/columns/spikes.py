"""A missing code among measurements, known by its place: one number that recurs far from all the others."""

from __future__ import annotations

import re

import numpy as np

from causalrep.study.columns.kinds import MOST_LEVELS
from causalrep.study.columns.rounding import written

# Codebooks distinguish up to about this many reasons for no answer (97, 98, 99).
MOST_CODES = 4
# A gap of this many times the other values' range is beyond even a heavy tail, or a series of tenfold doses.
REMOTE = 12
# Amounts pile up at 0, but seldom keep this many times their own range away from it.
REMOTE_ZERO = 3
# In an exponential tail, the last gap is this many times the four before it together in under 1 of 100 samples.
STANDS_OUT = 8


def spike(numbers: np.ndarray, fewest: int = 2) -> float | None:
    """The number that recurs beyond a gap which the column's own tail cannot explain.

    >>> spike(np.r_[np.arange(40.0), -200, -200]), spike(np.r_[np.arange(20.0, 60), np.zeros(30)])
    (-200.0, None)
    """
    if not any(map(_is_typed, (np.fmin.reduce(numbers), np.fmax.reduce(numbers)))):
        return None
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    for inward, times in ((values, counts), (values[::-1], counts[::-1])):
        for k in range(1, min(MOST_CODES, len(values) - 2) + 1):  # one code must not hide another
            if not _is_typed(inward[k - 1]):
                break
            commonest = int(np.argmax(times[:k]))
            if times[commonest] >= fewest and _is_apart(inward[k - 1], times[commonest], inward[k:], times[k:]):
                return float(inward[commonest])
    return None


def may_be_spike(end: float, some: np.ndarray) -> bool:
    """Whether a column's extreme may be a `spike`, by some of its values. If not, the rest need not be read."""
    if not _is_typed(end):
        return False
    inner = np.unique(some[~np.isnan(some)])[MOST_CODES:-MOST_CODES]
    if len(inner) < 2:
        return True
    gap, span = max(inner[0] - end, end - inner[-1]), inner[-1] - inner[0]
    return bool(end < 0 <= inner[0] or gap > span * (REMOTE_ZERO if end == 0 else 1))


def _is_typed(value: float) -> bool:
    """Whether someone may have chosen this number. A computed floor, such as a standardised 0, has more decimals."""
    return re.fullmatch(r"-?(\d+\.\d{0,2}|9*\.9+)", written(value, trim=".")) is not None


def _is_apart(code: float, count: int, rest: np.ndarray, counts: np.ndarray) -> bool:
    """`rest` are the other distinct values, nearest first, and `counts` how often each occurs."""
    is_continuous = len(rest) > MOST_LEVELS
    gap = abs(code - rest[0])
    span = abs(rest[-1 - MOST_CODES * is_continuous] - rest[0])  # without the codes of the other end
    if code == 0:
        return bool(is_continuous and gap > REMOTE_ZERO * span and 1 < count < counts.sum())
    if code < 0 <= rest[0]:
        # A quantity that stops at 0 has no tail below it, so its long upper tail is no measure of the gap.
        half = abs(rest[np.searchsorted(counts.cumsum(), counts.sum() / 2)] - rest[0])
        near = max(half, abs(rest[MOST_CODES] - rest[0])) if is_continuous else span
        # A scale may run from -3 to 3 with some answers unused.
        return bool(gap > (near if count > 1 else span) and code < (-1 if is_continuous else -9))
    if abs(code) < abs(rest[0]):  # a floor between 0 and the values, such as a limit of detection
        return False
    if gap > REMOTE * span:
        return is_continuous or bool(len(rest) > 2 and (np.abs(np.diff(rest)) == 1).all())
    if not is_continuous or gap <= span:
        return False
    if count == 1:
        return bool(code < 0)  # long tails point upwards
    # A heavy tail has wide gaps of its own, and in a panel its far end recurs as often as any other value.
    ends_short = gap > STANDS_OUT * abs(rest[MOST_CODES] - rest[0]) and count != np.median(counts)
    return bool(ends_short or count > STANDS_OUT * counts[:MOST_CODES].max())
