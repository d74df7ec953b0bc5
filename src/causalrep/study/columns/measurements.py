"""The chosen columns as numbers, each with its kind, and the reasons for leaving out the rest."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from causalrep.data_options import DataOptions
from causalrep.errors import InputError
from causalrep.study.columns import labels, numbered, select_all, words
from causalrep.study.columns.cells import Cells, as_written, read_cells
from causalrep.study.columns.codes import extremes, refuse_hidden_codes
from causalrep.study.columns.kinds import MOST_DECLARED_LEVELS, bookkeeping_role, few_levels, kind_of
from causalrep.study.columns.store import Some, Store
from causalrep.study.selection import declared_types, split_entries
from causalrep.study.storage.block import Matrix
from causalrep.study.storage.disk.matrix import OnDisk
from causalrep.study.study import Column
from causalrep.study.table import Table


class Measurements(NamedTuple):
    columns: tuple[Column, ...]
    values: Matrix | OnDisk  # (rows, columns)
    left_out: dict[str, str]
    notes: list[str]


def read_measurements(
    table: Table, chosen: Sequence[str], options: DataOptions, kept: Store | None = None
) -> Measurements:
    names = table.names
    declared = declared_types(options, names)
    named = {*split_entries(options.columns, names), *declared}
    missing = tuple(str(code) for code in options.missing)
    kept = Store(len(chosen), table.rows) if kept is None else kept
    orders, vocabularies, left_out = {}, {}, {}
    unordered = [name for name in chosen if name not in declared or not declared[name].words]
    scales = numbered.numbered_scales(table, unordered, named, missing)
    for name in chosen:
        own = table.having(name)
        cells = read_cells(own, name, missing)
        given_order = declared[name].words if name in declared else ()
        if name in scales:
            cells = numbered.as_numbers(cells, missing)
        if name in table.labels:
            cells = labels.as_labels(own, name, cells, given_order or labels.of_text(table, name))
        orders[name] = order = given_order or _category_order(own.frame[name], cells) or words.evident_order(cells)
        if order:
            cells = Cells(words.rank_words(own, name, cells, order), cells.words[:0])
        if cells.words.empty:
            numbers = np.ascontiguousarray(cells.numbers)
            refuse_infinite(table, name, numbers)
            if name not in declared:
                select_all.refuse_pairs(own, name, numbers)
            if reason := _why_unusable(table, name, numbers, named):
                left_out[name] = reason
            else:
                kept.add(name, numbers, as_given=not order)
        elif select_all.lists_choices(cells):
            left_out[name] = select_all.REASON
            if name in named:
                select_all.refuse_choices(own, name, cells)
        elif is_mostly_numbers(cells):
            refuse_stray_word(own, name, cells, can_skip=True)
        elif cells.words.nunique() == 1 and np.isnan(cells.numbers).all():
            left_out[name] = "constant"
        else:
            left_out[name] = words.why_no_measurement(cells)
            if vocabulary := words.vocabulary(own, name, cells):
                vocabularies[name] = vocabulary
            elif name in named:
                refuse_text(own, name, cells, left_out[name])
    words.ask_for_order(vocabularies, named, names)
    unsure = [name for name in kept if not (orders[name] or (name in scales and scales[name].spans(kept[name])))]
    notes = refuse_hidden_codes(table, Some(kept, unsure), declared) + numbered.skipped_notes(scales)

    columns, labelled, ends = [], [], {}
    for name, numbers in kept.items():
        kind = declared[name].kind if name in declared else None
        if not kind and labels.is_labelled(table, name, numbers) and len(table.labels[name]) <= MOST_DECLARED_LEVELS:
            kind = "ordinal"
            labelled.append(name)
        answers, codes = (orders[name], ()) if orders[name] else labels.words_and_codes(table, name)
        skipped = (*missing, *table.skips.get(name, ()))
        columns.append(Column(name, *kind_of(name, numbers, kind), answers, skipped, codes=codes))
        ends[name] = extremes(numbers)
    notes += labels.doubtful_orders(table, labelled)
    return Measurements(tuple(with_extremes(columns, ends, declared)), kept.matrix(list(kept)), left_out, notes)


def with_extremes(
    columns: Sequence[Column], ends: Mapping[str, tuple[float, float]], declared: Collection[str]
) -> list[Column]:
    """Continuous columns get their extremes, by which a code in new rows is known. Declared ones are not checked."""
    return [
        column
        if column.levels or column.name in declared or column.name not in ends
        else replace(column, extremes=tuple(map(float, ends[column.name])))
        for column in columns
    ]


def _category_order(column: pd.Series, cells: Cells) -> tuple[str, ...]:
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered
    return tuple(map(str, column.cat.categories)) if is_ordered and len(cells.words) else ()


def _why_unusable(table: Table, name: str, numbers: np.ndarray, named: Collection[str]) -> str | None:
    levels = few_levels(numbers, 1)
    if levels is not None:
        return "constant" if len(levels) else "empty"
    return None if name in named else bookkeeping_role(name, numbers, table.is_index(name))


def is_mostly_numbers(cells: Cells) -> bool:
    return int((~np.isnan(cells.numbers)).sum()) >= len(cells.words)


def finite_numbers(table: Table, name: str, cells: Cells, *, can_skip: bool) -> np.ndarray:
    """The numbers of a column that may hold nothing else."""
    if len(cells.words):
        refuse_stray_word(table, name, cells, can_skip=can_skip)
    refuse_infinite(table, name, cells.numbers)
    return cells.numbers


def refuse_stray_word(table: Table, name: str, cells: Cells, *, can_skip: bool) -> NoReturn:
    row = cells.words.index[0]
    value = as_written(table, name, row)
    more = f" and {len(cells.words) - 1} more cells of text" if len(cells.words) > 1 else ""
    remedy = (
        f"Correct it, add {words.missing_option(value)} if it means skipped, or leave the column out with --exclude."
        if can_skip
        else "Correct it, or empty the cell if the value is unknown."
    )
    raise InputError(f"Column {name!r} holds numbers, but also {value!r} ({table.place(row)}){more}. {remedy}")


def refuse_text(table: Table, name: str, cells: Cells, reason: str) -> NoReturn:
    raise InputError(
        f"Column {name!r} is no measurement: it holds text such as {as_written(table, name, cells.words.index[0])!r} "
        f"({reason}). Take it out of --columns and --types."
    )


def refuse_infinite(table: Table, name: str, numbers: np.ndarray) -> None:
    if (infinite := np.isinf(numbers)).any():
        row = int(np.argmax(infinite))
        raise InputError(
            f"Column {name!r} has the infinite value {numbers[row]} ({table.place(row)}). "
            "Correct it, or empty the cell if the value is unknown."
        )
