"""The rows of a diary or of waves: whose they are, and how many steps apart."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from causalrep.errors import InputError, listing
from causalrep.study.design.timeline import read_timeline
from causalrep.study.design.times import time_cells
from causalrep.study.selection import match_one
from causalrep.study.study import Study

# Even a persistence of 0.9 has faded to 1% after so many steps.
HORIZON = 44


@dataclass(frozen=True, eq=False)
class Occasions:
    """Rows by person, and then by time. Every array has one entry for each of these rows."""

    rows: np.ndarray  # their numbers in the study
    person: np.ndarray  # from 0, ascending
    step: np.ndarray  # since the person's first occasion; a skipped occasion or a night takes as many as it lasts
    wave: np.ndarray  # the same since the study's start, if all people are asked at the same times
    notes: tuple[str, ...] = ()

    @cached_property
    def counts(self) -> np.ndarray:
        """(people,) each one's number of occasions."""
        return np.bincount(self.person)

    @cached_property
    def starts(self) -> np.ndarray:
        """(people,) the place of each one's first occasion."""
        return self.counts.cumsum() - self.counts

    @cached_property
    def horizon(self) -> int:
        """The longest distance at which two occasions of a person still have to do with each other."""
        return min(int(self.step.max()), HORIZON)

    def after(self, steps: int) -> np.ndarray:
        """Return the place of the occasion so many steps later (up to ±`horizon`), or -1 where there is none."""
        slots, places = self._grid
        return places[slots + steps]

    def means(self, values: np.ndarray) -> np.ndarray:
        """Return each person's means (people, variables) of values (rows, variables) that may have gaps."""
        totals, counts = (
            np.add.reduceat(x, self.starts, dtype=float) for x in (np.nan_to_num(values), values == values)
        )
        return totals / np.where(counts > 0, counts, np.nan)

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - self.means(values)[self.person]

    def are_constant(self, values: np.ndarray) -> np.ndarray:
        """Return for each variable whether no person's value ever changes."""
        return np.abs(np.nan_to_num(self.centred(values))).max(0) < 1e-6

    @cached_property
    def _grid(self) -> tuple[np.ndarray, np.ndarray]:
        apart = self.horizon + 1
        gaps = np.minimum(np.diff(self.step, prepend=0), apart)
        gaps[self.starts] = apart
        slots = gaps.cumsum()
        places = np.full(slots[-1] + apart, -1)
        places[slots] = np.arange(len(slots))
        return slots, places


def read_occasions(study: Study, answered: np.ndarray) -> Occasions:
    """Return the occasions of the `answered` (rows,) rows. The others are skipped ones, and still show the pace."""
    roles, design = study.roles, study.design
    series = design[match_one(roles.series, list(design.columns), "--series")] if roles.series else None
    timeline = read_timeline(time_cells(design, roles.time), series)
    rows = timeline.order[answered[timeline.order]]
    if not len(rows):
        raise InputError(f"No row has both answers and a time in {roles.time!r}. Check --time and --series.")
    _, starts, person = np.unique(timeline.series[rows], return_index=True, return_inverse=True)
    step, counts = timeline.steps[rows] - timeline.steps[rows][starts][person], np.bincount(person)
    times, which = np.unique(timeline.times[rows], return_inverse=True)
    wave = which if len(times) <= 2 * counts.max() else step
    notes = [*timeline.notes]
    if series is not None and (counts == 1).any():
        once = pd.Series(series.to_numpy()[rows[starts[counts == 1]]]).astype(str)
        notes.append(
            f"People with one occasion ({len(once):,}) show the scales and how people differ, but no change: "
            f"{listing(once)}."
        )
    return Occasions(rows, person, step, wave, tuple(notes))
