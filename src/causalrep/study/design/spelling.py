"""Labels that differ only in case or spaces are one label."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

import pandas as pd

from causalrep.errors import listing


def label_key(label: str) -> str:
    """The form in which labels are compared. A space between digits parts two numbers, so it stays.

    >>> label_key(" Site  A"), label_key("KO 1"), label_key("1 12")
    ('sitea', 'ko1', '1 12')
    """
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(label.casefold().split()))


def find_label(label: str, labels: Collection[str]) -> str | None:
    """The label itself or else the only other spelling of it."""
    found = [label] if label in labels else [other for other in labels if label_key(other) == label_key(label)]
    return found[0] if len(found) == 1 else None


def one_spelling(
    labels: pd.Series, known: Collection[str] = (), are_several: Callable[[pd.Series], pd.Series] | None = None
) -> tuple[pd.Series, list[str]]:
    """Each label in its `known` spelling or else its commonest, and a note on those that changed.

    Ids can be case-sensitive. Given the rows' keys, `are_several` marks the rows whose key cannot be one label.

    >>> one_spelling(pd.Series(["a", "A", "A ", "A", "b"], name="site"), known=["B"])[0].tolist()
    ['A', 'A', 'A', 'A', 'B']
    """
    counts = labels.value_counts()
    commonest = sorted((-count, label) for label, count in counts.items() if count and isinstance(label, str))
    keys = {label: label_key(label) for label in (*known, *(label for _, label in commonest))}
    usual = {key: label for label, key in reversed(keys.items())}
    changes = {label: usual[keys[label]] for _, label in commonest if usual[keys[label]] != label}
    changes = {label: other for label, other in changes.items() if label not in known}
    if changes and are_several:
        apart = set(labels[are_several(labels.map(keys))])
        changes = {label: other for label, other in changes.items() if label not in apart}
    if not changes:
        return labels, []
    read = listing((f"{label!r} as {other!r}" for label, other in changes.items()), 12)
    respelt = labels.astype(object).mask(labels.isin(changes), labels.astype(object).map(changes))
    return respelt, [f"Labels in {labels.name} that differ only in case or spaces were read as one: {read}."]
