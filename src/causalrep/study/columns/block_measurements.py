"""The measurements of a `Block`. Whole-matrix passes settle most columns; only the rest are looked at one by one."""

from __future__ import annotations

from collections.abc import Collection
from itertools import compress

import numpy as np

from causalrep.data_options import DataOptions
from causalrep.errors import InputError, listing
from causalrep.study.columns.cells import numeric_codes
from causalrep.study.columns.codes import may_be_code, refuse_hidden_codes
from causalrep.study.columns.kinds import MOST_LEVELS, PROBE, bookkeeping_role, is_on_grid, kind_of
from causalrep.study.columns.measurements import Measurements, refuse_infinite, with_extremes
from causalrep.study.columns.spikes import MOST_CODES
from causalrep.study.columns.store import Some
from causalrep.study.selection import declared_types, split_entries
from causalrep.study.storage.block import Block, are_counts, dense, stored
from causalrep.study.study import Column
from causalrep.study.table import Table

# With this share of zeros a matrix of cells is no questionnaire, and a lone 9 or 99 is the tail of a count.
ZEROS_OF_COUNTS = 0.25


def read_block(table: Table, block: Block, options: DataOptions) -> Measurements:
    missing = tuple(str(code) for code in options.missing)
    block = block.without(numeric_codes(missing))
    if options.counts:  # the first rows usually show it, and save a pass over all
        head = Block(block.names, block.matrix[:PROBE])
        refuse_non_counts(table, head.select(list(compress(head, np.less(*finite_extremes(table, head))))))
    low, high = finite_extremes(table, block)
    left_out = {name: "empty" if np.isnan(a) else "constant" for name, a, b in zip(block, low, high) if not a < b}
    kinds: dict[str, Column] = {}
    notes: list[str] = []
    if not options.counts:
        declared = declared_types(options, table.names)
        for name in declared:
            if declared[name].words and name in block:
                raise InputError(f"--types gives words for {name!r}, but it holds numbers. Write {name}=ordinal.")
        unsettled = (low < high) & (
            _needs_a_look(block, low, high) | np.array([name in declared for name in block], bool)
        )
        named = {*split_entries(options.columns, table.names), *declared}
        candidates = block.select(list(compress(block, unsettled)))
        for name, numbers in candidates.items():
            if role := name not in named and bookkeeping_role(name, numbers, is_index=False):
                left_out[name] = role
            else:
                kind, levels = kind_of(name, numbers, declared[name].kind if name in declared else None)
                kinds[name] = Column(name, kind, levels, missing=missing)
        notes = _check_codes(table, block, Some(candidates, list(kinds)), declared)
    kept = block.select([name for name in block if name not in left_out])
    if options.counts and not (block.survey and block.survey.only_counts):
        refuse_non_counts(table, kept)
    columns = [kinds.get(name) or Column(name, missing=missing) for name in kept]
    if not (options.counts or block.of_cells):
        columns = with_extremes(columns, dict(zip(block, zip(low, high))), declared)
    return Measurements(
        tuple(columns), kept.matrix, {name: left_out[name] for name in block if name in left_out}, notes
    )


def finite_extremes(table: Table, block: Block) -> tuple[np.ndarray, np.ndarray]:
    low, high = block.extremes()
    for name in compress(block, np.isinf(low) | np.isinf(high)):
        refuse_infinite(table, name, block.column(name))
    return low, high


def refuse_non_counts(table: Table, block: Block) -> None:
    for start, slab in block.slabs():
        if are_counts(stored(slab)).all():
            continue
        row, j = _first_non_count(slab)
        value = slab[row, j]
        remedy = f"Choose the raw counts with --array ({listing(map(repr, table.arrays))})" if table.arrays else ""
        raise InputError(
            f"--counts needs whole numbers, 0 or more, but column {block.names[j]!r} has "
            f"{'no value' if np.isnan(value) else value!s} ({table.place(start + row)}). "
            f"{remedy or 'Give the raw counts'}, leave the column out with --exclude, or drop --counts."
        )


def _first_non_count(slab: np.ndarray) -> tuple[int, int]:
    row = next(row for row in range(slab.shape[0]) if not are_counts(stored(slab[row : row + 1])).all())
    return row, int(np.argmin(are_counts(dense(slab[row : row + 1]))))


def _needs_a_look(block: Block, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The columns that the first rows and the extremes do not show to be plainly continuous."""
    probe = np.sort(dense(block.matrix[:PROBE]), axis=0)
    few = (np.diff(probe, axis=0) > 0).sum(axis=0) < MOST_LEVELS + MOST_CODES
    whole = ~(probe > np.floor(probe)).any(axis=0)
    step = np.where(low < high, high - low, 1) / max(1, block.matrix.shape[0] - 1)
    coded = [any(may_be_code(end, some) for end in ends) for some, *ends in zip(probe.T, low, high)]
    return few | whole | is_on_grid((probe - low) / step).all(axis=0) | np.array(coded, dtype=bool)


def _check_codes(table: Table, block: Block, candidates: Some, vouched: Collection[str]) -> list[str]:
    rows, columns = block.matrix.shape
    if block.of_cells and block.nonzero() < (1 - ZEROS_OF_COUNTS) * rows * columns:
        counted = are_counts(stored(block.matrix[:PROBE])).all()
        return ["The values look like counts; if they are, add --counts."] if counted else []
    return refuse_hidden_codes(table, candidates, vouched)
