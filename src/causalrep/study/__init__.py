"""From a file, frame or array to a `Study`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from causalrep.study.design.columns import env_label
from causalrep.study.study import Chunk, Column, Study

if TYPE_CHECKING:
    from causalrep.study.build import read_study
    from causalrep.study.new_rows import read_like

__all__ = ["Chunk", "Column", "Study", "env_label", "read_like", "read_study"]
# The readers build on `pictures.reading`, which builds on this package. Whatever only takes a `Study` needs neither.
_READERS = {"read_study": "build", "read_like": "new_rows"}


def __getattr__(name: str) -> Any:
    if name not in _READERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_READERS[name]}"), name)
