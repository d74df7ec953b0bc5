"""Which rows belong to one independent unit, as the options say or imply."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from causalrep.errors import InputError
from causalrep.study.design.columns import env_label
from causalrep.study.selection import present
from causalrep.study.study import Study

# Each half of a resample needs two, to see how units differ.
FEWEST_UNITS = 4


def with_units(study: Study) -> Study:
    """The study with its `units` and a note on them. It is unchanged if every row is a unit of its own."""
    if study.roles.unit and study.values is None:
        raise InputError("--unit needs the rows themselves. With a covariance matrix, give the number of units as --n.")
    groups = _codes(study, [study.roles.env]) if study.roles.env and _columns(study, [study.roles.env]) else None
    for names, origin in _candidates(study, groups):
        units = _codes(study, names)
        count, named = int(units.max()) + 1, ", ".join(_columns(study, names))
        if count == study.rows or (study.roles.pair and np.array_equal(units, _codes(study, [study.roles.pair]))):
            if study.roles.unit:
                return study
        elif problem := _too_few(units, groups, named):
            if study.roles.unit:
                raise InputError(f"{problem} Add units, or leave --unit out for an answer about these alone.")
        else:
            note = f"The independent unit is {named}{origin}: {count:,} units in {study.rows:,} rows."
            return replace(study, units=units, notes=(*study.notes, note))
    return study


def _candidates(study: Study, groups: np.ndarray | None) -> Iterator[tuple[list[str], str]]:
    """Column names, and why they name the unit. Larger units come first, as they hold the smaller."""
    if study.roles.unit:
        yield [study.roles.unit], ""
        return
    if groups is not None:
        categories = dict.fromkeys(term.indicates[0] for term in study.covariates if term.indicates)
        for name in sorted(categories, key=lambda name: study.design[name].nunique()):
            if is_nested(_codes(study, [name]), groups):
                yield [name], f" (each lies within one {study.roles.env})"
    if study.roles.series:
        yield [study.roles.series], " (from --series)"
    if study.roles.id and _columns(study, [study.roles.id]):
        yield [study.roles.id], " (an --id that repeats)"


def terms_within_env(study: Study) -> np.ndarray:
    """Return which covariate terms indicate categories that each lie within one environment."""
    if not study.covariates or not study.roles.env:
        return np.zeros(len(study.covariates), bool)
    groups, names = (
        _codes(study, [study.roles.env]),
        [term.indicates and term.indicates[0] for term in study.covariates],
    )
    nested = {name for name in set(names) if name and name in study.design and is_nested(_codes(study, [name]), groups)}
    return np.array([name in nested for name in names])


def _columns(study: Study, entries: list[str]) -> list[str]:
    return present(entries, list(study.design.columns))


def _codes(study: Study, entries: list[str]) -> np.ndarray:
    """Numbers from 0 for the distinct labels. A row without one stands alone, and so do the units of each file."""
    codes, unknown = np.zeros(study.rows, int), np.zeros(study.rows, bool)
    for name in [*_columns(study, entries), *([study.domain_column] if study.domain_column else [])]:
        which, values = pd.factorize(study.design[name])
        if not pd.api.types.is_numeric_dtype(values) and len(values) < study.rows:
            which = np.append(pd.factorize(np.array([*map(env_label, values)], object))[0], -1)[which]
        unknown |= which < 0
        codes = pd.factorize(codes * (len(values) + 1) + which + 1)[0]
    return pd.factorize(np.where(unknown, -1 - np.arange(study.rows), codes))[0]


def is_nested(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether all rows with one `inner` code have one `outer` code. A row alone in `outer` has no label there."""
    labelled = np.bincount(outer)[outer] > 1
    return bool(pd.Series(outer[labelled]).groupby(inner[labelled]).nunique().max() == 1)


def _too_few(units: np.ndarray, groups: np.ndarray | None, named: str) -> str | None:
    if (count := units.max() + 1) < FEWEST_UNITS:
        return f"There are only {count} units in {named}, and it takes {FEWEST_UNITS} to see how units differ."
    if groups is not None and is_nested(groups, units):
        return f"Each environment has only one unit in {named}, so its effect cannot be told from that unit's own."
    return None
