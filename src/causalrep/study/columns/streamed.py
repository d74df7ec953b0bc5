"""The measurements of a table that stays on disk, exactly as if it were read whole.

A column whose first rows show it to be continuous can be found otherwise only through its extremes. Those come from
one pass, which may be the method's own. Every other column is loaded, one at a time, and put to the usual checks.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from causalrep.data_options import DataOptions
from causalrep.errors import InputError
from causalrep.study.columns.cells import read_cells
from causalrep.study.columns.codes import may_be_code
from causalrep.study.columns.kinds import MOST_LEVELS, few_levels, is_on_grid, may_label_rows
from causalrep.study.columns.measurements import Measurements, read_measurements, with_extremes
from causalrep.study.columns.select_all import may_be_pairs
from causalrep.study.columns.spikes import MOST_CODES
from causalrep.study.columns.store import DiskStore
from causalrep.study.selection import declared_types
from causalrep.study.storage.block import Block
from causalrep.study.study import Column, FirstPass, Study
from causalrep.study.table import Table


def streamed_study(
    table: Table,
    chosen: Sequence[str],
    options: DataOptions,
    study_of: Callable[[Measurements], Study],
    first_pass: FirstPass | None,
) -> Study:
    plain, study, sums = _plain_columns(table, chosen, options), None, None
    # On a refusal, a plain column may have a fault that comes first.
    with suppress(InputError):
        study = study_of(_read(table, chosen, options, plain))
    if study is not None and first_pass is not None and plain:
        sums = first_pass(study)
        ends = dict(zip(study.names, zip(sums.low, sums.high)))
    else:
        matrix = DiskStore(table, options.missing).matrix(list(plain))
        ends = dict(zip(plain, zip(*Block(list(plain), matrix).extremes()))) if plain else {}
    sure = {name for name, first in plain.items() if not _is_in_doubt(first, *ends[name], table.rows)}
    if study is None or len(sure) < len(plain):
        guessed, study = study, study_of(_read(table, chosen, options, sure))
        sums = sums if guessed is not None and guessed.columns == study.columns else None
    study = replace(study, columns=tuple(with_extremes(study.columns, ends, declared_types(options, table.names))))
    return study if sums is None else study.remembering(sums)


def _plain_columns(table: Table, chosen: Sequence[str], options: DataOptions) -> dict[str, np.ndarray]:
    """Those that the first rows show to be continuous, with their values there."""
    assert table.parts is not None
    declared, head, plain = declared_types(options, table.names), replace(table, parts=None), {}
    for name in filter(table.parts.is_numeric, chosen):
        if name not in declared or declared[name].kind == "continuous":
            numbers = read_cells(head, name, tuple(map(str, options.missing))).numbers
            has_many = few_levels(numbers, MOST_LEVELS + MOST_CODES) is None
            is_suspect = may_label_rows(name, numbers, table.is_index(name)) or may_be_pairs(head, name, numbers)
            if has_many and not is_suspect:
                plain[name] = numbers[~np.isnan(numbers)]
    return plain


def _is_in_doubt(first: np.ndarray, low: float, high: float, rows: int) -> bool:
    """Whether a plain column's extremes may be infinite, codes, or the ends of a counter."""
    if not np.isfinite([low, high]).all() or any(may_be_code(end, first) for end in (low, high)):
        return True
    return bool(is_on_grid((first - low) / ((high - low) / (rows - 1))).all()) and len(np.unique(first)) == len(first)


def _read(table: Table, chosen: Sequence[str], options: DataOptions, plain: Collection[str]) -> Measurements:
    """The `plain` columns are taken on trust, and not read."""
    missing = tuple(map(str, options.missing))
    store = DiskStore(table, missing)
    read = read_measurements(table, [name for name in chosen if name not in plain], options, store)
    found = {name: Column(name, missing=missing) for name in plain} | {column.name: column for column in read.columns}
    names = [name for name in chosen if name in found]
    return read._replace(columns=tuple(found[name] for name in names), values=store.matrix(names))
