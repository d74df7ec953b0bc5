"""A study's environments as numbered groups of rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from causalrep.errors import InputError, listing
from causalrep.options import Options
from causalrep.study import Study, env_label
from causalrep.study.selection import match

# A mean and a variance take two rows, and a third to test them.
FEWEST_ROWS = 3


class Environments(NamedTuple):
    names: list[str]  # the control first, if there is one
    groups: np.ndarray  # (rows,) each row's place in `names`; -1 where it is set aside
    set_aside: list[str]
    notes: list[str]


def env_column(study: Study, options: Options) -> str:
    return match([options.env or ""], list(study.design.columns), "--env")[0]


def environments(study: Study, options: Options, with_control: bool = True) -> Environments:
    column = env_column(study, options)
    labels, notes = study.design[column], []
    if with_control and (given := (options.control or "").strip()) and env_label(given) is None:
        notes.append(f"The control is the rows without a label in {column} ({labels.isna().sum():,}).")
        labels = labels.fillna(given)
    if labels.isna().all():
        raise InputError(f"The column {column!r} is empty. Give --env a column whose labels group the rows.")
    sizes = labels.value_counts().sort_index()
    set_aside = sizes.index[sizes < FEWEST_ROWS].tolist()
    names = sizes.index[sizes >= FEWEST_ROWS].tolist()
    if with_control:
        control = _control(options.control, column, sizes, bool(labels.isna().any()))
        names = [control, *(name for name in names if name != control)]
    if len(names) < 2:
        raise InputError(
            f"The column {column!r} has fewer than two environments of {FEWEST_ROWS} rows or more (its labels: "
            f"{listing(sizes.index, 12)}). Give --env a column whose labels group the rows."
        )
    if set_aside:
        notes.append(f"Set aside, with fewer than {FEWEST_ROWS} rows: {listing(set_aside, 12)}.")
    if twins := sizes.index[sizes.index.str.casefold().duplicated(keep=False)].tolist():
        twins.sort(key=str.casefold)
        notes.append(
            f"Labels that differ only in case were kept apart: {listing(twins, 12)}. Respell any that are one."
        )
    if unlabelled := int(labels.isna().sum()):
        notes.append(f"Rows without a label in {column} ({unlabelled:,}) were scored, but took no part in the fit.")
    return Environments(names, pd.Index(names).get_indexer(labels), set_aside, notes)


def _control(given: str | None, column: str, sizes: pd.Series, has_unlabelled: bool) -> str:
    label = env_label(given) or (given or "").strip()
    found = [name for name in sizes.index if name == label]
    found = found or [name for name in sizes.index if name.casefold() == label.casefold()]
    if len(found) != 1:
        present = listing(sizes.sort_values(ascending=False, kind="stable").index, 60)
        problem = (
            "Say which environment is the control" if given is None else f"The column {column!r} has no label {given!r}"
        )
        unlabelled = " If it is the rows without a label, give --control NA." * has_unlabelled
        raise InputError(f"{problem}. Give --control one of: {present}.{unlabelled}")
    if sizes[found[0]] < FEWEST_ROWS:
        raise InputError(f"The control {found[0]!r} has fewer than {FEWEST_ROWS} rows. Give --control a larger group.")
    return found[0]
