"""A screen's labels as combinations of perturbations: "A+B" is "B+A", and "A+control" is "A"."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causalrep.errors import InputError, listing
from causalrep.study.design.arms import label_parts
from causalrep.study.design.environments import Environments

# Fewer rows show no variance, and hardly a mean.
FEWEST_ROWS, FEWEST_ROWS_IN_ALL = 10, 200
# All pairs of conditions are compared.
MOST_CONDITIONS = 500


class Design(NamedTuple):
    """The conditions are the control, then each perturbation alone, then the combinations."""

    perturbations: list[str]
    combinations: list[tuple[int, ...]]
    conditions: np.ndarray  # (rows,); -1 for a row that is not fitted
    labels: dict[str, int]  # each label's condition
    notes: list[str]

    @property
    def members(self) -> list[tuple[int, ...]]:
        return [(), *((k,) for k in range(len(self.perturbations))), *self.combinations]

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.conditions[self.conditions >= 0], minlength=len(self.members))

    def name(self, members: Sequence[int]) -> str:
        return "+".join(self.perturbations[k] for k in members)


def read_design(given: Environments, measured: np.ndarray | bool = True) -> Design:
    """A label is a combination only if each of its parts was also run alone."""
    groups = np.where(measured, given.groups, -1)
    sizes, control = np.bincount(groups[groups >= 0], minlength=len(given.names)), given.names[0]
    small = [label for label, size in zip(given.names, sizes) if size < FEWEST_ROWS]
    if control in small or len(small) == len(sizes) - 1 or sizes.sum() < FEWEST_ROWS_IN_ALL:
        raise InputError(
            f"The method dvae needs {FEWEST_ROWS_IN_ALL} rows, with {FEWEST_ROWS} in the control and in a "
            f"perturbation. The data have {sizes.sum():,}, with {sizes[0]:,} in the control. Collect more, or use lcd."
        )
    controls = {control, *(given.control.labels if given.control else ())}
    parts = {label: label_parts(label, controls) for label in given.names if label not in small}
    alone = {own[0] for own in parts.values() if len(own) == 1}
    whole = [label for label, own in parts.items() if not alone.issuperset(own)]
    parts |= {label: ("+".join(parts[label]),) for label in whole}
    perturbations = sorted({own[0] for own in parts.values() if len(own) == 1})
    members = {label: tuple(map(perturbations.index, own)) for label, own in parts.items()}
    design = Design(perturbations, sorted({own for own in members.values() if len(own) > 1}), groups, {}, [])
    if not perturbations:
        raise InputError(f"Every label spells the control {control!r}. Give --env the column of the perturbations.")
    if len(design.members) > MOST_CONDITIONS:
        raise InputError(
            f"The method dvae takes up to {MOST_CONDITIONS} conditions, and the data have {len(design.members):,}. "
            "Keep the rows of fewer, or label rows by gene in place of guide."
        )
    places = {own: place for place, own in enumerate(design.members)}
    labels = {label: places[own] for label, own in members.items()}
    notes = [
        *given.notes,
        *[f"Set aside, with fewer than {FEWEST_ROWS} rows: {listing(small, 12)}."] * bool(small),
        *[f"Taken as single perturbations, since not all their parts were run alone: {listing(whole)}."] * bool(whole),
    ]
    conditions = np.array([*(labels.get(label, -1) for label in given.names), -1])[groups]
    return design._replace(conditions=conditions, labels=labels, notes=notes)


def padded(members: Sequence[Sequence[int]], numbers: np.ndarray) -> np.ndarray:
    """(conditions, slots): the members as the networks number them, with -1 for none and for an idle one."""
    table = np.full((len(members), max(1, *map(len, members))), -1)
    for row, own in zip(table, members):
        row[: len(own)] = np.sort(numbers[list(own)])
    return table
