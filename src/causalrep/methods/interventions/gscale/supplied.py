"""A study with score differences that the caller knows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from causalrep.errors import InputError, listing
from causalrep.study import Study, env_label


@dataclass(frozen=True, eq=False)
class ScoredStudy(Study):
    differences: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study, differences: Mapping[Any, Any]) -> ScoredStudy:
        arrays = {env_label(label) or "": np.asarray(array) for label, array in differences.items()}
        for label, array in arrays.items():
            is_numeric = array.dtype.kind in "fi" and np.isfinite(array).all()
            if not is_numeric or array.shape != (study.rows, len(study.columns)):
                raise InputError(
                    f"The score differences of {label!r} must be finite numbers, {study.rows:,} rows by the "
                    f"{len(study.columns)} measured columns ({listing(study.names)}). Their shape is {array.shape}."
                )
        return cls(**vars(study), differences=arrays)

    def take(self, rows: np.ndarray) -> Study:
        differences = {label: array[rows] for label, array in self.differences.items()}
        return Study.take(replace(self, differences=differences), rows)

    def differences_at(self, rows: np.ndarray, labels: list[str]) -> np.ndarray:
        """(rows, environments, columns). The first label is the control's."""
        if absent := [label for label in labels[1:] if label not in self.differences]:
            raise InputError(f"No score differences were given for {listing(absent)}. Give them for each intervention.")
        given = [self.differences[label][rows] for label in labels[1:]]
        return np.stack([np.zeros_like(given[0]), *given], axis=1)
