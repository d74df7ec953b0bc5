"""The options of `discover`, the same on the command line and in Python."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Options:
    """What to read and how to fit it. `causalrep discover --help` explains each field."""

    method: str | None = None
    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    id: str | None = None
    n: int | None = None
    latents: int | None = None
    seed: int = 0
