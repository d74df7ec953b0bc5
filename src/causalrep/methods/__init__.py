"""The register of methods, and the choice among them. Importing it loads no method's code."""

from __future__ import annotations

from causalrep.errors import InputError, suggestion
from causalrep.methods import table
from causalrep.methods.declaration import Declaration
from causalrep.options import Options

METHODS = {method.name: method for method in [table.RLCD]}

COMMON_OPTIONS = frozenset(
    {"method", "columns", "exclude", "missing", "types", "id", "array", "seed", "resamples", "jobs"}
)


def choose_method(options: Options) -> Declaration:
    """The method asked for, or the default for the design. An option that it cannot use is an error."""
    name = (options.method or "rlcd").lower()
    if name not in METHODS:
        raise InputError(f"There is no method {options.method!r}. {suggestion(name, METHODS)}")
    method = METHODS[name]
    for option in sorted(options.given().keys() - COMMON_OPTIONS - method.accepts):
        raise InputError(f"The method {name} cannot use --{option}. Leave it out, or see `causalrep methods`.")
    return method
