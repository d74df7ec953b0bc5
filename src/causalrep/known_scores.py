"""`gscale` with score differences that the caller knows, as in the paper's oracle experiment."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from causalrep.choice import choose_method
from causalrep.discovery import discover
from causalrep.errors import InputError, listing
from causalrep.fitted import Result
from causalrep.methods.interventions.gscale.supplied import ScoredStudy
from causalrep.options import Options
from causalrep.study import env_label, read_study


def discover_with_scores(data: Any, differences: Mapping[Any, Any], **options: Any) -> Result:
    """`discover` with the method gscale, given each intervention's score less the control's.

    `differences` maps a label to ∇ log p(x | label) - ∇ log p(x | control) at every row of `data`, as an array (rows,
    measured columns) in their order and units.
    """
    options |= {"method": "gscale"}
    choose_method(options)
    settings = Options.of(options)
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
