"""People who give one answer throughout a battery of rating items, and so make all of its items correlate.

Honest answers fall on a straight line about as often as they miss it by one item, or by two. Careless ones form a
spike at no miss at all. No model of the traits is needed to see that.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from scipy.special import bdtrc

from causalrep.cleaning.wild_values import LEVEL
from causalrep.core.method import Method
from causalrep.study import Study

# With fewer answers there are too few ways to miss a line to tell a spike from a slope.
FEWEST_ANSWERS = 5
# A line is set aside only if it is this much more common than expected, so that most who are on it are careless.
EXCESS = 3
# Items that correlate at 0.95 put about this many times more honest rows on a line than one miss away from it.
STEEPEST = 2


def straight_lines(study: Study, method: Method) -> dict[str, np.ndarray]:
    found: dict[str, np.ndarray] = {}
    for names in _batteries(study):
        battery = study.select(names)
        answers = np.unique(np.concatenate([column.levels for column in battery.columns]))
        common, misses, counts = _tally(battery, answers)
        for k in range(len(answers)):
            # On a checklist of symptoms most answers are "never", and the healthy truly give no other.
            is_floor = k in (0, len(answers) - 1) and 2 * (counts.argmax(1) == k).sum() > len(names)
            if not is_floor and _is_spike(np.bincount(misses[common == k], minlength=len(names)), len(names)):
                reason = f"the same answer to all {len(names)} items rated {answers[0]:g} to {answers[-1]:g}"
                rows = np.flatnonzero((common == k) & (misses == 0))
                found[reason] = np.union1d(found.get(reason, rows), rows)
    return found


def _batteries(study: Study) -> list[list[str]]:
    """The sets of rating items that share a range."""
    alike = defaultdict(list)
    for column in study.columns:
        if column.kind == "ordinal":
            alike[column.domain, column.levels[0], column.levels[-1]].append(column.name)
    return [names for names in alike.values() if len(names) >= FEWEST_ANSWERS]


def _tally(battery: Study, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's most common answer (-1 if it has too few), how many differ from it, and counts (items, answers)."""
    common, misses = np.empty((2, battery.rows), np.int16)
    counts = np.zeros((len(battery.columns), len(answers)), int)
    for chunk in battery.chunks():
        given = np.stack([chunk.values == answer for answer in answers])
        by_row, counts = given.sum(2), counts + given.sum(1).T
        common[chunk.rows] = np.where(by_row.sum(0) >= FEWEST_ANSWERS, by_row.argmax(0), -1)
        misses[chunk.rows] = by_row.sum(0) - by_row.max(0)
    return common, misses, counts


def _is_spike(rows: np.ndarray, items: int) -> bool:
    """From the numbers of rows that miss one line by 0, 1, 2, ... items."""
    expected = (rows[1] + 1) * min((rows[1] + 1) / (rows[2] + 1), STEEPEST)
    widths = np.arange(1, items // 3 + 1)
    # The probability of so many on the line, were they spread evenly over it and its nearest misses.
    p_values = bdtrc(rows[0] - 1, rows.cumsum()[widths], 1 / (widths + 1))
    return bool(rows[0] > EXCESS * expected and p_values.min() < LEVEL)
