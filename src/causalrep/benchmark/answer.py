"""What an estimator hands to the benchmark."""

from __future__ import annotations

from dataclasses import dataclass, field

import pandas as pd

from causalrep.graph import Graph
from causalrep.result import Check, Identifiability, Result


@dataclass(frozen=True, eq=False, kw_only=True)
class Answer:
    """The parts of a `Result` that are scored. Without an `identifiability` it is scored for accuracy alone."""

    graph: Graph | None = None
    latents: pd.DataFrame | None = None
    identifiability: Identifiability | None = None
    checks: tuple[Check, ...] = ()
    targets: dict[str, list[str]] = field(default_factory=dict)
    blocks: dict[str, list[str]] = field(default_factory=dict)


Answered = Answer | Result
