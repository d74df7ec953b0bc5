"""Whatever is run on a scenario: one of our methods, a peer, or a researcher's estimator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from causalrep.benchmark.answer import Answered
from causalrep.discovery import discover


@dataclass(frozen=True)
class Entrant:
    name: str
    fit: Callable[[Any, dict[str, Any], int], Answered]  # from the data, the design's options and a seed
    version: str = ""  # records of another version are not reused


def method(name: str, **options: Any) -> Entrant:
    """One of our methods, with its defaults unless `options` say otherwise."""
    return Entrant(name, partial(_discover, {"method": name, "jobs": 1, **options}), str(options or ""))


def _discover(settings: dict[str, Any], data: Any, options: dict[str, Any], seed: int) -> Answered:
    return discover(data, **{**options, **settings, "seed": seed})
