"""The register of methods, and the choice among them. Importing it loads no method's code."""

from __future__ import annotations

from collections.abc import Collection

from causalrep.errors import InputError, listing, suggestion
from causalrep.methods import (
    domains,
    interventions,
    labels,
    nonlinear,
    pairs,
    shift,
    table,
    time,
    translation,
    unpaired,
)
from causalrep.methods.declaration import Declaration
from causalrep.options import Options, flag

METHODS = {
    method.name: method
    for design in (table, interventions, domains, unpaired, time, nonlinear, pairs, shift, labels, translation)
    for method in design.METHODS
}

DEFAULTS: list[tuple[set[str], str]] = [
    ({"labels"}, "causalvae"),
    ({"pair"}, "ilcm"),
    ({"control"}, "lcd"),
    ({"target"}, "icp"),
    ({"time", "env"}, "leap"),
    ({"time"}, "tdrl"),
    ({"interventions"}, "lcd"),
    ({"counts"}, "lcd"),
    ({"env"}, "ivae"),
    ({"aux"}, "ivae"),
    (set(), "rlcd"),
]

# For pictures, in place of the defaults above that are not neural.
NEURAL_DEFAULTS = {"lcd": "dvae", "icp": "icarl", "rlcd": "vae"}

COMMON_OPTIONS = frozenset(
    {"method", "columns", "exclude", "missing", "types", "id", "unit", "array", "encoding"}
    | {"seed", "resamples", "jobs", "scheduler"}
)


def choose_method(options: Options, several_files: bool = False, pictures: bool = False) -> Declaration:
    """The method asked for, or the default for the design. An option that it cannot use is an error."""
    given = options.given().keys()
    name = options.method.lower() if options.method else unpaired.MULTIDOMAIN.name if several_files else _default(given)
    if pictures and not options.method:
        name = "gscale" if name == "lcd" and options.interventions == "hard" else NEURAL_DEFAULTS.get(name, name)
    if name not in METHODS:
        raise InputError(f"There is no method {options.method!r}. {suggestion(name, METHODS)}")
    method = METHODS[name]
    if pictures and not method.is_neural:
        raise InputError(
            f"The method {name} takes columns of measurements, and these data are pictures. Leave --method out, or "
            f"choose one of {listing((other.name for other in METHODS.values() if other.is_neural), 30)}. If a column "
            "of paths only names the rows, give it to --id."
        )
    if several_files and not method.several_files:
        raise InputError(
            f"The method {name} takes one file. Join the files into one table or, if they have different columns and "
            "no rows in common, leave --method out."
        )
    if method.several_files and not several_files:
        raise InputError(f"The method {name} needs two or more files, one for each domain: discover a.csv b.csv.")
    for option in sorted(_unusable(method, given)):
        if several_files:
            raise InputError(
                f"Several files are unpaired domains, and their method {name} cannot use {flag(option)}. Leave it out "
                "or, if the files have the same columns, join them into one table."
            )
        able = [other.name for other in METHODS.values() if other.requires <= given and not _unusable(other, given)]
        remedy = f"give --method one that can: {', '.join(able)}" if able else "see `causalrep methods`"
        raise InputError(f"The method {name} cannot use {flag(option)}. Leave it out, or {remedy}.")
    # A missing control is reported once the data are read, with the labels to choose from.
    for option in sorted(method.requires - given - {"control"}):
        raise InputError(f"The method {name} needs --{option}. See `causalrep discover --help`.")
    return method


def _unusable(method: Declaration, given: Collection[str]) -> set[str]:
    """Every method takes --device, which must not decide whether a command runs: those without a network ignore it."""
    return set(given) - COMMON_OPTIONS - {"device"} - method.requires - method.optional


def _default(given: Collection[str]) -> str:
    """By the design options. The first row of DEFAULTS whose options are all given decides."""
    return next(name for design, name in DEFAULTS if design <= set(given))
