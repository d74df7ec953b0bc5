"""From a `Table` with pictures to a `Study` that has a design and, as yet, no columns."""

from __future__ import annotations

import numpy as np

from causalrep.errors import InputError
from causalrep.options import Options
from causalrep.study.design import read_design
from causalrep.study.new_rows import design_like, table_like
from causalrep.study.picture_arrays import pictures_in_array
from causalrep.study.pictures import Format
from causalrep.study.selection import design_columns
from causalrep.study.study import Study
from causalrep.study.table import Table


def picture_study(table: Table, options: Options) -> Study:
    assert table.images is not None
    roles = design_columns(options, table.names)
    used = {name for names in roles.values() for name in names}
    in_design = [*(() if options.id else table.ids), *(name for name in table.names if name in used)]
    design = read_design(table.framing(in_design), next(iter(roles["--env"]), None))
    pictures, notes = pictures_in_array(table.images, table.images_name, None)
    return Study(
        (), table.rows, np.empty((table.rows, 0)), design=design, notes=(*table.notes, *notes), pictures=pictures
    )


def read_pictures_like(data: object, format: Format, options: Options) -> Study:
    table = table_like(data, options)
    if table.images is None:
        raise InputError("This result was fitted on pictures, and the new data have none.")
    pictures, notes = pictures_in_array(table.images, table.images_name, format)
    return Study((), table.rows, design=design_like(table, options), notes=(*table.notes, *notes), pictures=pictures)
