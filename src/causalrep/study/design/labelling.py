"""One column of labels from several that `--env` names: a guide matrix, or a compound and its dose."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from causalrep.data_options import DataOptions
from causalrep.errors import InputError, listing
from causalrep.study.design.columns import env_label
from causalrep.study.selection import present, split_entries
from causalrep.study.table import Table

UNPERTURBED = "none"


def with_env_labels(table: Table, options: DataOptions) -> Table:
    """Return the table with a column named as `--env` is written, in place of the several columns that it means.

    Columns of numbers alone are amounts, and give "A+B" or "A_0.5+B_2". Otherwise they are joined, as "drug_0.5".
    """
    if not (options.env and options.control) or options.env in table.names:
        return table
    entries = [present([entry], table.names) for entry in split_entries([options.env], table.names)]
    names = list(dict.fromkeys(name for entry in entries for name in entry))
    if len(names) < 2 or not all(entries):
        return table
    table = table.having(*table.measurable) if set(names) & set(table.frame) else table
    columns = [_Column(name, table.framing([name]).frame[name]) for name in names]
    are_amounts = all(column.numbers is not None for column in columns)
    labels = _from_amounts(columns, table) if are_amounts else _joined(columns)
    annotations = table.annotations.drop(columns=names, errors="ignore").reset_index(drop=True)
    example = listing(labels.dropna().drop_duplicates().head(3).map(repr))
    return replace(
        table,
        frame=table.frame.drop(columns=names, errors="ignore"),
        block=table.block and table.block.select([name for name in table.block.names if name not in names]),
        annotations=annotations.reindex(labels.index).assign(**{options.env: labels}),
        notes=(*table.notes, f"The {len(names)} columns of --env became labels such as {example}."),
    )


class _Column:
    def __init__(self, name: str, cells: pd.Series) -> None:
        which, distinct = pd.factorize(cells, use_na_sentinel=False)
        self.name, self.which = name, which.astype(np.min_scalar_type(len(distinct)))
        self.texts = np.array([None if pd.isna(value) else env_label(value) for value in distinct], object)
        written = pd.Series(self.texts).map(lambda text: {"true": "1", "false": "0"}.get(str(text).lower(), text))
        numbers = pd.to_numeric(written, errors="coerce").to_numpy(float)
        self.numbers = numbers if (np.isnan(numbers) == pd.isna(self.texts)).all() else None


def _amount(value: float) -> str:
    """Without an exponent, whose plus would read as a combination."""
    return np.format_float_positional(value, precision=6, fractional=False, trim="-")


def _from_amounts(columns: list[_Column], table: Table) -> pd.Series:
    labels, is_unknown = np.full(table.rows, "", object), np.zeros(table.rows, bool)
    for column in columns:
        assert column.numbers is not None
        amounts, is_binary = column.numbers[column.which], set(column.numbers[column.numbers > 0]) <= {1}
        if (amounts < 0).any():
            raise InputError(
                f"The column {column.name!r} of --env is negative ({table.place(int(np.argmax(amounts < 0)))}). "
                "Give 0 and 1 for a guide, or doses."
            )
        parts = np.array(
            [f"+{column.name}" + f"_{_amount(value)}" * (not is_binary) for value in column.numbers], object
        )
        labels[amounts > 0] += parts[column.which[amounts > 0]]
        is_unknown |= np.isnan(amounts)
    return pd.Series([label[1:] or UNPERTURBED for label in labels], dtype=object).mask(is_unknown)


def _joined(columns: list[_Column]) -> pd.Series:
    """An empty cell adds nothing, nor does a dose of zero."""
    labels = np.full(len(columns[0].which), "", object)
    for column in columns:
        numbers = column.numbers
        texts = column.texts if numbers is None else [_amount(value) * bool(value) for value in np.nan_to_num(numbers)]
        labels += np.array([f"_{text}" if text else "" for text in texts], object)[column.which]
    return pd.Series([label[1:] or None for label in labels], dtype=object)
