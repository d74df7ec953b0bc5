"""A setting, declared once. The command's option, its validation, the estimators and the manual all read it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any

from causalrep.errors import InputError, listing


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What is known about one field of a method, or of the options that describe the data. See `setting`."""

    default: Any = None
    help: str = ""
    kind: type | None = None
    metavar: str | None = None
    least: float = -inf
    most: float = inf
    choices: tuple[str, ...] = ()
    parse: Callable[[Any], Any] | None = None

    def read(self, name: str, value: Any) -> Any:
        """Return the value in its proper type, or raise `InputError`. None stands for the default."""
        if value is None:
            return self.default
        if self.parse:
            return self.parse(value)
        if self.kind in (int, float):
            return self._number(name, value)
        if self.choices:
            if str(value).lower() not in self.choices:
                raise InputError(f"{flag(name)} is {listing(self.choices).replace(' and ', ' or ')}, not {value!r}.")
            return str(value).lower()
        if self.kind is tuple:
            return texts(value)
        return self.kind(value) if self.kind in (bool, str) else value

    def _number(self, name: str, value: Any) -> float:
        is_whole = self.kind is int
        is_number = isinstance(value, Integral if is_whole else Real) and not isinstance(value, bool)
        if not is_number or not isfinite(value) or value < self.least:
            bound = f", {self.least:g} or more" if isfinite(self.least) else ""
            raise InputError(f"{flag(name)} must be a {'whole ' * is_whole}number{bound}, not {value!r}.")
        if value > self.most:
            raise InputError(f"{flag(name)} {value} is past the limit of {self.most:,.10g}.")
        return int(value) if is_whole else float(value)


def setting(
    default: Any,
    help: str,
    *,
    kind: type | None = None,
    metavar: str | None = None,
    least: float = -inf,
    most: float = inf,
    choices: tuple[str, ...] = (),
    parse: Callable[[Any], Any] | None = None,
) -> Any:
    """Return a field for a `Method`, which also becomes an option of the command and a parameter of its estimator.

    Args:
        default: The value where none is given.
        help: One line for `--help`.
        kind: `bool`, `int`, `float`, `str`, `tuple` (of texts) or `pathlib.Path`. Default: the type of `default`.
        metavar: What `--help` shows for the value.
        least: The smallest number allowed.
        most: The largest number allowed.
        choices: The words allowed, in lower case.
        parse: Turns what the user gave into the value, in place of the checks above.

    >>> from causalrep import Method
    >>> class Screening(Method):
    ...     level: float = setting(0.05, "The level of each test.", least=0, most=1)
    ...     def fit(self, study): ...
    >>> Screening(level=2)
    Traceback (most recent call last):
    causalrep.errors.InputError: --level 2 is past the limit of 1.
    """
    declared = Setting(
        default=default,
        help=help,
        kind=kind or _kind_of(default),
        metavar=metavar,
        least=least,
        most=most,
        choices=choices,
        parse=parse,
    )
    return field(default=default, metadata={"setting": declared})


def settings_of(holder: Any) -> dict[str, Setting]:
    """Return the settings of a dataclass, by name. A plain field is a setting without help or bounds."""
    return {
        own.name: own.metadata.get("setting") or Setting(default=default, kind=_kind_of(default))
        for own in fields(holder)
        if not own.name.startswith("_")
        for default in [None if own.default is MISSING else own.default]
    }


def validate(holder: Any) -> None:
    """Put each field of a frozen dataclass in its proper type."""
    for name, declared in settings_of(holder).items():
        object.__setattr__(holder, name, declared.read(name, getattr(holder, name)))


def changed(holder: Any) -> dict[str, Any]:
    """Return the fields of a dataclass that differ from their defaults."""
    values = {name: (getattr(holder, name), declared.default) for name, declared in settings_of(holder).items()}
    return {
        name: value for name, (value, default) in values.items() if value is not default and _differs(value, default)
    }


def flag(name: str) -> str:
    """Return a setting's name as the command line spells it."""
    return f"--{name.replace('_', '-')}"


def texts(value: Any) -> tuple[str, ...]:
    """Return one value or several as texts. A mapping gives `key=low<high` entries."""
    if isinstance(value, Mapping):
        return tuple(f"{key}={'<'.join(texts(entry))}" for key, entry in value.items())
    return tuple(map(str, value)) if isinstance(value, Iterable) and not isinstance(value, str) else (str(value),)


def _kind_of(default: object) -> type | None:
    return type(default) if isinstance(default, bool | int | float | str) else None


def _differs(value: object, default: object) -> bool:
    return type(value) is not type(default) or value != default
