"""A `Result`: the saved record of a fit, with what can be done with it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

from causalrep import export, report, reuse
from causalrep.combination import Combined, combine
from causalrep.core.model import Model
from causalrep.counterfactual import Counterfactual, whatif
from causalrep.folder import load_record, save_record
from causalrep.graph.knowledge import Knowledge
from causalrep.graph.specification import Specification
from causalrep.options import Options
from causalrep.result import Record, Scores, cells, renaming, summary
from causalrep.settings import settings_of

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Record):
    """What `discover` and `load` return. Print it for a summary."""

    options: Options

    @classmethod
    def of(cls, record: Record) -> Result:
        """Return the record as a result, with the method's settings among its `options`."""
        known = {name: value for name, value in record.settings.items() if name in settings_of(Options)}
        if isinstance(known.get("knowledge"), Mapping):
            known["knowledge"] = Knowledge.of(known["knowledge"])
        if isinstance(known.get("model"), Mapping):
            known["model"] = Specification.of(known["model"])
        values = {own.name: getattr(record, own.name) for own in fields(Record)}
        values["options"] = Options(**record.options.given() | known)
        return cls(**values)

    @cached_property
    def model(self) -> Model | None:
        """The fitted model, whose parameters are named and typed."""
        return reuse.opened(self)[1]

    def apply(self, data: Any) -> Scores:
        """Return the scores of new rows, with columns matched by name."""
        return reuse.apply(self, data)

    def whatif(self, data: Any, set: Mapping[str, float]) -> Counterfactual:
        """Return the rows as they would have been with these latents set: `result.whatif(frame, {"L1": 2})`."""
        return whatif(self, data, set)

    def combine(self, *requests: str | Sequence[str]) -> Combined:
        """Return the mean profiles of perturbations applied together: `result.combine("A+B")`."""
        return combine(self, *requests)

    def to_anndata(self) -> Any:
        """Return a copy of the fitted AnnData, with `.obsm["X_causalrep"]` and `.varm["causalrep_loadings"]`."""
        return cells.to_anndata(self)

    def rename(self, names: Mapping[str, str]) -> Result:
        """Return a copy in which latents have new names: `result.rename({"L1": "Extraversion"})`."""
        return Result.of(renaming.renamed(self, names))

    def to_networkx(self) -> nx.DiGraph:
        """Return the graph for networkx. An undirected edge is two opposite arcs."""
        return export.to_networkx(self)

    def export(self, format: str) -> str:
        """Return the graph as text: "dot", "graphml", "csv" or "lavaan"."""
        return export.export(self, format)

    def figures(self) -> dict[str, str]:
        """Return the report's figures as SVG, by name."""
        return report.figures(self)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the result files to this folder, whole or not at all."""
        save_record(self, folder)

    def _repr_html_(self) -> str:
        return report.notebook_view(self)

    def __repr__(self) -> str:
        return summary.as_text(self)


def load(folder: str | os.PathLike[str], tables: bool = True) -> Result:
    """Return the result saved in a folder. Files that have changed since are refused.

    Args:
        folder: One that `discover` or `Result.save` wrote, in this release or an earlier one.
        tables: Whether to read the CSV files, which `apply` does not need.
    """
    return Result.of(load_record(folder, tables))
