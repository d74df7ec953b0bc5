"""Every scenario, by name. A module lists its own in `SCENARIOS`."""

from __future__ import annotations

from causalrep.benchmark.scenario import Scenario
from causalrep.benchmark.scenarios import concepts, pairs, processes, screens, sources

_MODULES = (sources, processes, pairs, concepts, screens)

SCENARIOS: dict[str, Scenario] = {scenario.name: scenario for module in _MODULES for scenario in module.SCENARIOS}
