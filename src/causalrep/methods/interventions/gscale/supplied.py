"""`gscale` with score differences that the caller knows, as in the paper's oracle experiment."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from causalrep.discovery import discover
from causalrep.errors import InputError, listing
from causalrep.methods import choose_method
from causalrep.options import Options
from causalrep.result import Result
from causalrep.study import Study, env_label, read_study


@dataclass(frozen=True, eq=False)
class ScoredStudy(Study):
    differences: dict[str, np.ndarray] = field(default_factory=dict)

    def differences_at(self, rows: np.ndarray, labels: list[str]) -> np.ndarray:
        """(rows, environments, columns). The first label is the control's."""
        if absent := [label for label in labels[1:] if label not in self.differences]:
            raise InputError(f"No score differences were given for {listing(absent)}. Give them for each intervention.")
        given = [self.differences[label][rows] for label in labels[1:]]
        return np.stack([np.zeros_like(given[0]), *given], axis=1)


def discover_with_scores(data: Any, differences: Mapping[Any, Any], **options: Any) -> Result:
    """`discover` with the method gscale, given each intervention's score less the control's.

    `differences` maps a label to ∇ log p(x | label) - ∇ log p(x | control) at every row of `data`, as an array (rows,
    measured columns) in their order and units.
    """
    options |= {"method": "gscale"}
    settings = Options.of(options)
    choose_method(settings)
    study = read_study(data, settings)
    arrays = {env_label(label) or "": np.asarray(array) for label, array in differences.items()}
    for label, array in arrays.items():
        if (
            array.shape != (study.rows, len(study.columns))
            or array.dtype.kind not in "fi"
            or not np.isfinite(array).all()
        ):
            raise InputError(
                f"The score differences of {label!r} must be finite numbers, {study.rows:,} rows by the "
                f"{len(study.columns)} measured columns ({listing(study.names)}). Their shape is {array.shape}."
            )
    return discover(ScoredStudy(**vars(study), differences=arrays), **options)
