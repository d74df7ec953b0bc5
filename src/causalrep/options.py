"""All the keywords of `discover`: those about the data, and the settings that the built-in methods declare."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from causalrep.data_options import DataOptions
from causalrep.methods import METHODS
from causalrep.settings import setting, settings_of

Class = TypeVar("Class", bound=type)


def _with_settings_of_methods(cls: Class) -> Class:
    """Each has no value until it is given, since its default is the method's to say."""
    for method in METHODS.values():
        for name, declared in settings_of(method).items():
            unset = False if declared.kind is bool else declared.default if name == "seed" else None
            if name not in cls.__annotations__:
                cls.__annotations__[name] = "Any"
                setattr(cls, name, field(default=unset, metadata={"setting": replace(declared, default=unset)}))
    return cls


@dataclass(frozen=True, kw_only=True)
@_with_settings_of_methods
class Options(DataOptions):
    """A call of `discover`, as `Result.options` records it. Its fields are the options of the command."""

    method: str | None = setting(
        None, "See `causalrep methods`. Default: chosen from the design.", kind=str, metavar="NAME"
    )
    scheduler: str | None = setting(
        None, "A Dask scheduler, whose workers then do the heavy work.", kind=str, metavar="ADDRESS"
    )

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
