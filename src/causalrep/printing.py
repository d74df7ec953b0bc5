"""Users' text on a screen or a page, where a control character must show and not act."""

from __future__ import annotations

import re
from typing import TypeVar

T = TypeVar("T", bound=type)

# What a terminal obeys or XML forbids, what shows as nothing, and the marks that reverse the text after them.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    r"""Control characters as their escapes.

    >>> print(visible("a\x00b\n"))
    a\x00b\n
    """
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def visible_lines(text: str) -> str:
    return "\n".join(map(visible, text.split("\n")))


def with_visible_repr(cls: T) -> T:
    """For a class that prints users' text as it stands, as one that holds a frame does."""
    raw = cls.__repr__
    cls.__repr__ = lambda self: visible_lines(raw(self))  # type: ignore[assignment, call-arg, method-assign, misc]
    return cls
