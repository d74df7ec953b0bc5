"""What changes in each mechanism, and how, for `details` and the report."""

from __future__ import annotations

from typing import Any

import numpy as np

from causalrep.methods.domains.cdnod.mechanisms import Mechanism
from causalrep.methods.domains.cdnod.sample import Sample
from causalrep.result.panels import Heatmap, Listing, Panel

# A test of the whole distribution can find a change that none of the three summaries shows.
OTHER = "other"


def describe(mechanism: Mechanism, causes: list[str]) -> dict[str, Any]:
    """`causes` names the mechanism's regressors."""
    parts = ["mean", "log spread", *(f"coefficient of {cause}" for cause in causes)]
    return {
        "kinds": mechanism.kinds or [OTHER],
        "coefficients": [cause for cause, changes in zip(causes, mechanism.changes[2:]) if changes],
        "p_values": dict(zip(parts, mechanism.p_values.tolist())),
        "paths": {part: path.tolist() for part, path, on in zip(parts, mechanism.paths, mechanism.changes) if on},
    }


def panels(sample: Sample, changes: dict[str, dict[str, Any]]) -> tuple[dict[str, np.ndarray], tuple[Panel, ...]]:
    if not changes:
        return {}, ()
    kinds = Listing(
        title="What changes",
        caption="The columns whose mechanisms change. The others only pass on what happens to their causes.",
        header=["Column", "What changes", "Changing coefficients"],
        rows=[[name, ", ".join(its["kinds"]), ", ".join(its["coefficients"])] for name, its in changes.items()],
    )
    paths = {f"{name}: {part}": path for name, its in changes.items() for part, path in its["paths"].items()}
    if not paths:
        return {}, (kinds,)
    values = np.array(list(paths.values()))
    course = Heatmap(
        title="Changes over domains" if sample.times is None else "Changes over time",
        caption="Each changing part, less its average. Means and coefficients are in standard deviations over all rows."
        + ("" if sample.times is None else " A window is named by its first time."),
        rows=list(paths),
        columns=sample.domains,
        array="changes",
    )
    return {"changes": values - values.mean(1, keepdims=True)}, (kinds, course)
