"""From a `Table` with pictures to a `Study` that has a design and, as yet, no columns."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from causalrep.data_options import DataOptions
from causalrep.errors import InputError, listing
from causalrep.pictures.images import Format, Pictures
from causalrep.pictures.reading.arrays import pictures_in_array
from causalrep.pictures.reading.files import pictures_in_files
from causalrep.pictures.reading.paths import existing_paths, path_column, path_columns
from causalrep.study.columns.cells import fold
from causalrep.study.columns.labels import without_non_answers
from causalrep.study.design.columns import tidy_design
from causalrep.study.new_rows import design_like, table_like
from causalrep.study.selection import chosen_columns, design_columns
from causalrep.study.study import Study
from causalrep.study.table import Table

UNUSED = "in no design option, and only the pictures are measured"


def has_pictures(table: Table, options: DataOptions) -> bool:
    return table.images is not None or path_column(table, options) is not None


def picture_study(table: Table, options: DataOptions) -> Study:
    column, table = path_column(table, options), without_non_answers(table, options.missing, set())
    roles = design_columns(options, table.names)
    used = {column, *(name for names in roles.values() for name in names)}
    in_design = [*(() if options.id else table.ids), *(name for name in table.names if name in used)]
    unused = [name for name in chosen_columns(options, table.names) if name not in in_design]
    if options.columns and unused:
        raise InputError(
            f"--columns names {listing(unused)} beside the pictures, and a method takes pictures or columns, not both. "
            "Give known concepts to --labels, and a side variable to --aux."
        )
    design, respelt = tidy_design(table.framing(in_design), roles)
    pictures, notes = _read(table, column, None)
    if unused and column:
        notes.append(f"To fit the other columns instead of the pictures, add --id {column}.")
    return Study(
        (),
        table.rows,
        np.empty((table.rows, 0)),
        design=design,
        left_out=dict.fromkeys(unused, UNUSED),
        notes=(*table.notes, *notes, *respelt),
        pictures=replace(pictures, format=replace(pictures.format, source=column or table.images_name)),
    )


def read_pictures_like(data: object, format: Format, options: DataOptions) -> Study:
    """New pictures in the fitted format. They may be files where the fitted ones were an array, or the reverse."""
    table, column = table_like(data, options), None
    table = table.having(*table.measurable)
    if table.images is None:
        found = path_columns(table)
        found = [name for name in found if fold(name) == fold(format.source or "")] or found
        if len(found) != 1:
            raise InputError(
                f"The columns {listing(map(repr, found))} all name pictures. Keep only one."
                if found
                else "This result was fitted on pictures, and the new data have none. Give picture files, a table with "
                "a column of their paths, or an array (pictures, height, width), even for one picture."
            )
        (column,) = found
    pictures, notes = _read(table, column, format)
    design = design_like(table, options)
    if column and column not in design:
        design.insert(0, column, table.frame[column].to_numpy())
    return Study((), table.rows, design=design, notes=(*table.notes, *notes), pictures=pictures)


def _read(table: Table, column: str | None, like: Format | None) -> tuple[Pictures, list[str]]:
    if table.images is not None:
        return pictures_in_array(table.images, like)
    return pictures_in_files(existing_paths(table, str(column)), table.place, like)
