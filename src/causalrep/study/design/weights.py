"""Sampling weights: how many members of the population each row stands for."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from causalrep.errors import InputError
from causalrep.study.columns.cells import as_written, read_cells
from causalrep.study.study import Study
from causalrep.study.table import Table

# As for a pair of columns: with fewer rows, a correlation's standard error is above a third.
FEWEST_EFFECTIVE_ROWS = 10


def read_weights(table: Table, name: str) -> np.ndarray:
    """Return the column as numbers (rows,) of at most one. The codes of --missing are for answers, and do not apply."""
    cells = read_cells(table, name)
    weights = cells.numbers
    if len(faulty := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        row = int(faulty[0])
        is_empty = np.isnan(weights[row]) and row not in cells.words.index
        found = "is empty" if is_empty else f"has {as_written(table, name, row)!r}"
        more = f", and {len(faulty) - 1:,} more cannot be used" if len(faulty) > 1 else ""
        raise InputError(
            f"--weights {name!r} {found} ({table.place(row)}){more}. A weight is a finite number that is not negative: "
            "correct it, or give 0 to keep the row out of the fit."
        )
    if not weights.any():
        raise InputError(f"--weights {name!r} is 0 in every row, which leaves none to fit.")
    return weights / weights.max()


def kish_effect(weights: np.ndarray) -> float:
    """Return how many rows with these weights tell as much as one of equal weight (Kish 1965).

    >>> kish_effect(np.array([1.0, 1.0, 4.0]))
    1.5
    """
    return float(len(weights) * (weights @ weights) / weights.sum() ** 2)


def with_weights(study: Study) -> Study:
    """Return the rows to fit with a note on their weights. Equal weights are none."""
    if study.weights is None:
        return study
    name, effect = study.roles.weights, kish_effect(study.weights)
    if study.weights.min() == study.weights.max():
        return replace(study, weights=None, notes=(*study.notes, f"The weights in {name} are all equal."))
    if study.rows / effect < FEWEST_EFFECTIVE_ROWS <= study.rows:
        raise InputError(
            f"A few rows carry nearly all of the weight in {name!r}, so that {study.rows:,} rows tell as much as "
            f"{study.rows / effect:.1f}. Check that the column holds sampling weights, or trim the largest."
        )
    note = (
        f"Rows are weighted by {name}: the effective sample size is {study.rows / effect:,.0f} of {study.rows:,} rows "
        f"(Kish), and the largest weight is {study.row_weights.max():,.1f} times the mean."
    )
    return replace(study, notes=(*study.notes, note))
