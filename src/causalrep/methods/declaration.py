"""What a method needs, assumes and identifies, known without importing its code."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast, runtime_checkable

from causalrep.errors import InputError, import_extra

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from causalrep.options import Options
    from causalrep.result import Check, Estimate
    from causalrep.study import Study


class Implementation(Protocol):
    """The functions of a method's module."""

    def fit(self, study: Study, options: Options, like: Estimate | None = None) -> Estimate:
        """On a resample, `like` is the estimate on all rows. It may settle the route taken, but not the graph."""

    def transform(self, estimate: Estimate, study: Study) -> np.ndarray:
        """The latents (rows, latents) of a study with the measured columns of `estimate.graph`. Only for latents."""


@runtime_checkable
class Validating(Protocol):
    """A method that can check its fit on other rows."""

    def validate(self, estimate: Estimate, study: Study, options: Options) -> Check | None:
        """The check's statistic grows with the misfit."""


@runtime_checkable
class Predicting(Protocol):
    """A method that predicts the target or, for new rows, other columns."""

    def predict(self, estimate: Estimate, study: Study) -> pd.DataFrame | None:
        """One row for each of the study's, which has the columns of `estimate.graph`; None if there is no target."""


@runtime_checkable
class Cautioning(Protocol):
    """A method whose predictions can rest on a guess about the rows."""

    def cautions(self, estimate: Estimate, study: Study) -> list[str]:
        """What the user should know about the predictions for these rows, one sentence each."""


@runtime_checkable
class Decoding(Protocol):
    """A method that can turn a change in the latents into measurements."""

    def cannot_set(self, estimate: Estimate, latent: str) -> str | None:
        """Why this latent is too poorly identified to be set, if it is."""

    def measurements_after(self, estimate: Estimate, study: Study, change: dict[str, np.ndarray]) -> np.ndarray:
        """The study's values (rows, columns) after each node of the graph has changed by so much (rows,)."""


@runtime_checkable
class Propagating(Protocol):
    """A method whose arrows have mechanisms in place of weights."""

    def latents_after(self, estimate: Estimate, latents: np.ndarray, settings: dict[str, float]) -> np.ndarray:
        """The latents (rows, latents) with some set, and their descendants changed at the same noise."""


@dataclass(frozen=True, kw_only=True)
class Declaration:
    name: str
    module: str  # below causalrep.methods
    title: str
    papers: str
    needs: str
    assumes: str
    identifies: str
    requires: frozenset[str] = frozenset()  # the options that state its design
    accepts: frozenset[str] = frozenset()  # further options, beyond those that every method takes
    several_files: bool = False  # each a domain with its own columns
    most_columns: int
    resamples: int = 20  # by default; half as many above `narrow` columns
    narrow: int = 100
    streams: bool = False  # it never holds all columns of all rows, so data on disk may exceed the memory
    starts_from_pairs: bool = False  # its first pass is `sum_pairs`, which can be made as the columns are checked
    needs_full_rank: bool = False  # it relates columns to each other, so none may be a weighted sum of others
    is_neural: bool = False  # then it needs torch, and its restarts take the place of resamples
    takes_pixels: bool = False  # then it gets pictures without a codec, in a study with no columns
    model_version: int = 1

    @property
    def optional(self) -> frozenset[str]:
        """Every neural method takes pictures, and so a backbone, unless it needs the pixels."""
        return self.accepts | {"backbone"} if self.is_neural and not self.takes_pixels else self.accepts

    def check_size(self, columns: int) -> None:
        if columns > self.most_columns:
            raise InputError(
                f"The method {self.name} takes at most {self.most_columns:,} columns, and the data have {columns:,}. "
                "Choose some with --columns or --exclude."
            )

    def load(self) -> Implementation:
        if self.is_neural:
            import_extra("torch", "neural")
        return cast(Implementation, import_module(f"causalrep.methods.{self.module}"))
