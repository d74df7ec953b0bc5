"""From each modality's columns to the latents that it shows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import Any, Self

import numpy as np

from causalrep.core.model import Arrays, Model
from causalrep.measure.mixing import DenseMixing
from causalrep.study import Study


class Readout(Model):
    """One modality's latents are `encoder @ (coordinates - centre)`."""

    mixing: DenseMixing
    centre: np.ndarray  # (m,)
    encoder: np.ndarray  # (latents of the whole graph, m); NaN for those private to another modality

    def transform(self, study: Study) -> np.ndarray:
        return (self.mixing.transform(study) - self.centre) @ self.encoder.T


class Readouts(Model):
    """A row has the shared latents and those of its own modality. The others are NaN."""

    readouts: dict[str, Readout] = field(default_factory=dict)  # saved as modality0, modality1, ...

    def transform(self, study: Study) -> np.ndarray:
        scores = np.full((study.rows, len(next(iter(self.readouts.values())).encoder)), np.nan)
        for name, rows, part in study.domains():
            if len(rows) and name in self.readouts:
                scores[rows] = self.readouts[name].transform(part)
        return scores

    def saved(self) -> tuple[Arrays, dict[str, Any]]:
        parts = (readout.saved()[0] for readout in self.readouts.values())
        arrays = {f"modality{k}.{key}": array for k, part in enumerate(parts) for key, array in part.items()}
        return arrays, {"readouts": list(self.readouts)}

    @classmethod
    def restored(cls, arrays: Mapping[str, np.ndarray], details: Mapping[str, Any]) -> Self:
        def under(prefix: str) -> Readout:
            return Readout.restored({k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}, {})

        return cls(readouts={name: under(f"modality{k}.") for k, name in enumerate(details["readouts"])})
