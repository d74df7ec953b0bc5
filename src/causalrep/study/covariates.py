"""Covariates as terms of a regression."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from causalrep.errors import InputError
from causalrep.study.cells import Cells, read_cells
from causalrep.study.codes import outlying_code
from causalrep.study.kinds import few_levels, kind_of
from causalrep.study.labels import as_labels, is_labelled, words_and_codes
from causalrep.study.measurements import is_mostly_numbers, refuse_infinite, refuse_stray_word
from causalrep.study.study import Column
from causalrep.study.table import Table


def read_covariates(table: Table, names: Sequence[str]) -> tuple[tuple[Column, ...], np.ndarray | None, list[str]]:
    """The terms, their values (rows, terms) with NaN where unknown, and notes."""
    terms: list[tuple[Column, np.ndarray]] = []
    notes = []
    for name in names:
        cells = read_cells(table, name)
        is_category = isinstance(table.frame[name].dtype, pd.CategoricalDtype)
        if is_labelled(table, name, cells.numbers):
            words, codes = words_and_codes(table, name)
            new_terms = _indicators(name, categories_of(as_labels(table, name, cells, words)))
            new_terms = [(replace(term, words=words, codes=codes), values) for term, values in new_terms]
        elif is_category or not is_mostly_numbers(cells):
            new_terms = _indicators(name, categories_of(cells))
        elif len(cells.words):
            refuse_stray_word(table, name, cells, can_skip=False)
        else:
            refuse_infinite(table, name, cells.numbers)
            varies = few_levels(cells.numbers, 1) is None
            new_terms = [(Column(name, *kind_of(name, cells.numbers)), cells.numbers)] if varies else []
            if (code := outlying_code(cells.numbers)) is not None:
                notes.append(f"Covariate {name!r} has the value {code:.0f}; if it means unknown, empty those cells.")
        if not new_terms:
            notes.append(f"Covariate {name!r} does not vary, so there is nothing to adjust for.")
        terms += new_terms
    values = np.column_stack([numbers for _, numbers in terms]) if terms else None
    return tuple(column for column, _ in terms), values, notes


def categories_of(cells: Cells) -> pd.Series:
    """Each row's category as text, NaN where it is unknown."""
    labels = pd.Series(cells.numbers).map("{:.15g}".format, na_action="ignore").astype(object)
    labels[cells.words.index] = cells.words.to_numpy(object)
    return labels


def _indicators(name: str, labels: pd.Series) -> list[tuple[Column, np.ndarray]]:
    """One term for each category but the alphabetically first, which the intercept stands for."""
    which, categories = pd.factorize(labels, sort=True)
    if len(categories) > max(2, len(labels) / 2):
        raise InputError(
            f"Covariate {name!r} has {len(categories)} categories in {len(labels)} rows, so adjusting for it would "
            "leave little to explain. Merge its categories, or give it as --id if it names the rows."
        )
    return [
        (
            Column(f"{name}={category}", "binary", (0.0, 1.0), indicates=(name, category), baseline=categories[0]),
            np.where(which < 0, np.nan, which == k),
        )
        for k, category in enumerate(categories)
        if k > 0
    ]
