"""Whatever is run on a scenario: a `Method`, a peer, or a researcher's estimator."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import joblib
import pandas as pd

from causalrep.benchmark.answer import Answered
from causalrep.choice import options_of
from causalrep.core.method import Method
from causalrep.core.neural import NeuralMethod
from causalrep.data_options import READING
from causalrep.discovery import discover
from causalrep.methods import METHODS
from causalrep.provenance import version
from causalrep.registry import checked
from causalrep.settings import changed
from causalrep.simulate.files import FEWEST_ROWS
from causalrep.simulate.scenario import Scenario
from causalrep.simulate.scenarios import SCENARIOS

Fit = Callable[[Any, dict[str, Any], int], Answered]  # from the data, the design's options and a seed
# It says what kind the interventions are and names no column, so a method can do without it.
OPTIONAL = frozenset({"interventions"})


@dataclass(frozen=True)
class Algorithm:
    name: str
    load: Callable[[], Fit]  # imports what the fit needs, which is not timed
    version: str  # records of another version are not reused
    time_limit: float | None = None  # with one, it runs in a process of its own
    applies: Callable[[Scenario], bool] = lambda scenario: True
    is_told_count: bool = False  # whether its options hold the true number of `latents`


def is_method(given: Any) -> bool:
    return issubclass(given if inspect.isclass(given) else type(given), Method)


def of_method(given: Method | type[Method], resamples: int | None) -> Algorithm:
    """Halves are off by default, since they take ten times as long as the fit. A neural method keeps its restart."""
    method = given if isinstance(given, Method) else given()
    kind, settings = checked(type(method)), ", ".join(f"{name}={value}" for name, value in changed(method).items())
    if method.resamples is None:
        method = replace(method, resamples=resamples if isinstance(method, NeuralMethod) else resamples or 0)
    return Algorithm(
        kind.name + f"({settings})" * bool(settings),
        partial(_load, method),
        f"{version('causalrep')} {method.resamples if kind.name in METHODS else digest(method)}",
        applies=partial(_applies, kind),
    )


def digest(estimator: Any) -> str:
    """Of as much as can be read: a notebook's class has no source, and some attributes cannot be pickled."""
    kind = estimator if hasattr(estimator, "__name__") else type(estimator)
    functions = filter(inspect.isfunction, [kind, getattr(kind, "fit", None), getattr(kind, "transform", None)])
    parts: list[object] = [(f.__code__.co_code, f.__code__.co_names) for f in functions]
    with suppress(OSError, TypeError):
        parts.append(inspect.getsource(kind))
    with suppress(Exception):
        state = getattr(estimator, "keywords", None), vars(estimator) if kind is not estimator else None
        parts.append(joblib.hash(state))
    return str(joblib.hash(parts))


def _applies(method: type[Method], scenario: Scenario) -> bool:
    """A method that the scenarios name runs on those. Any other runs wherever its declaration fits the data."""
    if any(method.name in other.methods for other in (scenario, *SCENARIOS.values())):
        return method.name in scenario.methods
    data, options, _ = scenario.draw(0, FEWEST_ROWS)
    is_table = isinstance(data, pd.DataFrame)
    is_pictures = not is_table and "images" in data
    return (
        {*method.requires} <= options.keys() <= options_of(method) | READING | OPTIONAL
        and method.several_files == (not is_table and not is_pictures)
        and (method.takes_pictures or not is_pictures)
    )


def _load(method: Method) -> Fit:
    method.prepare()
    unused = OPTIONAL - options_of(type(method))

    def fit(data: Any, options: dict[str, Any], seed: int) -> Answered:
        usable = {name: value for name, value in options.items() if name not in unused}
        return discover(data, **usable | {"method": method, "seed": seed, "jobs": 1})

    return fit
