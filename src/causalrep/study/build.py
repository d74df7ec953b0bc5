"""From a `Table` and the options to a `Study`."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from causalrep.errors import InputError, listing
from causalrep.options import Options
from causalrep.study.covariates import read_covariates
from causalrep.study.matrix import read_matrix, refuse_matrix_without_n
from causalrep.study.measurements import read_measurements
from causalrep.study.selection import chosen_columns, design_columns
from causalrep.study.sources import read_table
from causalrep.study.study import Study
from causalrep.study.table import Table


def read_study(data: object, options: Options) -> Study:
    """Read the path of a delimited text file, a pandas frame or a 2-D array.

    >>> frame = pd.DataFrame({"who": ["ann", "bo", "cy"], "calm": ["yes", "no", "no"], "pulse": [61.5, 80.0, 72.5]})
    >>> study = read_study(frame, Options())
    >>> [(column.name, column.kind) for column in study.columns], study.left_out
    ([('calm', 'binary'), ('pulse', 'continuous')], {'who': 'an id'})
    """
    table = read_table(data, verbatim=lambda names: _in_design(options, names))
    study = _from_rows(table, options) if options.n is None else read_matrix(table, options)
    if not study.columns:
        reasons = listing(f"{name} ({reason})" for name, reason in study.left_out.items())
        raise InputError(
            f"No column holds measurements. Left out: {reasons}. Give columns of numbers that vary between rows."
            if reasons
            else "No column is left to measure. Choose more with --columns, or fewer with --exclude."
        )
    return study


def _in_design(options: Options, names: Sequence[str]) -> list[str]:
    used = {name for columns in design_columns(options, names).values() for name in columns}
    return [name for name in names if name in used]


def _from_rows(table: Table, options: Options) -> Study:
    refuse_matrix_without_n(table)
    names = list(table.frame)
    in_design = _in_design(options, names)
    chosen = [name for name in chosen_columns(options, names) if name not in in_design]
    columns, values, left_out, doubts = read_measurements(table, chosen, options)
    covariates, covariate_values, notes = read_covariates(table, design_columns(options, names)["--covariates"])
    return Study(
        columns,
        len(table.frame),
        values,
        covariates=covariates,
        covariate_values=covariate_values,
        design=table.frame[in_design].reset_index(drop=True) if in_design else pd.DataFrame(),
        left_out=left_out,
        notes=(*table.notes, *doubts, *notes),
    )
