"""Finding a method by its name: among the built-in ones, those of installed packages, and the caller's own."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from causalrep.core.method import Method
from causalrep.data_options import DATA_OPTIONS
from causalrep.errors import InputError, listing, suggestion
from causalrep.methods import METHODS
from causalrep.settings import settings_of

ENTRY_POINTS = "causalrep.methods"


def method_named(name: str) -> type[Method]:
    """Return the method of this name, or raise `InputError`. Only its own package is imported."""
    if found := find_method(name):
        return found
    raise InputError(f"There is no method {name!r}. {suggestion(name, [*METHODS, *_installed()])}")


def find_method(name: str) -> type[Method] | None:
    """Return the method of this name, if any. Of the classes defined in this process, the latest counts."""
    if (name := name.lower()) in METHODS:
        return METHODS[name]
    if entry := _installed().get(name):
        return _loaded(entry)
    defined = [method for method in _subclasses(Method) if str(vars(method).get("name")).lower() == name]
    return checked(defined[-1]) if defined else None


def all_methods() -> dict[str, type[Method]]:
    """Return the built-in methods and those of installed packages. One that cannot be loaded gives a warning."""
    found = dict(METHODS)
    for name, entry in _installed().items():
        try:
            found.setdefault(name, _loaded(entry))
        except InputError as error:
            warnings.warn(str(error), stacklevel=2)
    return found


def checked(method: type[Method]) -> type[Method]:
    """Return the class, or raise `InputError` if its results could not be told from another's or reopened."""
    name = vars(method).get("name")
    if not isinstance(name, str) or not name or METHODS.get(name.lower(), method) is not method:
        raise InputError(
            f'{method.__name__} needs a name of its own, by which its results are saved. Add a line name = "..." to it.'
        )
    if taken := settings_of(method).keys() & {*DATA_OPTIONS, "method", "scheduler", "data", "out", "help"}:
        raise InputError(f"The setting {listing(sorted(taken))} of {name} has the name of an option. Rename it.")
    if unknown := {*method.requires, *method.accepts} - DATA_OPTIONS - settings_of(method).keys():
        raise InputError(f"{name} declares {listing(sorted(unknown))}, which is no option about the data.")
    return method


def _installed() -> dict[str, EntryPoint]:
    return {entry.name.lower(): entry for entry in entry_points(group=ENTRY_POINTS)}


def _loaded(entry: EntryPoint) -> type[Method]:
    try:
        method = entry.load()
    except Exception as error:
        raise InputError(f"The method {entry.name} cannot be loaded from {entry.value}: {error!r}.") from error
    if not (isinstance(method, type) and issubclass(method, Method) and vars(method).get("name") == entry.name):
        raise InputError(f"The entry point {entry.name} must be a subclass of causalrep.Method that has this name.")
    return checked(method)


def _subclasses(parent: Any) -> Iterator[type[Method]]:
    for child in parent.__subclasses__():
        yield child
        yield from _subclasses(child)
