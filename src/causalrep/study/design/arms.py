"""The treatments of an experiment, where the label "A+B" means both."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from causalrep.study.design.environments import Environments


class Treatments(NamedTuple):
    names: list[str]
    given: np.ndarray  # (environments, treatments) which each had; the control has none


def treatments(found: Environments) -> Treatments:
    """Return the single treatments, also those that occur only as a part of a label.

    >>> treatments(Environments(["none", "B + A", "A", "CD4+"], np.arange(4), [], [])).names
    ['A', 'B', 'CD4+']
    """
    controls = {found.names[0], *(found.control.labels if found.control else ())}
    parts = [label_parts(label, controls) for label in found.names]
    names = sorted({part for own in parts for part in own})
    return Treatments(names, np.array([[name in own for name in names] for own in parts], bool))


def label_parts(label: str, controls: set[str]) -> tuple[str, ...]:
    """Return the treatments in a label.

    >>> label_parts("B + A", {"none"}), label_parts("none+A", {"none"}), label_parts("CD4+", {"none"})
    (('A', 'B'), ('A',), ('CD4+',))
    """
    parts = {part.strip() for part in label.split("+")}
    return tuple(sorted(({label} if "" in parts or label in controls else parts) - controls))
