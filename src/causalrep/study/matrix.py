"""A covariance or correlation matrix in place of rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from causalrep.errors import InputError, listing
from causalrep.options import Options
from causalrep.study.cells import read_cells
from causalrep.study.measurements import refuse_infinite, refuse_stray_word
from causalrep.study.selection import chosen_columns
from causalrep.study.study import Column, Study
from causalrep.study.table import Table, tidy_name

# On the scale of correlations: below the last digit of a table printed to three decimals.
ASYMMETRY = 5e-4
# Single precision can push a zero eigenvalue this far below zero.
NEGATIVE_EIGENVALUE = -1e-6


def read_matrix(table: Table, options: Options) -> Study:
    assert options.n is not None
    if options.n < 2:
        raise InputError(f"--n {options.n} is too few. Give the number of rows that the matrix was computed from.")
    for option in ("id", "env", "covariates", "types", "missing", "counts"):
        if getattr(options, option):
            raise InputError(f"--{option} needs rows, but with --n the input is a matrix. Drop one of the two options.")
    names, matrix = _named_matrix(table)
    position = {name: j for j, name in enumerate(names)}
    chosen = chosen_columns(options, names)
    left_out = {name: "constant" for name in chosen if matrix[position[name], position[name]] == 0}
    chosen = [name for name in chosen if name not in left_out]
    kept = [position[name] for name in chosen]
    covariance = _completed(matrix[np.ix_(kept, kept)], chosen)
    columns = tuple(Column(name) for name in chosen)
    return Study(columns, options.n, covariance=covariance, left_out=left_out, notes=table.notes)


def refuse_matrix_without_n(table: Table) -> None:
    if table.parts is not None and len(table.measurable) - table.rows in (0, 1):
        table = table.having(*table.measurable)
    if table.rows < 2 or len(table.measurable) - table.rows not in (0, 1) or (table.block and table.block.of_cells):
        return
    try:
        names, matrix = _named_matrix(table)
        _completed(matrix, names)
    except InputError:
        return
    raise InputError(
        "This table is square and symmetric, so it is a covariance or correlation matrix, not rows of data. "
        "Give the number of rows it was computed from with --n."
    )


def _named_matrix(table: Table) -> tuple[list[str], np.ndarray]:
    """The names and the square of numbers, its rows in the order of its columns."""
    if table.block is not None and len(table.block) - table.rows in (0, 1):
        table = table.framing(table.measurable)
    frame = table.frame
    names, labels = table.measurable, None
    if len(names) == len(frame) + 1:
        first = frame[names.pop(0)]
        is_numbered = pd.api.types.is_numeric_dtype(first) and first.diff().iloc[1:].eq(1).all()
        if is_numbered or not pd.api.types.is_numeric_dtype(first):
            labels = None if is_numbered else first
        else:
            names = list(frame)
    elif not pd.api.types.is_numeric_dtype(frame.index):
        labels = frame.index
    if len(names) != len(frame):
        raise InputError(
            f"With --n the table must be a square covariance or correlation matrix, but it has {len(frame)} rows and "
            f"{len(table.measurable)} columns. Drop --n if these are rows of data; otherwise keep only the matrix, "
            "with its diagonal."
        )
    matrix = np.column_stack([_numbers(table, name) for name in names])
    if labels is None:
        return names, matrix
    row_names = [tidy_name(label) for label in labels]
    if names == [f"x{j + 2}" for j in range(len(names))] and len(set(row_names)) == len(names):  # there was no header
        return row_names, matrix
    for row, label in enumerate(row_names):
        if label not in names or label in row_names[:row]:
            raise InputError(
                f"The matrix has a row named {label!r} ({table.place(row)}) and no row for "
                f"{listing(name for name in names if name not in row_names)}. Give rows and columns the same names."
            )
    return names, matrix[[row_names.index(name) for name in names]]


def _numbers(table: Table, name: str) -> np.ndarray:
    cells = read_cells(table, name)
    if len(cells.words):
        refuse_stray_word(table, name, cells, can_skip=False)
    refuse_infinite(table, name, cells.numbers)
    return cells.numbers


def _completed(matrix: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """The full matrix, given either triangle or both, if some data could have produced it."""
    for name, variance in zip(names, np.diag(matrix)):
        if not variance > 0:
            raise InputError(
                f"The matrix has {'nothing' if np.isnan(variance) else variance} on the diagonal for {name!r}. "
                "Give its variance, or 1 in a correlation matrix."
            )
    full = np.where(np.isnan(matrix), matrix.T, matrix)
    for i, j in np.argwhere(np.isnan(full))[:1]:
        raise InputError(
            f"The matrix has no entry for {names[i]!r} and {names[j]!r}. Fill it in, or --exclude one of them."
        )
    deviations = np.sqrt(np.diag(full))
    correlation = full / np.outer(deviations, deviations)
    for i, j in np.argwhere(np.abs(correlation - correlation.T) > ASYMMETRY)[:1]:
        raise InputError(
            f"The matrix is not symmetric: row {names[i]!r} has {full[i, j]:g} for {names[j]!r}, but row {names[j]!r} "
            f"has {full[j, i]:g} for {names[i]!r}. Correct one, or leave one triangle empty."
        )
    eigenvalues, eigenvectors = np.linalg.eigh((correlation + correlation.T) / 2)
    if (eigenvalues < NEGATIVE_EIGENVALUE).any():
        involved = [names[j] for j in np.argsort(-np.abs(eigenvectors[:, 0]))[:3]]
        raise InputError(
            f"No data can have this matrix: it is not positive semi-definite (eigenvalue {eigenvalues[0]:.3g}). Check "
            f"the entries among {listing(involved)} for a slip, give more decimals, or give the rows themselves."
        )
    return (full + full.T) / 2
