"""The one error that users can mend, and the helpers that word it."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from difflib import get_close_matches
from types import ModuleType

from causalrep.printing import visible


class InputError(ValueError):
    """Bad input or usage. The message is one paragraph that names the column or row and the remedy."""

    def __init__(self, message: str = "") -> None:
        super().__init__(visible(str(message)))


def listing(names: Iterable[object], most: int = 6) -> str:
    """Names as a sentence lists them.

    >>> listing(["a", "b", "c"]), listing(range(9), most=2)
    ('a, b and c', '0, 1 and 7 more')
    """
    words = [str(name) for name in names]
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest known name or, failing that, the first few.

    >>> suggestion("Agee", ["sex", "age"])
    "Did you mean 'age'?"
    """
    by_folded = {other.casefold(): other for other in known}
    close = get_close_matches(name.casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[close[0]]!r}?" if close else f"The choices are {listing(by_folded.values(), 12)}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs the package {module}. In the causalrep folder run: pip install ".[{extra}]". If you installed '
            f'from a wheel or a git URL, run: pip install "causalrep[{extra}] @ URL", with that URL or file://PATH.'
        ) from error
