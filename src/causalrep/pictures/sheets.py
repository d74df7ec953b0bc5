"""The sheets that every method gets on pictures."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from causalrep.methods.declaration import Decoding, Implementation
from causalrep.result import Result
from causalrep.result.panels import Sheet
from causalrep.study import Study
from causalrep.study.pictures import as_bytes

STEPS = np.array([-2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2])


def with_sheets(result: Result, implementation: Implementation, study: Study) -> Result:
    if not isinstance(implementation, Decoding) or result.latents is None or study.codec is None:
        return result
    names, latents = list(result.graph.latents), result.latents.to_numpy()
    row = int(np.argmin(np.square(latents).sum(1)))
    copies = study.take(np.full(len(STEPS), row))
    changes = ({other: (STEPS - latents[row, k]) * (other == name) for other in names} for k, name in enumerate(names))
    grid = [study.codec.decode(implementation.measurements_after(result, copies, change)) for change in changes]
    panel = Sheet(
        title="Traversals",
        caption="A typical picture with one latent moved, in standard deviations, and all others held still.",
        rows=names,
        columns=[f"{step:+g}" for step in STEPS],
        array="sheet.traversals",
    )
    return replace(result, panels=(panel, *result.panels), model=result.model | {panel.array: as_bytes(np.array(grid))})
