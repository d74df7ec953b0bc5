"""From the keywords of a call to a method with its settings: the one asked for, or the default for the design."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from causalrep.core.method import Method
from causalrep.data_options import READING
from causalrep.errors import InputError, listing
from causalrep.methods import METHODS
from causalrep.options import Options
from causalrep.registry import checked, method_named
from causalrep.settings import changed, flag, settings_of

if TYPE_CHECKING:
    from causalrep.study import Study

# The first row whose options are all given decides.
DEFAULTS: list[tuple[set[str], str]] = [
    ({"causes"}, "scales"),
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
    ({"model"}, "confirmatory"),
    (set(), "rlcd"),
]
# In place of the defaults above that take no pictures.
DEFAULTS_FOR_PICTURES = {"lcd": "dvae", "icp": "icarl", "rlcd": "vae"}
# They say where the work is done, which must not decide whether it can be. A method without a network ignores --device.
PLACEMENT = frozenset({"device", "scheduler"})


def read_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords that say something, validated. A `method` becomes an object that holds its settings."""
    given = {name: value for name, value in keywords.items() if value is not None}
    if (asked := given.pop("method", None)) is None:
        return Options.of(given).given()
    kind = type(asked) if isinstance(asked, Method) else asked
    kind = checked(kind) if isinstance(kind, type) and issubclass(kind, Method) else method_named(str(asked))
    own = {name: given.pop(name) for name in settings_of(kind) if name in given}
    return Options.of(given).given() | {"method": replace(asked, **own) if isinstance(asked, Method) else kind(**own)}


def choose_method(keywords: Mapping[str, Any], several_files: bool = False, pictures: bool = False) -> Method:
    """Return the method for these keywords of `discover`. An option that it cannot use is an `InputError`.

    >>> choose_method({"time": "day", "latents": 3}).name
    'tdrl'
    """
    given = read_keywords(keywords)
    if "method" not in given:
        given = read_keywords(given | {"method": _default(given, several_files, pictures)})
    method: Method = given.pop("method")
    _refuse_other_data(method, several_files, pictures)
    for option in sorted(_unusable(type(method), given)):
        if several_files:
            raise InputError(
                f"The method for several files or modalities, {method.name}, cannot use {flag(option)}. Leave it out "
                "or, if the files have the same columns, join them into one table."
            )
        able = [name for name, other in METHODS.items() if other.requires <= set(given) and not _unusable(other, given)]
        remedy = f"give --method one that can: {', '.join(able)}" if able else "see `causalrep methods`"
        raise InputError(f"The method {method.name} cannot use {flag(option)}. Leave it out, or {remedy}.")
    # A missing control is reported once the data are read, with the labels to choose from.
    for option in sorted({*method.requires} - given.keys() - changed(method).keys() - {"control"}):
        raise InputError(f"The method {method.name} needs {flag(option)}. See `causalrep discover --help`.")
    return method


def may_be_scales(keywords: Mapping[str, Any]) -> bool:
    """Return whether these keywords state a design that goes to `scales` if the columns are items."""
    given = read_keywords(keywords)
    return "method" not in given and bool(given.keys() & {"env", "time"}) and not _unusable(METHODS["scales"], given)


def are_items(study: Study) -> bool:
    """Return whether most columns are answers: a few levels each, or whole numbers on one bounded scale."""
    rated = sum(column.kind != "continuous" for column in study.columns)
    ranges = Counter(column.extremes for column in study.columns if column.kind == "continuous" and column.extremes)
    sliders = max(
        (count for ends, count in ranges.items() if count > 2 and not any(end % 1 for end in ends)), default=0
    )
    return rated + sliders >= 3 and 2 * (rated + sliders) > len(study.columns)


def options_of(method: type[Method]) -> set[str]:
    """Return the options that a method takes, beyond those of reading."""
    backbone = {"backbone"} if method.takes_pictures and not method.takes_pixels else set()
    return {*method.requires, *method.accepts, *backbone, *settings_of(method)}


def _default(given: Mapping[str, Any], several_files: bool, pictures: bool) -> str:
    if several_files:
        return "modalities" if given.keys() & {"env", "control"} else "multidomain"
    name = next(name for design, name in DEFAULTS if design <= given.keys())
    if not pictures:
        # Hard interventions, and a count of latents, are for the covariances to show.
        is_screen = name == "lcd" and {"counts", "control"} <= given.keys() and given.get("interventions") != "hard"
        return "programmes" if is_screen and "latents" not in given else name
    return "gscale" if name == "lcd" and given.get("interventions") == "hard" else DEFAULTS_FOR_PICTURES.get(name, name)


def _refuse_other_data(method: Method, several_files: bool, pictures: bool) -> None:
    if pictures and not method.takes_pictures:
        able = listing((name for name, other in METHODS.items() if other.takes_pictures), 30)
        raise InputError(
            f"The method {method.name} takes columns of measurements, and these data are pictures. Leave --method "
            f"out, or choose one of {able}. If a column of paths only names the rows, give it to --id."
        )
    if several_files and not method.several_files:
        raise InputError(
            f"The method {method.name} takes one file. Join the files into one table or, if they have different "
            "columns and no rows in common, leave --method out. Of several modalities in one file, name one with "
            "--array."
        )
    if method.several_files and not several_files:
        raise InputError(
            f"The method {method.name} needs two or more files, one for each domain: discover a.csv b.csv."
        )


def _unusable(method: type[Method], given: Collection[str]) -> set[str]:
    return set(given) - READING - PLACEMENT - options_of(method)
