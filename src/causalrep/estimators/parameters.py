"""An estimator's constructor and docstring, derived from its method's declaration."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from causalrep.core.method import Method
from causalrep.data_options import DataOptions
from causalrep.settings import Setting, settings_of

# Options about the data that hold for the whole table. Those that name a column are arguments of `fit`.
DESIGN, READING = ("control", "interventions", "counts"), ("types", "missing")
RESAMPLES = "Refits for stability and replication. Default: none, since scores do not need them."


def parameters_of(method: type[Method], defaults: Mapping[str, Any]) -> dict[str, Setting]:
    """Return the estimator's parameters: the options that describe its data, and the method's settings."""
    data, own = settings_of(DataOptions), settings_of(method)
    declared = {name: data[name] for name in DESIGN if name in {*method.requires, *method.accepts}}
    declared |= {name: setting for name, setting in own.items() if name not in settings_of(Method)}
    declared |= {name: replace(data[name], default=None) for name in READING}
    declared |= own | {"resamples": replace(own["resamples"], default=0, help=RESAMPLES)}
    return declared | {name: replace(declared[name], default=defaults[name]) for name in defaults.keys() & declared}


def constructor(parameters: Mapping[str, Setting], owner: str) -> Callable[..., None]:
    """Return an `__init__` that only stores these keywords, with the signature that scikit-learn reads."""

    def __init__(self: Any, **given: Any) -> None:
        for name in given.keys() - parameters.keys():
            raise TypeError(f"{owner} has no parameter {name!r}. It takes {', '.join(parameters)}.")
        for name, declared in parameters.items():
            setattr(self, name, given.get(name, declared.default))

    first = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    keywords = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=p.default) for name, p in parameters.items()
    )
    vars(__init__)["__signature__"] = inspect.Signature([first, *keywords])
    __init__.__qualname__ = f"{owner}.__init__"
    return __init__


def is_written(init: Callable[..., None]) -> bool:
    """Return whether a class's `__init__` was written for it, or for one of its parents."""
    return init is not object.__init__ and init.__module__ != __name__


def docstring(method: type[Method], parameters: Mapping[str, Setting], text: str | None) -> str:
    """Return the method's title and papers, the estimator's own text, and the help of each parameter."""
    title = f"{method.title or method.name}{f' ({method.papers})' * bool(method.papers)}."
    arguments = (
        f"    {name} ({(own.kind or object).__name__}): {own.help or f'Default: {own.default!r}.'}"
        for name, own in parameters.items()
    )
    return "\n\n".join(filter(None, [title, inspect.cleandoc(text or ""), "\n".join(["Args:", *arguments])]))
