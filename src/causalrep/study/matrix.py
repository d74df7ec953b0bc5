"""A covariance or correlation matrix in place of rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from causalrep.data_options import DataOptions
from causalrep.errors import InputError, listing
from causalrep.study.columns.cells import Cells, fold, read_cells
from causalrep.study.columns.measurements import finite_numbers
from causalrep.study.columns.rounding import decimal_step
from causalrep.study.selection import chosen_columns
from causalrep.study.study import Column, Study
from causalrep.study.table import Table, tidy_name

# On the scale of correlations: below the last digit of a table printed to three decimals.
ASYMMETRY = 5e-4
# Single precision can push a zero eigenvalue this far below zero.
NEGATIVE_EIGENVALUE = -1e-6
# And two decimals this far, which is as coarse as matrices are published.
MOST_ROUNDING = 0.02
SUMMARIES = re.compile(r"m|means?|s\.?d\.?|std.*|n|α|alpha|min|max")


def read_matrix(table: Table, options: DataOptions) -> Study:
    assert options.n is not None
    if options.n < 2:
        raise InputError(f"--n {options.n} is too few. Give the number of rows that the matrix was computed from.")
    for option in ("id", "weights", "env", "covariates", "types", "missing", "counts"):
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
    labels, names = _row_names(table)
    by_fold = {fold(name): name for name in names} | {name: name for name in names}
    matched = [by_fold.get(label, by_fold.get(fold(label), "")) for label in labels]
    numbered = [name for name in names if re.fullmatch(r"\(?\d+[.)]?", name)]
    is_headless = names == [f"x{j + 2}" for j in range(len(names))]
    if labels and all(matched) and len(set(matched)) == len(labels):
        _refuse_missing_rows(table, [name for name in names if name not in matched], labels)
        names = [name for name in names if name in matched]
        return names, _square(table, names)[[matched.index(name) for name in names]]
    if labels and len(set(labels)) == len(labels) and (is_headless or len(numbered) == len(labels)):
        return [re.sub(r"^\(?\d+[.)] ", "", label) for label in labels], _square(table, numbered or names)
    matrix = _square(table, names)
    for row, label in enumerate(labels):
        if not matched[row] or matched[row] in matched[:row]:
            raise InputError(
                f"The matrix has a row named {label!r} ({table.place(row)}) and no row for "
                f"{listing(name for name in names if name not in matched)}. Give rows and columns the same names."
            )
    return names, matrix


def _row_names(table: Table) -> tuple[list[str], list[str]]:
    """The rows' names, if they have any, and the other columns."""
    frame, names = table.frame, table.measurable
    if len(names) > len(frame):
        worded = [name for name in frame if _cells(table, name).words.nunique() == len(frame)]
        if label := max(worded, key=lambda name: frame[name].isin(names).sum(), default=None):
            return list(map(tidy_name, frame[label])), [name for name in names if name != label]
        if len(names) == len(frame) + 1 and len(frame.columns):
            first = frame[names[0]]
            if not pd.api.types.is_numeric_dtype(first):
                return list(map(tidy_name, first)), names[1:]
            return [], names[1:] if first.diff().iloc[1:].eq(1).all() else names
    return [] if pd.api.types.is_numeric_dtype(frame.index) else list(map(tidy_name, frame.index)), names


def _refuse_missing_rows(table: Table, spare: Sequence[str], labels: Sequence[str]) -> None:
    """Text, means and standard deviations may stand beside a matrix. Other numbers need a row."""
    for name in spare:
        if _cells(table, name).words.empty and not SUMMARIES.fullmatch(fold(name)):
            raise InputError(
                f"With --n the table must be square, but its {len(labels)} rows have none for the column {name!r}. "
                "Add that row, or delete the column."
            )


def _square(table: Table, names: Sequence[str]) -> np.ndarray:
    if len(names) != len(table.frame):
        raise InputError(
            f"With --n the table must be a square covariance or correlation matrix, but it has {table.rows} rows "
            f"and {len(table.measurable)} columns. Drop --n if these are rows of data; otherwise keep only the "
            "matrix, with its diagonal."
        )
    return np.column_stack([finite_numbers(table, name, _cells(table, name), can_skip=False) for name in names])


def _cells(table: Table, name: str) -> Cells:
    """Without the stars that mark significance."""
    column = table.frame[name]
    if not pd.api.types.is_numeric_dtype(column):
        column = column.astype("string").str.rstrip("*†")
    return read_cells(replace(table, frame=column.to_frame()), name)


def _completed(matrix: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """The full matrix, given either triangle or both, if some data could have produced it."""
    if np.isnan(np.diag(matrix)).all() and not (np.abs(matrix) > 1).any():  # correlations, as journals print them
        matrix = np.where(np.eye(len(matrix), dtype=bool), 1.0, matrix)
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
    # With a total among the columns, the last decimals decide the sign of an eigenvalue.
    rounding = min(2 * decimal_step(full) / np.median(deviations) ** 2, MOST_ROUNDING)
    if (eigenvalues < NEGATIVE_EIGENVALUE - rounding).any():
        involved = [names[j] for j in np.argsort(-np.abs(eigenvectors[:, 0]))[:3]]
        raise InputError(
            f"No data can have this matrix: it is not positive semi-definite (eigenvalue {eigenvalues[0]:.3g}). Check "
            f"the entries among {listing(involved)} for a slip, give more decimals, or give the rows themselves."
        )
    return (full + full.T) / 2
