"""The columns of a table as a `Block` of counts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from causalrep.errors import listing
from causalrep.options import Options
from causalrep.study.block import Block
from causalrep.study.block_measurements import read_block
from causalrep.study.cells import read_cells
from causalrep.study.kinds import bookkeeping_role
from causalrep.study.measurements import Measurements, is_mostly_numbers, refuse_stray_word, refuse_text
from causalrep.study.selection import split_entries
from causalrep.study.table import Table
from causalrep.study.words import why_no_measurement


def read_counts(table: Table, chosen: Sequence[str], options: Options) -> Measurements:
    """Every column of numbers is a count, but for a nameless first one that numbers the rows."""
    named = split_entries(options.columns, table.names)
    values = np.empty((len(chosen), table.rows))
    kept: list[str] = []
    left_out, like_ids = {}, []
    for name in chosen:
        cells = read_cells(table, name, options.missing)
        if len(cells.words):
            if is_mostly_numbers(cells):
                refuse_stray_word(table, name, cells, can_skip=False)
            left_out[name] = why_no_measurement(cells)
            if name in named:
                refuse_text(table, name, cells, left_out[name])
            continue
        role = name not in named and bookkeeping_role(name, cells.numbers, table.is_index(name))
        if role and table.is_index(name):
            left_out[name] = role
            continue
        like_ids += [name] if role else []
        values[len(kept)] = cells.numbers
        kept.append(name)
    read = read_block(table, Block(kept, values[: len(kept)].T), options)
    notes = [f"{listing(like_ids)} may label the rows but is read as counts; if so, use --id or --exclude."]
    return read._replace(left_out=left_out | read.left_out, notes=notes if like_ids else [])
