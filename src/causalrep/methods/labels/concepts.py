"""A study's --labels columns as numbers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from causalrep.errors import InputError, listing
from causalrep.study import Study
from causalrep.study.columns.cells import read_cells
from causalrep.study.columns.words import evident_order
from causalrep.study.design.target import Target, declared_type, read_target
from causalrep.study.selection import match
from causalrep.study.table import Table

# The search over causal orders weighs every pair of parents, and is slow beyond this.
MOST_CONCEPTS = 12
FEWEST_ROWS, FEWEST_OF_A_KIND = 100, 10
# A label with less than this share of its variance to itself is a copy or a sum of others, up to rounding.
REDUNDANT = 1e-4


@dataclass(frozen=True, eq=False)
class Concepts:
    names: list[str]
    values: np.ndarray  # (rows, concepts) in the labels' units; NaN in a gap
    notes: list[str]

    @property
    def complete(self) -> np.ndarray:
        """The labels of the rows that have them all."""
        return self.values[~np.isnan(self.values).any(1)]

    @property
    def is_binary(self) -> np.ndarray:
        return np.array([len(np.unique(column[~np.isnan(column)])) == 2 for column in self.values.T])


def read_concepts(study: Study) -> Concepts:
    """In the order of the table's columns. A label that never varies is left out."""
    names, columns, notes = [], [], []
    for name in match(study.roles.labels, list(study.design.columns), "--labels"):
        cells = read_cells(Table(study.design), name, study.roles.missing)
        if len(np.unique(cells.numbers[~np.isnan(cells.numbers)])) + cells.words.nunique() < 2:
            notes.append(f"The label {name} is empty or never varies, so it was left out.")
            continue
        if name in study.names:
            raise InputError(f"The label {name!r} has the name of a measured column. Rename it.")
        label = read_target(study, name=name)
        declared = declared_type(name, study)
        is_ordered = not declared.is_nominal if declared else bool(evident_order(cells))
        if label.kind == "classes" and not is_ordered:
            raise InputError(
                f"The label {name!r} has the classes {listing(label.classes)}, and a concept is a number or has two "
                f"classes. Give their order, as in --types '{name}=low<mid<high', or make it a yes-or-no column."
            )
        names.append(name)
        columns.append(_numbers(label))
        if label.classes and isinstance(label.classes[0], str):
            notes.append(f"In {name}, {listing(f'{word} is {k}' for k, word in enumerate(label.classes))}.")
    if not names:
        raise InputError("No column of --labels varies. Name columns that tell the rows apart.")
    if len(names) > MOST_CONCEPTS:
        raise InputError(f"--labels names {len(names)} concepts, and the limit is {MOST_CONCEPTS}. Choose fewer.")
    concepts = Concepts(names, np.column_stack(columns), notes)
    _refuse_scarce(concepts)
    _refuse_redundant(concepts)
    if (rows := len(concepts.complete)) < study.rows:
        notes.append(f"The graph rests on the {rows:,} rows with every label. The networks use the other rows too.")
    return concepts


def _numbers(label: Target) -> np.ndarray:
    """Two numbers keep their values, and words count from 0."""
    if label.kind != "binary" or isinstance(label.classes[0], str):
        return label.values
    low, high = map(float, label.classes)
    return low + (high - low) * label.values


def _refuse_scarce(concepts: Concepts) -> None:
    complete, gaps = concepts.complete, np.isnan(concepts.values).sum(0)
    if len(complete) < FEWEST_ROWS:
        advice = f", or take {concepts.names[gaps.argmax()]!r}, with the most gaps, out of --labels" * bool(gaps.any())
        raise InputError(
            f"The graph needs {FEWEST_ROWS} rows with every label, and there are {len(complete)}. Label more{advice}."
        )
    for name, column in zip(concepts.names, complete.T):
        if (others := len(column) - np.unique(column, return_counts=True)[1].max()) < FEWEST_OF_A_KIND:
            raise InputError(
                f"The label {name!r} has one value in all but {others} of the rows with every label, and needs "
                f"{FEWEST_OF_A_KIND} others. Label more such rows, or take it out of --labels."
            )


def _refuse_redundant(concepts: Concepts) -> None:
    """Ranks find a copy in other units, such as a logarithm."""
    for values in (concepts.complete, rankdata(concepts.complete, axis=0)):
        variances, directions = np.linalg.eigh(np.atleast_2d(np.corrcoef(values.T)))
        if variances[0] < REDUNDANT:
            involved = [repr(name) for name, weight in zip(concepts.names, directions[:, 0]) if abs(weight) > 0.02]
            raise InputError(
                f"The labels {listing(involved)} determine each other, so none can be set alone. "
                "Take one of them out of --labels."
            )
