"""Value labels: the words that an SPSS or Stata file gives to its codes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalrep.errors import listing
from causalrep.study.columns.cells import Cells, fold, is_blank, is_number
from causalrep.study.table import Table

# A whole label, or its start before a slash or bracket: "I refuse to give up" is an answer.
NO_ANSWER = re.compile(
    r"(i )?(refus(ed|al)( to answer)?|(don.?t|do not|doesn.?t) know|dk|can.?t (say|choose)|no (answer|response|opinion)"
    r"|not (applicable|answered|asked|ascertained|stated|available)|does not apply|inap(plicable)?|iap|n/?a|unknown"
    r"|(system |other )?missing( value| data)?|(legitimate |valid )?skip(ped)?( on web)?|declined( to answer)?"
    r"|(prefer|rather) not (to )?(say|answer)|keine angabe|wei(ß|ss) nicht|verweigert|ne sait pas|refus|sans réponse"
    r"|no sabe|no contesta|ns/nc|weet niet)( ?[/(,;.].*| or .*)?"
)


def means_skipped(label: str) -> bool:
    """
    >>> [means_skipped(label) for label in ("8. Don’t know", "Refused (vol.)", "Never", "None")]
    [True, True, False, False]
    """
    return NO_ANSWER.fullmatch(re.sub(r"^[-\d\W]+", "", fold(label))) is not None


def without_non_answers(table: Table, missing: Collection[str], answers: Collection[str]) -> Table:
    """Empty the cells whose label means skipped or is in `missing`, unless it is among the declared `answers`."""
    if not table.labels:
        return table
    given, kept = set(map(fold, missing)), set(map(fold, answers))
    frame, labels, skips = table.frame.copy(deep=False), {}, dict(table.skips)
    inferred: dict[str, list[str]] = {}
    for name, words in table.labels.items():
        skipped = {
            code: word
            for code, word in words.items()
            if fold(word) in given or (means_skipped(word) and fold(word) not in kept)
        }
        labels[name] = {code: word for code, word in words.items() if code not in skipped}
        skips[name] = (*skips.get(name, ()), *spellings(skipped))
        for code, word in skipped.items():
            if (found := frame[name] == code).any():
                frame[name] = frame[name].mask(found)
                if not given & {fold(word), _spelt(code)}:
                    inferred.setdefault(f"{_spelt(code)} ({word!r})", []).append(name)
    notes = [f"The code {code} was read as a skipped answer in {listing(names)}." for code, names in inferred.items()]
    return replace(table, frame=frame, labels=labels, skips=skips, notes=(*table.notes, *notes))


def spellings(labels: Mapping[Any, str]) -> list[str]:
    """Each code and its label, as `--missing` would give them."""
    words = [word for word in labels.values() if not (is_blank(word) or is_number(word))]
    return [*map(_spelt, labels), *words]


def _spelt(code: float | str) -> str:
    return code if isinstance(code, str) else f"{code:.15g}"


def of_text(table: Table, name: str) -> tuple[str, ...]:
    """The labels of a column whose codes are text, as "m" and "f" are."""
    return tuple(word for code, word in table.labels.get(name, {}).items() if isinstance(code, str))


def is_labelled(table: Table, name: str, numbers: np.ndarray) -> bool:
    """Whether every value is a number with a label."""
    labels = {} if of_text(table, name) else table.labels.get(name)
    return bool(labels and np.isin(numbers[~np.isnan(numbers)], list(labels)).all())


def words_and_codes(table: Table, name: str) -> tuple[tuple[str, ...], tuple[float, ...]]:
    """The labels that stand for one code each, and those codes, ascending."""
    labels = {} if of_text(table, name) else table.labels.get(name, {})
    uses = Counter(map(fold, labels.values()))
    codes = tuple(sorted(code for code, word in labels.items() if uses[fold(word)] == 1))
    return tuple(labels[code] for code in codes), codes


def as_labels(table: Table, name: str, cells: Cells, among: Iterable[str]) -> Cells:
    """The cells with each code replaced by its label, where that is one of `among`."""
    wanted = set(map(fold, among))
    labels = {code: fold(word) for code, word in table.labels.get(name, {}).items() if fold(word) in wanted}
    if of_text(table, name):
        by_code = {fold(code): word for code, word in labels.items()}
        return cells._replace(words=cells.words.map(lambda code: by_code.get(code, code)))
    return as_words(cells, labels)


def as_words(cells: Cells, words: Mapping[float, str]) -> Cells:
    found = np.isin(cells.numbers, list(words))
    if not found.any():
        return cells
    new = pd.Series(cells.numbers)[found].map(words)
    return Cells(np.where(found, np.nan, cells.numbers), pd.concat([cells.words, new]) if len(cells.words) else new)


def as_codes(cells: Cells, words: Sequence[str], codes: Sequence[float]) -> Cells:
    """The cells with each of these labels replaced by its code."""
    if cells.words.empty:
        return cells
    numbers = cells.numbers.copy()
    for word, code in zip(words, codes):
        if re.fullmatch(r"-?\d+", word):  # among labels, "2" is a label too
            numbers[cells.numbers == float(word)] = code
    found = cells.words.map(dict(zip(map(fold, words), codes))).to_numpy(float, na_value=np.nan)
    numbers[cells.words.index] = found
    return Cells(numbers, cells.words[np.isnan(found)])


def doubtful_orders(table: Table, names: Sequence[str]) -> list[str]:
    """A note on labelled columns that may be categories: items of a scale share their labels."""
    uses = Counter(tuple(labels.values()) for labels in table.labels.values())
    alone = [name for name in names if len(table.labels[name]) > 2 and uses[tuple(table.labels[name].values())] == 1]
    note = f"The labels of {listing(alone)} were read as ordered by code; give one that has no order the type nominal."
    return [note] if alone else []
