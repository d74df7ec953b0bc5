"""The role of each column in a study's design."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What the user said of the design. The names are those of columns in `Study.design`."""

    env: str | None = None
    control: str | Sequence[str] | None = None  # labels or patterns
    interventions: str | None = None  # "soft" or "hard"
    target: str | None = None
    time: str | None = None  # or a date and a clock column, with a comma between
    series: str | None = None
    aux: str | None = None
    pair: str | None = None
    labels: tuple[str, ...] = ()
    causes: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    id: str | None = None
    unit: str | None = None
    weights: str | None = None
    counts: bool = False
    backbone: str | None = None  # what made the codes of pictures, unless a codec did
    missing: tuple[str, ...] = ()  # this and `types` say how a target or a label is read
    types: tuple[str, ...] = ()
