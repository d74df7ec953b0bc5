"""Setting rows and totals aside for the fit. The rows are listed, marked, and scored like all others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from causalrep.cleaning.repeats import repeats
from causalrep.cleaning.straight_lines import straight_lines
from causalrep.cleaning.totals import totals
from causalrep.cleaning.wild_values import wild_values
from causalrep.core.method import Method
from causalrep.errors import listing
from causalrep.result.wording import counted
from causalrep.stats.serial import with_blocks
from causalrep.study import Study
from causalrep.study.design.guides import is_plate
from causalrep.study.design.units import with_units
from causalrep.study.design.weights import with_weights
from causalrep.study.table import free_name

# Returns, for each reason, the ascending numbers of rows in the study that it is given.
Detector = Callable[[Study, Method], dict[str, np.ndarray]]


def zero_weights(study: Study, method: Method) -> dict[str, np.ndarray]:
    return {} if study.weights is None else {"a weight of 0": np.flatnonzero(study.weights == 0)}


# Each sees only the rows that those before it have kept.
DETECTORS: tuple[Detector, ...] = (zero_weights, repeats, straight_lines, wild_values)
MOST_REASONS, MOST_ROWS = 8, 10


class Cleaned(NamedTuple):
    whole: Study  # all rows, with notes on what was set aside
    kept: Study  # the rows to fit, with their units
    set_aside: dict[str, np.ndarray]  # reason -> row numbers in `whole`

    def marked(self, rows: pd.DataFrame | None) -> pd.DataFrame | None:
        """The table with a column `set_aside`, if any row is. A column of the user's keeps that name."""
        if rows is None or not self.set_aside:
            return rows
        reasons = np.full(len(rows), None, object)
        for reason, numbers in self.set_aside.items():
            reasons[numbers] = reason
        return rows.assign(**{free_name("set_aside", rows.columns): reasons})


def clean(study: Study, method: Method) -> Cleaned:
    kept, numbers, set_aside = study, np.arange(0 if study.values is None else study.rows), dict[str, np.ndarray]()
    for detector in DETECTORS if study.values is not None else ():
        stays = np.ones(kept.rows, bool)
        for reason, rows in detector(kept, method).items():
            if len(rows := rows[stays[rows]]):
                set_aside[reason], stays[rows] = numbers[rows], False
        if not stays.all():
            kept, numbers = kept.take(np.flatnonzero(stays)), numbers[stays]
    if derived := totals(kept, method):
        names, left_out = [name for name in study.names if name not in derived], study.left_out | derived
        study, kept = (replace(part.select(names), left_out=left_out) for part in (study, kept))
    kept = _with_dependence(with_weights(replace(kept, notes=(*study.notes, *_notes(set_aside)))))
    return Cleaned(replace(study, notes=kept.notes), kept, set_aside)


def _notes(set_aside: dict[str, np.ndarray]) -> list[str]:
    reasons = sorted(set_aside, key=lambda reason: -len(set_aside[reason]))
    groups = [(reason, set_aside[reason]) for reason in reasons[:MOST_REASONS]]
    if rest := reasons[MOST_REASONS:]:
        groups.append(("see rows.csv", np.sort(np.concatenate([set_aside[reason] for reason in rest]))))
    return [
        f"Set aside for the fit, but scored: {counted(len(rows), 'row')} ({listing(rows + 1, MOST_ROWS)}): {reason}."
        for reason, rows in groups
    ]


def _with_dependence(study: Study) -> Study:
    """Rows depend on each other within a unit or, where no option explains it, as neighbours in the file."""
    study, roles = with_units(study), study.roles
    is_explained = study.units is not None or roles.unit or roles.time or roles.aux or roles.pair
    # Cells, wells and pictures are stored by batch or class, and are no series.
    if is_explained or roles.counts or is_plate(study) or study.pictures is not None or study.domain_column:
        return study
    groups = pd.factorize(study.design[study.roles.env])[0] if study.roles.env else None
    return with_blocks(study, groups)
