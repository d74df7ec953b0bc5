"""Which perturbations each cell of a screen has. The label "A+B" means both."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from causalrep.errors import InputError, listing
from causalrep.study.design.arms import label_parts
from causalrep.study.design.controls import find_control
from causalrep.study.design.environments import FEWEST_ROWS
from causalrep.study.study import Study


class Guides(NamedTuple):
    names: list[str]
    matrix: sparse.csr_array  # (cells, perturbations)
    used: np.ndarray  # (cells,) which have a label, and no perturbation that was set aside
    controls: list[str]  # the labels that mean none
    set_aside: list[str]  # perturbations with too few cells
    notes: list[str]

    @property
    def cells(self) -> np.ndarray:
        """How many of the cells used have each perturbation."""
        return np.asarray((self.matrix[np.flatnonzero(self.used)] != 0).sum(0))


def read_guides(study: Study) -> Guides:
    """Return the perturbations of `--env`. A control label within a combination counts for nothing."""
    labels = study.design[study.roles.env]
    control = find_control(study.roles.control, labels)
    controls = sorted({control.name, *control.labels})
    names = sorted({part for label in labels.dropna().unique() for part in label_parts(label, set(controls))})
    matrix = guide_matrix(labels, names, controls)
    is_rare = matrix.sum(0) < FEWEST_ROWS
    used = (labels.notna().to_numpy() | control.is_unlabelled) & (matrix @ is_rare == 0)
    if is_rare.all():
        raise InputError(
            f"No perturbation in {labels.name!r} has {FEWEST_ROWS} cells. Give --env a column whose labels group them."
        )
    set_aside = [name for name, rare in zip(names, is_rare) if rare]
    notes = [f"Set aside, with fewer than {FEWEST_ROWS} cells: {listing(set_aside, 12)}."] * bool(set_aside)
    if unlabelled := int(labels.isna().sum()) * (not control.is_unlabelled):
        notes.append(
            f"Cells without a label in {labels.name} ({unlabelled:,}) were scored, but took no part in the fit."
        )
    kept = np.flatnonzero(~is_rare)
    return Guides([names[k] for k in kept], matrix[:, kept], used, controls, set_aside, notes)


def guide_matrix(labels: pd.Series, names: Sequence[str], controls: Collection[str]) -> sparse.csr_array:
    """Return (cells, names) with a one for each of these perturbations that a cell's label has.

    >>> guide_matrix(pd.Series(["A+B", "none", None, "B+C"]), ["A", "B"], ["none"]).toarray().tolist()
    [[1.0, 1.0], [0.0, 0.0], [0.0, 0.0], [0.0, 1.0]]
    """
    (which, distinct), place, idle = pd.factorize(labels), {name: k for k, name in enumerate(names)}, set(controls)
    pairs = [
        (row, place[part]) for row, label in enumerate(distinct) for part in label_parts(label, idle) if part in place
    ]
    ends = np.array(pairs, int).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(pairs)), tuple(ends)), (len(distinct) + 1, len(names)))[which]
