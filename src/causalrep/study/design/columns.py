"""The id and design columns of a study."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from causalrep.study.design.spelling import one_spelling
from causalrep.study.table import Table

# Fewer than among measurements: "-" and "null" are names that people give to a control.
NO_LABEL = frozenset({"", ".", "na", "n/a", "#n/a", "nan", "<na>"})


def env_label(value: object) -> str | None:
    """An environment's label, the same from every source; None where there is none.

    >>> env_label(1), env_label(1.0), env_label(" 1 "), env_label("007"), env_label("NA")
    ('1', '1', '1', '007', None)
    >>> env_label("te\\u0301moin") == env_label("t\\xe9moin")
    True
    """
    text = "" if value is None else unicodedata.normalize("NFC", str(value).strip())
    return None if text.lower() in NO_LABEL else re.sub(r"^(-?\d+)[.,]0{1,2}$|^(-?\d+)\.0{4,}$", r"\1\2", text)


def tidy_design(table: Table, roles: Mapping[str, Sequence[str]]) -> tuple[pd.DataFrame, list[str]]:
    """The design of a fit, with one spelling for each environment and class, and notes on those that changed.

    Where case is all that tells a column's labels apart, as in the genotypes AA, Aa and aa, it is meant.
    """
    design, notes = read_design(table, next(iter(roles["--env"]), None)), list[str]()
    for name in (*roles["--env"], *roles["--target"]):
        if not pd.api.types.is_numeric_dtype(design[name]):
            labels, said = one_spelling(design[name])
            if said and labels.nunique() > 1:
                design[name], notes = labels, notes + said
    return design, notes


def read_design(table: Table, env: str | None) -> pd.DataFrame:
    """The columns of the frame as they were read, but the environments as text."""
    if table.frame.empty:
        return pd.DataFrame()
    design = table.frame.copy()
    if env is not None:
        column = design[env]
        # Objects can be equal and spelt apart, as 1 and True are. Others are spelt once for each value.
        is_mixed = column.dtype == object and pd.api.types.infer_dtype(column) != "string"
        which, values = pd.factorize(column.astype(str).mask(column.isna()) if is_mixed else column)
        distinct = pd.Series(values).astype(str)
        value_labels = {env_label(code): label for code, label in table.labels.get(env, {}).items()}
        labels = [value_labels.get(label, label) for label in map(env_label, distinct)]
        design[env] = np.array([*labels, None], dtype=object)[which]
    return design
