"""The options of `discover`, the same on the command line and in Python."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from causalrep.errors import InputError, suggestion
from causalrep.graph.knowledge import Knowledge

MOST_LATENTS, MOST_RESAMPLES = 100, 10_000
# The options that are whole numbers, with the smallest of each.
SMALLEST = {"n": 3, "latents": 1, "max_lag": 1, "seed": 0, "resamples": 0, "jobs": 1}


@dataclass(frozen=True, kw_only=True)
class Options:
    """What to read and how to fit it. `causalrep discover --help` explains each field."""

    method: str | None = None
    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    id: str | None = None
    unit: str | None = None
    array: str | None = None
    encoding: str | None = None
    env: str | None = None
    target: str | None = None
    time: str | None = None
    series: str | None = None
    max_lag: int | None = None
    aux: str | None = None
    pair: str | None = None
    labels: tuple[str, ...] = ()
    control: str | tuple[str, ...] | None = None
    interventions: str | None = None
    counts: bool = False
    n: int | None = None
    latents: int | None = None
    nonlinear: bool = False
    knowledge: Knowledge | None = None
    beta: float | None = None
    sparsity: float | None = None
    backbone: str | None = None
    device: str | None = None
    resamples: int | None = None
    jobs: int | None = None
    scheduler: str | None = None
    seed: int = 0

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Options:
        """From keywords as people write them: one value or several, numbers or text, types as a mapping.

        >>> options = Options.of({"missing": -99, "types": {"Q*": ["no", "maybe", "yes"]}})
        >>> options.missing, options.types
        (('-99',), ('Q*=no<maybe<yes',))
        """
        defaults = {field.name: field.default for field in fields(cls)}
        for name in given.keys() - defaults.keys():
            raise InputError(f"There is no option {name!r}. {suggestion(name, defaults)}")
        return cls(**{name: _read(name, value, defaults[name]) for name, value in given.items() if value is not None})

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name)) != field.default}


def flag(name: str) -> str:
    """An option as the command line spells it."""
    return f"--{name.replace('_', '-')}"


def _read(name: str, value: Any, default: object) -> Any:
    if name in SMALLEST:
        if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < SMALLEST[name]:
            raise InputError(
                f"--{name.replace('_', '-')} must be a whole number, {SMALLEST[name]} or more, not {value!r}."
            )
        if int(value) > (most := {"latents": MOST_LATENTS, "resamples": MOST_RESAMPLES}.get(name, int(value))):
            raise InputError(f"--{name} {value} is past the limit of {most:,}.")
        return int(value)
    if isinstance(default, bool):
        return bool(value)
    if name == "interventions":
        if str(value).lower() not in ("soft", "hard"):
            raise InputError(f"--interventions is soft or hard, not {value!r}.")
        return str(value).lower()
    if name == "control":
        entries = _texts(value)
        return entries[0] if len(entries) == 1 else entries or None
    if name == "device":
        if not re.fullmatch(r"cpu|cuda(:\d+)?", str(value).lower()):
            raise InputError(f"--device is cpu or cuda, not {value!r}.")
        return str(value).lower()
    if name in ("beta", "sparsity"):
        if not isinstance(value, Real) or not 0 <= float(value) < 1e6:
            raise InputError(f"--{name} must be a number, 0 or more, not {value!r}.")
        return float(value)
    if name == "encoding":
        return _encoding(str(value))
    if name == "knowledge":
        return Knowledge.of(value)
    if not isinstance(default, tuple):
        return str(value)
    if isinstance(value, Mapping):
        return tuple(f"{key}={'<'.join(_texts(entry))}" for key, entry in value.items())
    return _texts(value)


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError) as error:
        raise InputError(
            f"--encoding {name!r} is not known. Give one of Python's names, such as utf-8, cp1250 (Central European), "
            "cp1251 (Cyrillic), cp932 (Japanese), gb18030 (Chinese) or mac-roman."
        ) from error
    return name


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value, Iterable) and not isinstance(value, str) else (str(value),)
