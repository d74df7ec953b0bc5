"""The rows and environments that `gscale` learns from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from causalrep.errors import InputError, listing
from causalrep.methods.interventions.gscale.changes import distances, joint_features
from causalrep.study import Study
from causalrep.study.design.environments import environments

# Below this an environment's score difference is mostly noise; and all pairs of environments are compared.
FEWEST_ROWS, MOST_ENVIRONMENTS = 50, 100


class Sample(NamedTuple):
    """The rows that are trained on. Environments that change nothing count as the control, which comes first."""

    rows: np.ndarray
    groups: np.ndarray
    labels: list[str]
    differ: np.ndarray  # (environments, environments)
    idle: list[str]
    notes: list[str]


def read_sample(study: Study) -> Sample:
    given = environments(study)
    if len(given.names) > MOST_ENVIRONMENTS:
        raise InputError(
            f"The method gscale takes up to {MOST_ENVIRONMENTS} environments, and the data have {len(given.names):,}. "
            "Keep the rows of fewer, or use lcd."
        )
    rows = np.flatnonzero(given.groups >= 0)
    return Sample(rows, given.groups[rows], given.names, np.empty((0, 0), bool), [], given.notes)


def large_enough(sample: Sample, complete: np.ndarray) -> Sample:
    rows, groups = sample.rows[complete[sample.rows]], sample.groups[complete[sample.rows]]
    is_large = np.bincount(groups, minlength=len(sample.labels)) >= FEWEST_ROWS
    small = [label for label, kept in zip(sample.labels, is_large) if not kept]
    if not is_large[0] or is_large.sum() < 2:
        raise InputError(
            f"The method gscale needs {FEWEST_ROWS} rows without a gap in the control and in an intervention. "
            f"Too small: {listing(small, 12)}. Collect more rows, or use lcd."
        )
    notes = [f"Set aside, with fewer than {FEWEST_ROWS} complete rows: {listing(small, 12)}."] * bool(small)
    return sample._replace(
        rows=rows[is_large[groups]],
        groups=(is_large.cumsum() - 1)[groups[is_large[groups]]],
        labels=[label for label in sample.labels if label not in small],
        notes=[*sample.notes, *notes],
    )


def by_change(sample: Sample, x: np.ndarray, units: np.ndarray | None = None) -> Sample:
    """Numbered by the size of their change, so that the labels' spelling does not matter."""
    sizes, differ = distances(joint_features(x), sample.groups, units)
    kept = [0, *(group for group in np.argsort(-sizes[0], kind="stable") if differ[0, group])]
    number = np.zeros(len(differ), np.int64)
    number[kept] = np.arange(len(kept))
    return sample._replace(
        groups=number[sample.groups],
        labels=[sample.labels[group] for group in kept],
        differ=differ[np.ix_(kept, kept)],
        idle=[label for group, label in enumerate(sample.labels) if group not in kept],
    )
