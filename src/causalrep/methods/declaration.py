"""What a method needs, assumes and identifies, known without importing its code."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

if TYPE_CHECKING:
    import numpy as np

    from causalrep.options import Options
    from causalrep.result import Estimate
    from causalrep.study import Study


class Implementation(Protocol):
    """The functions of a method's module."""

    def fit(self, study: Study, options: Options) -> Estimate: ...

    def transform(self, estimate: Estimate, study: Study) -> np.ndarray:
        """The latents (rows, latents) of a study that has the columns of `estimate.graph`."""


@dataclass(frozen=True, kw_only=True)
class Declaration:
    name: str
    module: str  # below causalrep.methods
    title: str
    papers: str
    needs: str
    assumes: str
    identifies: str
    accepts: frozenset[str] = frozenset()  # options beyond those that every method takes
    model_version: int = 1

    def load(self) -> Implementation:
        return cast(Implementation, import_module(f"causalrep.methods.{self.module}"))
