"""`gscale` with score differences that the caller knows, as in the paper's oracle experiment."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from causalrep.choice import choose_method
from causalrep.discovery import discover
from causalrep.fitted import Result
from causalrep.methods.interventions.gscale.supplied import ScoredStudy
from causalrep.options import Options
from causalrep.study import read_study


def discover_with_scores(data: Any, differences: Mapping[Any, Any], **options: Any) -> Result:
    """Return the result of `gscale`, given each intervention's score less the control's (Varıcı et al. 2024).

    Args:
        data: As for `discover`.
        differences: For each label, ∇ log p(x | label) - ∇ log p(x | control) at every row of `data`: an array
            (rows, measured columns), in their order and units.
        **options: Those of `discover`.
    """
    options |= {"method": "gscale"}
    choose_method(options)
    return discover(ScoredStudy.of(read_study(data, Options.of(options)), differences), **options)
