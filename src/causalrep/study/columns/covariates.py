"""Covariates as terms of a regression."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from causalrep.data_options import DataOptions
from causalrep.errors import InputError
from causalrep.study.columns.cells import Cells, read_cells
from causalrep.study.columns.codes import extremes, outlying_code, refuse_code, without_given_codes
from causalrep.study.columns.kinds import MOST_LEVELS, category_codes, few_levels, kind_of
from causalrep.study.columns.labels import as_labels, is_labelled, words_and_codes
from causalrep.study.columns.measurements import finite_numbers, is_mostly_numbers
from causalrep.study.columns.select_all import refuse_choices
from causalrep.study.selection import Declared, declared_types
from causalrep.study.study import Column
from causalrep.study.table import Table

Terms = list[tuple[Column, np.ndarray]]


def read_covariates(
    table: Table, names: Sequence[str], options: DataOptions, all_names: Sequence[str], nominal: Collection[str] = ()
) -> tuple[tuple[Column, ...], np.ndarray | None, list[str]]:
    """The terms, their values (rows, terms) with NaN where unknown, and notes.

    The `nominal` ones are categories however many they are, and every missing code applies to them.
    """
    declared, missing = declared_types(options, all_names), tuple(map(str, options.missing))
    terms: Terms = []
    notes = []
    for name in names:
        skipped = missing if name in nominal else ()
        cells = read_cells(table, name, skipped)
        is_category = isinstance(table.frame[name].dtype, pd.CategoricalDtype)
        if name not in declared:
            refuse_choices(table, name, cells)
        if is_labelled(table, name, cells.numbers):
            words, codes = words_and_codes(table, name)
            new_terms = _indicators(name, categories_of(as_labels(table, name, cells, words)))
            new_terms = [(replace(term, words=words, codes=codes), values) for term, values in new_terms]
        elif is_category or not is_mostly_numbers(cells) or (name in declared and declared[name].is_nominal):
            new_terms = _indicators(name, categories_of(cells))
        else:
            numbers = finite_numbers(table, name, cells, can_skip=name in nominal)
            numbers, codes_seen = without_given_codes(numbers, missing)
            new_terms = _of_numbers(table, name, numbers, declared.get(name), name in nominal)
            skipped += codes_seen
        if not new_terms:
            notes.append(f"Covariate {name!r} does not vary, so there is nothing to adjust for.")
        terms += [(replace(term, missing=skipped), values) for term, values in new_terms]
    values = np.column_stack([numbers for _, numbers in terms]) if terms else None
    return tuple(column for column, _ in terms), values, notes


def categories_of(cells: Cells) -> pd.Series:
    """Each row's category as text, NaN where it is unknown."""
    labels = pd.Series(cells.numbers).map("{:.15g}".format, na_action="ignore").astype(object)
    labels[cells.words.index] = cells.words.to_numpy(object)
    return labels


def _of_numbers(table: Table, name: str, numbers: np.ndarray, declared: Declared | None, is_nominal: bool) -> Terms:
    """A few whole numbers may be categories, and indicators serve an ordered scale as well as a line does."""
    if few_levels(numbers, 1) is not None:
        return []
    if declared:
        return [(Column(name, *kind_of(name, numbers)), numbers)]
    levels, ends = category_codes(numbers), extremes(numbers)
    if levels is not None and (is_nominal or len(levels) <= MOST_LEVELS):
        which = np.where(np.isnan(numbers), -1, np.searchsorted(levels, numbers))
        return _terms(name, which, [f"{level:.15g}" for level in levels], ends)
    if (code := outlying_code(numbers)) is not None:
        refuse_code(table, code, [name], numbers)
    return [(Column(name, *kind_of(name, numbers), extremes=ends), numbers)]


def _indicators(name: str, labels: pd.Series) -> Terms:
    which, categories = pd.factorize(labels, sort=True)
    if len(categories) > max(2, len(labels) / 2):
        raise InputError(
            f"Covariate {name!r} has {len(categories)} categories in {len(labels)} rows, so adjusting for it would "
            "leave little to explain. Merge its categories, or give it as --id if it names the rows."
        )
    return _terms(name, which, list(categories))


def _terms(name: str, which: np.ndarray, categories: Sequence[str], ends: tuple[float, ...] = ()) -> Terms:
    """One term for each category but the first, which the intercept stands for. `which` is -1 where it is unknown."""
    term = partial(Column, kind="binary", levels=(0.0, 1.0), extremes=ends)
    return [
        (term(f"{name}={own}", indicates=(name, own), baseline=categories[0]), np.where(which < 0, np.nan, which == k))
        for k, own in enumerate(categories[1:], 1)
    ]
