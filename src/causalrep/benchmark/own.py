"""A researcher's estimator as an entrant: a class, an object with `fit`, or a function."""

from __future__ import annotations

import inspect
import sys
from contextlib import suppress
from copy import deepcopy
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from causalrep.benchmark.answer import DESIGN, Answer, Answered, measurements
from causalrep.benchmark.entrants import Entrant, Fit
from causalrep.errors import InputError, suggestion
from causalrep.graph import Graph, latent_names
from causalrep.result import Record


def own(estimator: Any, time_limit: float, name: str | None = None) -> Entrant:
    """`estimator` may also be "file.py:Name". Its version is a digest of its file, or of its code and attributes."""
    if not isinstance(estimator, str):
        kind = estimator if hasattr(estimator, "__name__") else type(estimator)
        name = name or kind.__name__
        return Entrant(name, partial(_as_fit, _checked(estimator, name)), _digest(estimator, kind), time_limit)
    path, _, member = estimator.rpartition(":")
    file = Path(path).expanduser().absolute()
    if file.suffix != ".py" or not member:
        raise InputError(f"--estimator takes a file and a name in it, as my_file.py:MyEstimator, not {estimator!r}.")
    if not file.is_file():
        raise InputError(f"There is no file {path}. Check the path given to --estimator.")
    _load(file, member)
    return Entrant(name or member, partial(_load, file, member), joblib.hash(file.read_bytes()), time_limit)


def _digest(estimator: Any, kind: Any) -> str:
    """Of as much as can be read: a notebook's class has no source, and some attributes cannot be pickled."""
    functions = filter(inspect.isfunction, [kind, getattr(kind, "fit", None), getattr(kind, "transform", None)])
    parts: list[object] = [(f.__code__.co_code, f.__code__.co_names) for f in functions]
    with suppress(OSError, TypeError):
        parts.append(inspect.getsource(kind))
    with suppress(Exception):
        state = getattr(estimator, "keywords", None), vars(estimator) if kind is not estimator else None
        parts.append(joblib.hash(state))
    return str(joblib.hash(parts))


def _load(file: Path, member: str) -> Fit:
    """The file's folder goes on the path, as a script's does, so that it can import its neighbours."""
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    spec = spec_from_file_location(f"estimator_{file.stem}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(f"{file.name} cannot be imported: {type(error).__name__}: {error}. Mend it.") from error
    if not hasattr(module, member):
        public = [name for name in vars(module) if not name.startswith("_")]
        raise InputError(f"{file.name} defines no {member!r}. {suggestion(member, public)}")
    return _as_fit(_checked(getattr(module, member), member))


def _checked(estimator: Any, name: str) -> Any:
    if not hasattr(estimator, "fit") and (inspect.isclass(estimator) or not callable(estimator)):
        raise InputError(f"{name} is no estimator. Give a class or an object with a method fit, or a function.")
    return estimator


def _as_fit(estimator: Any) -> Fit:
    return partial(_fit_object if hasattr(estimator, "fit") else _call, estimator)


def _call(function: Any, data: Any, options: dict[str, Any], seed: int) -> Answered:
    returned = function(data, **options, seed=seed)
    if isinstance(returned, Answer | Record):
        return returned
    return Answer(graph=returned) if isinstance(returned, Graph) else Answer(latents=_as_latents(returned, None))


def _fit_object(template: Any, data: Any, options: dict[str, Any], seed: int) -> Answered:
    """A fresh one for each run. `fit` gets the measurements, and those parts of the design that it has names for."""
    estimator: Any = template() if inspect.isclass(template) else deepcopy(template)
    if getattr(estimator, "random_state", 0) is None:
        estimator.random_state = seed
    table, wanted = measurements(data, options), inspect.signature(estimator.fit).parameters
    design = {key: _columns(data, value) if key in DESIGN else value for key, value in options.items()}
    design["y"] = design.get("target", design.get("labels"))
    estimator.fit(table, **{key: value for key, value in design.items() if key in wanted})
    if isinstance(result := getattr(estimator, "result_", None), Answer | Record):
        return result
    graph = getattr(estimator, "graph_", None)
    if graph is not None and not isinstance(graph, Graph):
        raise TypeError(f"graph_ must be a causalrep.Graph, not a {type(graph).__name__}")
    if graph is None and not hasattr(estimator, "transform"):
        raise TypeError("after fit it has no transform, graph_ or result_, so there is nothing to score")
    latents = _as_latents(estimator.transform(table), graph) if hasattr(estimator, "transform") else None
    return Answer(graph=graph, latents=latents)


def _columns(data: Any, names: str | list[str]) -> Any:
    return data[names] if isinstance(names, str) else pd.DataFrame({name: data[name] for name in names})


def _as_latents(values: Any, graph: Graph | None) -> pd.DataFrame:
    if values is None:
        raise TypeError("it returned None, and not latents, a Graph or an Answer")
    table = pd.DataFrame(values)
    return table.set_axis(list(graph.latents) if graph else latent_names(table.shape[1], ()), axis=1)
