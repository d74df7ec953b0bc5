"""`Findings` are what a method found. A `Record` adds the data it came from and the scored rows."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from causalrep.data_options import DataOptions
from causalrep.errors import InputError
from causalrep.graph import Edge, Graph
from causalrep.pictures.images import Format
from causalrep.printing import with_visible_repr
from causalrep.result.panels import Panel
from causalrep.result.verdict import Check, Identifiability
from causalrep.study import Column, Study

NO_CLAIM = "The method makes no claim about how far the data determine its answer."


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Findings:
    """What a fit found, as plain data."""

    graph: Graph
    identifiability: Identifiability = field(default_factory=lambda: Identifiability("none", NO_CLAIM))
    checks: tuple[Check, ...] = ()
    targets: dict[str, list[str]] = field(default_factory=dict)  # environment -> the latents it acts on
    blocks: dict[str, list[str]] = field(default_factory=dict)
    biased: list[str] = field(default_factory=list)  # items that work differently between groups
    between: tuple[Edge, ...] = ()  # among people's stable parts, where `graph` is the one within a person
    unplaced: dict[str, str] = field(default_factory=dict)  # column -> why it has no place in the graph
    strongest: dict[str, dict[str, float]] = field(default_factory=dict)  # dense mixing: latent -> column -> loading
    notes: tuple[str, ...] = ()  # what the method did or repaired, one sentence each
    panels: tuple[Panel, ...] = ()
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # behind the panels, and "loadings" if they are dense
    stability: dict[str, Any] = field(default_factory=dict)  # "resamples", and how often each of the "latents" recurs
    details: dict[str, Any] = field(default_factory=dict)  # the method's own figures, as JSON

    def findings(self) -> dict[str, Any]:
        """Return the fields that every `Findings` has, by name."""
        return {own.name: getattr(self, own.name) for own in fields(Findings)}

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The method's tables by name, such as "loadings", "reliability" and "effects"."""
        return {panel.name: panel.frame() for panel in self.panels if panel.kind == "listing" and panel.name}

    def with_check(self, check: Check) -> Self:
        """Return a copy with one more check."""
        return replace(self, checks=(*self.checks, check))

    def check(self, name: str) -> Check:
        """Return the check of this name, such as "model_fit", or raise `KeyError`."""
        return {check.name: check for check in self.checks}[name]


@dataclass(frozen=True)
class Reading:
    """What was understood of the input."""

    rows: int
    columns: tuple[Column, ...]
    covariates: tuple[Column, ...]
    left_out: dict[str, str]
    notes: tuple[str, ...]
    pictures: Format | None = None  # then the columns are their codes
    environments: tuple[str, ...] = ()  # the labels of --env, whose spelling new rows take

    @classmethod
    def of(cls, study: Study) -> Reading:
        labels = tuple(sorted(study.design[env].dropna().unique())) if (env := study.roles.env) else ()
        format = None if study.pictures is None else study.pictures.format
        return cls(study.rows, study.columns, study.covariates, study.left_out, study.notes, format, labels)


@with_visible_repr
class Scores(NamedTuple):
    """What a model says about rows. Each table has one row for each input row, in input order.

    Attributes:
        latents: (rows, latents), or None if the graph has none.
        rows: The id and design columns or, without any, the rows' numbers.
        predictions: Of the target, of other columns or of each pair's target, if the method makes any.
        notes: What was repaired or should be known about these rows.
    """

    latents: pd.DataFrame | None
    rows: pd.DataFrame | None
    predictions: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Record(Findings):
    """All that a result folder holds. Its `arrays` and `details` include the saved model."""

    method: str
    model_version: int
    options: DataOptions
    settings: dict[str, Any]  # of the method, as JSON, with the name of the "method" that was asked for
    data: Reading
    provenance: dict[str, Any]  # the "command" and the "versions" that made it
    latents: pd.DataFrame | None  # this and the next two as in `Scores`
    rows: pd.DataFrame | None
    predictions: pd.DataFrame | None = None
    renamed: dict[str, str] = field(default_factory=dict)  # each latent's name in the fit -> its name now
    first_written: dict[str, str] = field(default_factory=dict)  # place -> a text as it was before any renaming
    cells: Any = None  # the AnnData, or the path of the .h5ad, that the rows came from
    inputs: tuple[Path, ...] = ()  # the files that the fit read, which `save` never replaces; they are not saved
    unverified: Path | None = None  # the folder that this was loaded from, if that has no digests

    @property
    def loadings(self) -> pd.DataFrame:
        """The effect (columns, latents) of one standard deviation of each latent."""
        if self.data.pictures:
            raise InputError("A result on pictures has no loadings. Its report shows each latent as a row of pictures.")
        graph = self.graph
        table = pd.DataFrame(self.arrays.get("loadings", 0.0), list(graph.columns), list(graph.latents))
        for edge in (edge for latent in graph.latents for edge in graph.indicators(latent)):
            table.loc[edge.target, edge.source] = edge.weight
        return table
