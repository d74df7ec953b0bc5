"""The columns that `--causes` names, as numbers or categories."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from causalrep.errors import InputError
from causalrep.study.columns.kinds import MOST_LEVELS
from causalrep.study.design.target import declared_type, read_target
from causalrep.study.study import Study


class Cause(NamedTuple):
    name: str
    values: np.ndarray  # (rows,) numbers, or each row's place in `categories`; NaN where unknown
    categories: list[str]  # none for an amount
    may_be_codes: bool = False  # a few whole numbers, which may be an ordered scale or categories


def read_causes(study: Study) -> list[Cause]:
    """Return each cause. One that is empty, constant, or has a category for most rows is an `InputError`."""
    causes = []
    for name in study.roles.causes:
        declared = declared_type(name, study)
        try:
            read = read_target(study, name=name)
        except InputError as error:
            if study.design[name].nunique() < 2:
                raise InputError(f"The cause {name!r} is empty or never varies. Take it out of --causes.") from error
            raise
        if len(read.classes) > max(2, study.rows / 10):
            raise InputError(
                f"The cause {name!r} has {len(read.classes)} categories in {study.rows} rows, too many to compare. "
                "Merge them, or give it as --unit if it names people or clusters."
            )
        levels = pd.unique(read.values[~np.isnan(read.values)])
        is_ordered = bool(declared and not declared.is_nominal)
        categories = [] if is_ordered and len(levels) > 2 else list(map(str, read.classes))
        may_be_codes = not (categories or declared) and len(levels) <= MOST_LEVELS and not (levels % 1).any()
        causes.append(Cause(name, read.values, categories, may_be_codes))
    return causes
