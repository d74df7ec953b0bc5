"""What a column of numbers is: a constant, an id, or a binary, ordinal or continuous measurement."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from causalrep.errors import InputError
from causalrep.study.study import Kind

# The longest rating scale in common use runs from 0 to 10.
MOST_LEVELS = 11
# Beyond this a threshold for each level is poorly estimated and gains nothing over treating it as continuous.
MOST_DECLARED_LEVELS = 30
# It takes three items to measure a latent.
FEWEST_ITEMS = 3
# Codes of categories: up to the states of a country or the weeks of a year, with enough rows for a mean of each.
MOST_CATEGORIES, ROWS_IN_A_CATEGORY = 60, 5
# Values looked at first: enough to rule out few levels, or a counter, without a pass over the column.
PROBE = 1000
# Shorter runs of distinct, evenly spaced values arise by chance on a rating scale.
FEWEST_COUNTED = 8
# Where a measurement would show this many ties, it shows none with probability exp(-15).
EXPECTED_TIES = 15
ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?id|id[ _.-].*|(subject|participant|respondent|case|row|index)[ _.-]?(id|no|nr|number)?)"
    r"|.*[a-z]I[Dd]"
)
TIME_NAME = re.compile("time|date", re.IGNORECASE)


def few_levels(numbers: np.ndarray, most: int = MOST_LEVELS) -> np.ndarray | None:
    """The ascending distinct values, or None if there are more than `most`."""
    for values in (numbers[:PROBE], numbers):
        levels = pd.unique(values)
        levels = levels[~np.isnan(levels)]
        if len(levels) > most:
            return None
    return np.sort(levels)


def category_codes(numbers: np.ndarray) -> np.ndarray | None:
    """The distinct values, if they may stand for three or more categories."""
    levels = few_levels(numbers, min(MOST_CATEGORIES, int((~np.isnan(numbers)).sum()) // ROWS_IN_A_CATEGORY))
    return levels if levels is not None and len(levels) > 2 and (levels == np.round(levels)).all() else None


def kind_of(name: str, numbers: np.ndarray, declared: Kind | None = None) -> tuple[Kind, tuple[float, ...]]:
    """The kind of a column that varies, and its levels."""
    if declared == "continuous":
        return "continuous", ()
    most = {None: MOST_LEVELS, "ordinal": MOST_DECLARED_LEVELS, "binary": 2}[declared]
    levels = few_levels(numbers, most)
    if levels is None and declared:
        raise InputError(
            f"--types calls {name!r} {declared}, but it has {pd.Series(numbers).nunique()} distinct values, more than "
            f"{most}. Give it another type, or name the codes for skipped answers with --missing."
        )
    if levels is None:
        return "continuous", ()
    repeats = np.count_nonzero(~np.isnan(numbers)) >= 2 * len(levels)
    if len(levels) > 2 and not (declared or repeats):
        return "continuous", ()
    return "binary" if len(levels) == 2 else "ordinal", tuple(levels.tolist())


def bookkeeping_role(name: str, numbers: np.ndarray, is_index: bool) -> str | None:
    """Why numbers that label rows are no measurement, or None if they are one."""
    probe = numbers[:PROBE][~np.isnan(numbers[:PROBE])]
    if not len(probe):
        return None
    distinct = len(np.unique(probe))
    whole = bool((probe == np.round(probe)).all())
    if distinct == len(probe) and _is_counter(numbers, probe):
        return "a row counter"
    if whole and (is_index or ID_NAME.fullmatch(name)) and (distinct == len(probe) or distinct > MOST_LEVELS):
        return "an id"
    if whole and distinct == len(probe) and _is_too_dense_for_no_ties(numbers):
        return "an id"
    return "a date or time" if _is_time(name, probe) else None


def may_label_rows(name: str, first: np.ndarray, is_index: bool) -> bool:
    """Whether, by its first rows, a column may be an id or a time. A counter in other units shows in its extremes."""
    probe = first[:PROBE][~np.isnan(first[:PROBE])]
    is_suspect = is_index or ID_NAME.fullmatch(name) or len(np.unique(probe)) == len(probe)
    return bool(is_suspect and (probe == np.round(probe)).all()) or _is_time(name, probe)


def _is_time(name: str, probe: np.ndarray) -> bool:
    """Unix time since 2001, in seconds or milliseconds."""
    return bool(TIME_NAME.search(name)) and any(((probe > unit) & (probe < 4 * unit)).all() for unit in (1e9, 1e12))


def _is_counter(numbers: np.ndarray, probe: np.ndarray) -> bool:
    """Whether the values, in any order and unit, are the steps of an even grid, once each."""
    if len(numbers) < FEWEST_COUNTED:
        return False
    low = numbers.min()
    step = (numbers.max() - low) / (len(numbers) - 1)
    for values in (probe, numbers):
        position = (values - low) / step
        if not is_on_grid(position).all():
            return False
    return pd.Index(np.round(position)).is_unique


def is_on_grid(position: np.ndarray) -> np.ndarray:
    return np.abs(position - np.round(position)) < 0.01  # times are printed rounded


def _is_too_dense_for_no_ties(numbers: np.ndarray) -> bool:
    present = numbers[~np.isnan(numbers)]
    ties = len(present) ** 2 / (2 * (np.ptp(present) + 1))  # the fewest that any distribution on this range expects
    return bool(ties > EXPECTED_TIES) and pd.Index(present).is_unique
