"""Users' names in formats that cannot hold every character."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import count

R_RESERVED = re.compile(
    "if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA|NA_(integer|real|complex|character)_"
)
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def identifiers(names: Iterable[str]) -> dict[str, str]:
    """Distinct ASCII identifiers that R, lavaan and semopy accept.

    >>> list(identifiers(["my item", "my_item", "1st", "NA", "größe"]).values())
    ['my_item_2', 'my_item', 'X1st', 'NA_', 'grosse']
    """
    return _distinct(names, _identifier)


def xml_names(names: Iterable[str]) -> dict[str, str]:
    """Distinct names in which the control characters that XML forbids are spelt out, as Python does."""
    return _distinct(names, lambda name: NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], name))


def _identifier(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.replace("ß", "ss"))
    word = re.sub("[^A-Za-z0-9_.]", "_", "".join(c for c in letters if not unicodedata.combining(c)))
    if not word[:1].isalpha():
        return f"X{word}"
    return f"{word}_" if R_RESERVED.fullmatch(word) else word


def _distinct(names: Iterable[str], make_legal: Callable[[str], str]) -> dict[str, str]:
    """A name that is legal keeps its spelling; another is numbered where it would clash."""
    legal = {name: make_legal(name) for name in names}
    taken = {name for name, word in legal.items() if word == name}
    for name, word in legal.items():
        if word != name:
            numbered = (f"{word}_{k}" if k > 1 else word for k in count(1))
            legal[name] = next(candidate for candidate in numbered if candidate not in taken)
            taken.add(legal[name])
    return legal
