"""The register of methods, and the choice among them. Importing it loads no method's code."""

from __future__ import annotations

from collections.abc import Collection

from causalrep.errors import InputError, suggestion
from causalrep.methods import interventions, table
from causalrep.methods.declaration import Declaration
from causalrep.options import Options

METHODS = {method.name: method for method in [table.RLCD, interventions.LCD]}

COMMON_OPTIONS = frozenset(
    {"method", "columns", "exclude", "missing", "types", "id", "array", "seed", "resamples", "jobs"}
)


def choose_method(options: Options) -> Declaration:
    """The method asked for, or the default for the design. An option that it cannot use is an error."""
    given = options.given().keys()
    name = options.method.lower() if options.method else _default(given)
    if name not in METHODS:
        raise InputError(f"There is no method {options.method!r}. {suggestion(name, METHODS)}")
    method = METHODS[name]
    for option in sorted(given - COMMON_OPTIONS - method.requires - method.accepts):
        raise InputError(f"The method {name} cannot use --{option}. Leave it out, or see `causalrep methods`.")
    # A missing control is reported once the data are read, with the labels to choose from.
    for option in sorted(method.requires - given - {"control"}):
        raise InputError(f"The method {name} needs --{option}. See `causalrep discover --help`.")
    return method


def _default(given: Collection[str]) -> str:
    return "lcd" if "env" in given or "control" in given else "rlcd"
