"""Whatever is run on a scenario: one of our methods, a peer, or a researcher's estimator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from causalrep.benchmark.answer import Answered
from causalrep.discovery import discover
from causalrep.provenance import version
from causalrep.registry import method_named

Fit = Callable[[Any, dict[str, Any], int], Answered]  # from the data, the design's options and a seed


@dataclass(frozen=True)
class Entrant:
    name: str
    load: Callable[[], Fit]  # imports what the fit needs, which is not timed
    version: str = ""  # records of another version are not reused
    time_limit: float | None = None  # with one, it runs in a process of its own
    is_told_count: bool = False  # whether its options hold the true number of `latents`


def method(name: str, **options: Any) -> Entrant:
    """One of our methods, with its defaults unless `options` say otherwise."""
    settings = {"method": name, "jobs": 1, **options}
    return Entrant(name, partial(_load, settings), f"{version('causalrep')} {options}")


def _load(settings: dict[str, Any]) -> Fit:
    method_named(settings["method"])().prepare()
    return lambda data, options, seed: discover(data, **{**options, **settings, "seed": seed})
