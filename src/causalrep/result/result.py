"""An `Estimate` is what a method returns. A `Result` adds the data it came from and the scored rows."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from causalrep.errors import InputError
from causalrep.graph import Graph
from causalrep.options import Options
from causalrep.printing import with_visible_repr
from causalrep.result.panels import Panel
from causalrep.result.verdict import Check, Identifiability
from causalrep.study import Column, Study
from causalrep.study.pictures import Format

if TYPE_CHECKING:
    import networkx as nx

    from causalrep.combination import Combined
    from causalrep.counterfactual import Counterfactual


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
    strongest: dict[str, dict[str, float]] = field(default_factory=dict)  # dense mixing: latent -> column -> loading
    notes: tuple[str, ...] = ()  # what the method did or repaired, one sentence each
    panels: tuple[Panel, ...] = ()
    stability: dict[str, Any] = field(default_factory=dict)  # "resamples", and how often each of the "latents" recurs
    details: dict[str, Any] = field(default_factory=dict)  # the method's own figures, as JSON
    scores: np.ndarray | None = None  # the fitted rows' latents, where the fit has them anyway; a `Result` has none

    def with_check(self, check: Check) -> Self:
        return replace(self, checks=(*self.checks, check))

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
    pictures: Format | None = None  # then the columns are their codes
    environments: tuple[str, ...] = ()  # the labels of --env, whose spelling new rows take

    @classmethod
    def of(cls, study: Study, env: str | None = None) -> Reading:
        labels = tuple(sorted(study.design[env].dropna().unique())) if env else ()
        format = None if study.pictures is None else study.pictures.format
        return cls(study.rows, study.columns, study.covariates, study.left_out, study.notes, format, labels)


@with_visible_repr
class Scores(NamedTuple):
    """What a model says about rows. Each table has one row for each input row, in input order."""

    latents: pd.DataFrame | None
    rows: pd.DataFrame | None  # the id and design columns or, without any, the rows' numbers
    predictions: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Estimate):
    """What `discover` returns. Print it for a summary."""

    method: str
    model_version: int
    options: Options
    data: Reading
    provenance: dict[str, Any]  # the "command" and the "versions" that made it
    latents: pd.DataFrame | None  # this and the next two as in `Scores`
    rows: pd.DataFrame | None
    predictions: pd.DataFrame | None = None
    cells: Any = None  # the AnnData, or the path of the .h5ad, that the rows came from
    inputs: tuple[Path, ...] = ()  # the files that the fit read, which `save` never replaces; they are not saved
    unverified: Path | None = None  # the folder that this was loaded from, if that has no digests

    @property
    def loadings(self) -> pd.DataFrame:
        """The effect (columns, latents) of one standard deviation of each latent."""
        if self.data.pictures:
            raise InputError("A result on pictures has no loadings. Its report shows each latent as a row of pictures.")
        graph = self.graph
        table = pd.DataFrame(self.model.get("loadings", 0.0), list(graph.columns), list(graph.latents))
        for edge in (edge for latent in graph.latents for edge in graph.indicators(latent)):
            table.loc[edge.target, edge.source] = edge.weight
        return table

    # Conveniences. Each lives in a layer above this one, and so is imported on use.

    def apply(self, data: Any) -> Scores:
        """Score new rows, with columns matched by name."""
        from causalrep.reuse import apply

        return apply(self, data)

    def whatif(self, data: Any, set: Mapping[str, float]) -> Counterfactual:
        """The rows as they would have been with these latents set: `result.whatif(frame, {"L1": 2})`."""
        from causalrep.counterfactual import whatif

        return whatif(self, data, set)

    def combine(self, *requests: str | Sequence[str]) -> Combined:
        """For dvae, the mean profiles of perturbations applied together: `result.combine("A+B")`."""
        from causalrep.combination import combine

        return combine(self, *requests)

    def to_anndata(self) -> Any:
        """A copy of the fitted AnnData, with `.obsm["X_causalrep"]` and `.varm["causalrep_loadings"]`."""
        from causalrep.result.cells import to_anndata

        return to_anndata(self)

    def rename(self, names: Mapping[str, str]) -> Result:
        """A copy in which latents have new names: `result.rename({"L1": "Extraversion"})`."""
        from causalrep.result.renaming import renamed

        return renamed(self, names)

    def to_networkx(self) -> nx.DiGraph:
        from causalrep.export import to_networkx

        return to_networkx(self)

    def export(self, format: str) -> str:
        """The graph as text: "dot", "graphml", "csv" or "lavaan"."""
        from causalrep.export import export

        return export(self, format)

    def figures(self) -> dict[str, str]:
        """The report's figures as SVG, by name."""
        from causalrep.report import figures

        return figures(self)

    def _repr_html_(self) -> str:
        from causalrep.report import notebook_view

        return notebook_view(self)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the result files."""
        from causalrep.folder import save

        save(self, folder)

    def __repr__(self) -> str:
        from causalrep.result.summary import as_text

        return as_text(self)
