"""An `Estimate`: what a method returns, before it is confirmed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar, cast

import numpy as np

from causalrep.core.model import Model
from causalrep.graph import Graph
from causalrep.result import Check, Findings
from causalrep.result.panels import Panel

Fitted = TypeVar("Fitted", bound=Model | None, covariant=True)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimate(Findings, Generic[Fitted]):
    """A fitted model with its `Findings`. Only `graph` must be given.

    Its `identifiability` is what the method's theory grants for this design and graph if every assumption holds. The
    confirm step lowers that by the checks, so a method never does.

    Attributes:
        model: Needed if the graph has latents, or for predictions.
        refine: Returns the estimate with figures that take time, such as calibrated errors. It is called first, for the
            fit of all rows and for no resample.
        diagnostics: Makes further checks that take time. It is called for the fit of all rows, and for no resample.
        describe: Given the graph that the confirm step leaves, returns it with further figures on its edges, and
            further panels. It too is called once.
        advise: Given the findings that the confirm step leaves, returns the experiments that would test them. They take
            the place of the general advice on undirected links.
        scores: The fitted rows' latents (rows, latents), where the fit has them anyway.
    """

    model: Fitted = field(default=cast(Any, None))
    refine: Callable[[Estimate[Any]], Estimate[Any]] | None = None
    diagnostics: Callable[[], Iterable[Check]] | None = None
    describe: Callable[[Graph], tuple[Graph, Iterable[Panel]]] | None = None
    advise: Callable[[Findings], Iterable[str]] | None = None
    scores: np.ndarray | None = None

    def saved(self) -> Findings:
        """Return the findings, with the model among their `arrays` and `details`."""
        arrays, details = ({}, {}) if self.model is None else self.model.saved()
        return replace(Findings(**self.findings()), arrays=self.arrays | arrays, details=self.details | details)
