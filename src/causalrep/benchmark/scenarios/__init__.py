"""Every scenario, by name. A module lists its own in `SCENARIOS`."""

from __future__ import annotations

from causalrep.benchmark.scenario import Scenario

SCENARIOS: dict[str, Scenario] = {}
