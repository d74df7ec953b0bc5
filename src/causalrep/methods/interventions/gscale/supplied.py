"""A study with score differences that the caller knows."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from causalrep.errors import InputError, listing
from causalrep.study import Study


@dataclass(frozen=True, eq=False)
class ScoredStudy(Study):
    differences: dict[str, np.ndarray] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> Study:
        differences = {label: array[rows] for label, array in self.differences.items()}
        return Study.take(replace(self, differences=differences), rows)

    def differences_at(self, rows: np.ndarray, labels: list[str]) -> np.ndarray:
        """(rows, environments, columns). The first label is the control's."""
        if absent := [label for label in labels[1:] if label not in self.differences]:
            raise InputError(f"No score differences were given for {listing(absent)}. Give them for each intervention.")
        given = [self.differences[label][rows] for label in labels[1:]]
        return np.stack([np.zeros_like(given[0]), *given], axis=1)
