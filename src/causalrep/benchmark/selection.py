"""From names and patterns to the scenarios, and the entrants on each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from causalrep.benchmark.entrants import Entrant, method
from causalrep.benchmark.own import own
from causalrep.benchmark.peers import PEERS
from causalrep.core.neural import NeuralMethod
from causalrep.errors import InputError, listing, suggestion
from causalrep.methods import METHODS
from causalrep.simulate.files import find_scenario
from causalrep.simulate.scenario import Scenario
from causalrep.simulate.scenarios import SCENARIOS

# For each linear design, valid data and one strength of each fault.
SELECTION = (
    *("table", "table-noise-1", "table-curved-0.7", "table-confounder-2-0.6"),
    *("interventions", "interventions-noise-0.3", "interventions-curved-1", "interventions-missing-1"),
    *("interventions-confounder-0.3", "target", "target-noise-0.3", "target-curved-0.4", "target-missing"),
    *("target-confounder-1", "unpaired", "unpaired-noise-0.2", "unpaired-curved-0.4", "unpaired-confounder-0.5"),
)


def several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def choose_scenarios(wanted: Sequence[str | Scenario], methods: Sequence[str]) -> dict[str, Scenario]:
    """Without any, those that the named methods are meant for, or else the selection."""
    if not wanted and (named := set(methods) - {"all", "none"}):
        return {name: scenario for name, scenario in SCENARIOS.items() if named & set(scenario.methods)}
    chosen = {}
    for entry in wanted or SELECTION:
        if isinstance(entry, Scenario):
            chosen[entry.name] = entry
        else:
            names = [name for name in SCENARIOS if fnmatchcase(name, entry)] or [entry]
            chosen |= {name: find_scenario(name) for name in names}
    return chosen


def check_names(kind: str, names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"There is no {kind} {name!r}. {suggestion(str(name), known)}")


def our_methods(scenario: Scenario, names: Sequence[str], resamples: int | None) -> list[Entrant]:
    """Stability is not scored, so halves are off by default. A neural method's restart is one of its checks."""
    chosen = [name for name in scenario.methods if name in names or "all" in names] if names else scenario.methods[:1]
    counts = (resamples if resamples is not None or issubclass(METHODS[name], NeuralMethod) else 0 for name in chosen)
    return [method(name, resamples=count) for name, count in zip(chosen, counts)]


def their_methods(scenario: Scenario, names: Sequence[str]) -> list[str]:
    return [name for name, peer in PEERS.items() if peer.applies(scenario) and (not names or name in names)]


def own_methods(estimators: Any, time_limit: float) -> list[Entrant]:
    named = estimators.items() if isinstance(estimators, Mapping) else ((None, each) for each in several(estimators))
    entrants, taken = [own(estimator, time_limit, name) for name, estimator in named], {*METHODS, *PEERS}
    for entrant in entrants:
        if entrant.name in taken:
            raise InputError(
                f"Two entrants are called {entrant.name}. Rename yours or, in Python, give estimators={{name: object}}."
            )
        taken.add(entrant.name)
    return entrants


def absence(names: Sequence[str]) -> list[str]:
    packages = " ".join(dict.fromkeys(PEERS[name].package for name in names))
    packages += " communities" * ("causal-learn-RLCD" in names)
    return [f"Not installed, so not run: {listing(names)}. To add: pip install {packages}"] if names else []
