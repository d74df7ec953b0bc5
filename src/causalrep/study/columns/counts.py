"""The columns of a table as a `Block` of counts."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from causalrep.data_options import DataOptions
from causalrep.errors import InputError, listing, suggestion
from causalrep.study.columns.block_measurements import read_block
from causalrep.study.columns.cells import read_cells
from causalrep.study.columns.kinds import bookkeeping_role, may_label_rows
from causalrep.study.columns.measurements import Measurements, is_mostly_numbers, refuse_stray_word, refuse_text
from causalrep.study.columns.store import DiskStore, Store
from causalrep.study.columns.words import why_no_measurement
from causalrep.study.selection import present, split_entries
from causalrep.study.storage.block import Block
from causalrep.study.table import Table

# The shortest cell barcodes in use, Drop-seq's, have 12 bases.
BARCODE = re.compile("[ACGT]{12}")


def refuse_transposed(names: Sequence[str], env: str | None) -> None:
    """Counts often come with one row a gene. The names of the columns show it, before any row is read."""
    # Guides may be named by their sequence too, but then the labels are there.
    if env and present([env], names):
        return
    if 2 * len(barcodes := [name for name in names if BARCODE.search(name)]) > len(names):
        raise InputError(
            f"The columns are named like the barcodes of cells ({listing(barcodes, 2)}). Transpose the data: --counts "
            "takes one row for each cell and one column for each gene."
        )
    if env:
        raise InputError(
            f"--env {env!r} matches no column. {suggestion(env, names)} If the rows are genes, transpose the data: "
            "--counts takes one row for each cell."
        )


def read_counts(table: Table, chosen: Sequence[str], options: DataOptions) -> Measurements:
    """Every column of numbers is a count, but for a nameless first one that numbers the rows."""
    named = split_entries(options.columns, table.names)
    store = Store(len(chosen), table.rows) if table.parts is None else DiskStore(table, options.missing)
    kept: list[str] = []
    left_out, like_ids = {}, []
    for name in chosen:
        if _is_plainly_counted(table, name, options):
            kept.append(name)
            continue
        own = table.having(name)
        cells = read_cells(own, name, options.missing)
        if len(cells.words):
            if is_mostly_numbers(cells):
                refuse_stray_word(own, name, cells, can_skip=False)
            left_out[name] = why_no_measurement(cells)
            if name in named:
                refuse_text(own, name, cells, left_out[name])
            continue
        role = name not in named and bookkeeping_role(name, cells.numbers, table.is_index(name))
        if role and table.is_index(name):
            left_out[name] = role
            continue
        like_ids += [name] if role else []
        store.add(name, cells.numbers)
        kept.append(name)
    read = read_block(table, Block(kept, store.matrix(kept)), options)
    notes = [f"{listing(like_ids)} may label the rows but is read as counts; if so, use --id or --exclude."]
    return read._replace(left_out=left_out | read.left_out, notes=notes if like_ids else [])


def _is_plainly_counted(table: Table, name: str, options: DataOptions) -> bool:
    """Whether a column on disk need not be loaded by itself."""
    if table.parts is None or not table.parts.is_numeric(name) or table.is_index(name):
        return False
    return not may_label_rows(name, read_cells(replace(table, parts=None), name, options.missing).numbers, False)
