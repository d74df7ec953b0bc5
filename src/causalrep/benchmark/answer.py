"""What an estimator hands to the benchmark."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from causalrep.graph import Graph
from causalrep.result import Check, Identifiability, Record


@dataclass(frozen=True, eq=False, kw_only=True)
class Answer:
    """The parts of a `Result` that are scored, for an estimator that returns none.

    Attributes:
        graph: Scored for its adjacencies.
        latents: (rows, latents), under the graph's names if there is a graph.
        identifiability: What it claims. Without one it is scored for accuracy alone.
        checks: One that warns or fails counts as an alarm.
        targets: For each environment, the latents that it acts on.
        blocks: Named sets of latents or columns.
    """

    graph: Graph | None = None
    latents: pd.DataFrame | None = None
    identifiability: Identifiability | None = None
    checks: tuple[Check, ...] = ()
    targets: dict[str, list[str]] = field(default_factory=dict)
    blocks: dict[str, list[str]] = field(default_factory=dict)


Answered = Answer | Record
# The options that name a column of the design.
DESIGN = ("env", "target", "time", "series", "aux", "pair", "labels", "causes")


def measurements(data: Any, options: dict[str, Any]) -> Any:
    """A table without its design columns, the array of pictures, or the list of unpaired tables."""
    if isinstance(data, pd.DataFrame):
        return data.drop(columns=[name for key in DESIGN if key in options for name in np.atleast_1d(options[key])])
    return data["images"] if "images" in data else list(data.values())
