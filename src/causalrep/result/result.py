"""An `Estimate` is what a method returns. A `Result` adds the data it came from and the scored rows."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from causalrep.graph import Graph
from causalrep.options import Options
from causalrep.result.verdict import Check, Identifiability
from causalrep.study import Column, Study


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimate:
    """The graph, its verdict, and the arrays that turn rows into latents."""

    graph: Graph
    identifiability: Identifiability
    checks: tuple[Check, ...]
    model: dict[str, np.ndarray] = field(default_factory=dict)
    targets: dict[str, list[str]] = field(default_factory=dict)  # environment -> the latents it acts on
    blocks: dict[str, list[str]] = field(default_factory=dict)
    unplaced: dict[str, str] = field(default_factory=dict)  # column -> why it has no place in the graph
    notes: tuple[str, ...] = ()  # what the method did or repaired, one sentence each
    details: dict[str, Any] = field(default_factory=dict)  # the method's own figures, as JSON

    def check(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]


@dataclass(frozen=True)
class Reading:
    """What was understood of the input."""

    rows: int
    columns: tuple[Column, ...]
    covariates: tuple[Column, ...]
    left_out: dict[str, str]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, study: Study) -> Reading:
        return cls(study.rows, study.columns, study.covariates, study.left_out, study.notes)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Estimate):
    """What `discover` returns. Print it for a summary."""

    method: str
    model_version: int
    options: Options
    data: Reading
    latents: pd.DataFrame | None  # one row for each input row; None without latents or without rows
    rows: pd.DataFrame | None  # the row numbers, ids and design columns, in the same order

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the result files."""
        from causalrep.result.folder import save

        save(self, folder)

    def __repr__(self) -> str:
        from causalrep.result.summary import as_text

        return as_text(self)
