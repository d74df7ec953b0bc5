"""Users' text in figures: measured and fitted to a width."""

from __future__ import annotations

import unicodedata
from functools import cache

from causalrep.printing import visible

# Upper bounds on the widths of Helvetica's letters, in ems.
WIDTHS = {" ijlft.,:;!|'/\\I[]": 0.28, 'r()-"{}`*': 0.39, "mM%": 0.89, "W@…": 1.02, "w&": 0.73, "+<=>~": 0.59}


@cache
def _ems(letter: str) -> float:
    if letter.isascii():
        return next((ems for group, ems in WIDTHS.items() if letter in group), 0.76 if letter.isupper() else 0.56)
    if unicodedata.combining(letter):
        return 0
    if unicodedata.east_asian_width(letter) in "WF" or unicodedata.category(letter) == "So":
        return 1.1
    return 0.85 if letter.isupper() else 0.68


def width(text: str, size: float) -> float:
    """An estimate that errs on the wide side, since the reader's fonts are unknown."""
    return size * sum(map(_ems, text))


def _fitting(text: str, size: float, room: float) -> int:
    """How many leading letters fit."""
    for count, letter in enumerate(text):
        room -= size * _ems(letter)
        if room < 0:
            return count
    return len(text)


def shortened(text: str, size: float, room: float) -> str:
    """Cut in the middle, since the questions of a survey often start alike.

    >>> shortened("How much do you agree: I sleep well", 10, 120)
    'How much … I sleep well'
    """
    if width(text := visible(text), size) <= room:
        return text
    half = (room - width("…", size)) / 2
    return text[: _fitting(text, size, half)] + "…" + text[len(text) - _fitting(text[::-1], size, half) :]


def wrapped(text: str, size: float, room: float, most_lines: int = 3) -> list[str]:
    """Break after spaces where there are any."""
    lines, text = list[str](), visible(text)
    while len(lines) < most_lines - 1 and (count := _fitting(text, size, room)) < len(text):
        count = text.rfind(" ", count // 2, count) + 1 or count
        lines.append(text[:count])
        text = text[count:]
    return [*lines, shortened(text, size, room)]
