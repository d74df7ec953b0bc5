"""Answers that carry their code in their text, as "1 - Not at all" does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from causalrep.errors import listing
from causalrep.study.columns.cells import Cells, fold, numbered_answer, numeric_codes, read_cells
from causalrep.study.columns.kinds import FEWEST_ITEMS, MOST_DECLARED_LEVELS
from causalrep.study.columns.labels import means_skipped
from causalrep.study.columns.words import EVIDENT_ORDERS, USUAL_ORDERS
from causalrep.study.table import Table

SCALE_WORDS = frozenset("<".join(USUAL_ORDERS).split("<")).union(*EVIDENT_ORDERS)


class Scale(NamedTuple):
    labels: dict[float, str]  # by code
    skipped: list[str]  # the answers, as written, that mean none
    has_bare_numbers: bool

    def spans(self, numbers: np.ndarray) -> bool:
        """Whether every answer lies between labelled ones, so that none is a hidden code."""
        ends = min(self.labels, default=np.inf), max(self.labels, default=-np.inf)
        return not ((numbers < ends[0]) | (numbers > ends[1])).any()


def numbered_scales(
    table: Table, chosen: Sequence[str], named: Collection[str], missing: Collection[str]
) -> dict[str, Scale]:
    """The columns whose numbered answers are ratings. "1 - North" and "2 - South" alone are categories."""
    texts = (name for name in chosen if not pd.api.types.is_numeric_dtype(table.frame[name]))
    found = {name: scale for name in texts if (scale := _scale(table.having(name), name, missing))}
    uses = Counter(label for scale in found.values() for label in set(scale.labels.values()))
    lengths = Counter(tuple(sorted(scale.labels)) for scale in found.values())
    return {
        name: scale
        for name, scale in found.items()
        if name in named
        or scale.has_bare_numbers
        or sum(uses[label] > 1 or label in SCALE_WORDS for label in scale.labels.values()) >= 2
        or lengths[tuple(sorted(scale.labels))] >= FEWEST_ITEMS
    }


def as_numbers(cells: Cells, missing: Collection[str]) -> Cells:
    """The cells with each numbered answer replaced by its code, or by nothing if it means skipped."""
    answers = {word: answer for word in cells.words.unique() if (answer := numbered_answer(word))}
    if not answers:
        return cells
    codes = {word: np.nan if _is_skipped(*answer, missing) else answer[0] for word, answer in answers.items()}
    is_numbered, numbers = cells.words.isin(list(codes)), cells.numbers.copy()
    numbers[cells.words.index[is_numbered]] = cells.words[is_numbered].map(codes).to_numpy(float, na_value=np.nan)
    return Cells(numbers, cells.words[~is_numbered])


def skipped_notes(scales: Mapping[str, Scale]) -> list[str]:
    places: dict[str, list[str]] = {}
    for name, scale in scales.items():
        for answer in scale.skipped:
            places.setdefault(answer, []).append(name)
    return [f"The answer {answer!r} was read as skipped in {listing(names)}." for answer, names in places.items()]


def _scale(table: Table, name: str, missing: Collection[str]) -> Scale | None:
    """None unless the column has few answers, and codes and labels go one to one."""
    spellings = table.frame[name].astype("string").dropna().unique()
    if len(spellings) > MOST_DECLARED_LEVELS or not any(map(numbered_answer, spellings)):
        return None
    cells = read_cells(table, name, missing)
    answers = {word: answer for word in cells.words.unique() if (answer := numbered_answer(word))}
    if len(dict(answers.values())) < len(set(answers.values())):
        return None
    if max(Counter(label for _, label in set(answers.values())).values(), default=0) > 1:
        return None  # "5 kg" and "6 kg", or "wave 1" and "wave 2"
    labels = {code: label for code, label in answers.values() if not _is_skipped(code, label, missing)}
    skipped = [word for word, (code, _) in answers.items() if code not in labels]
    bare = np.unique(cells.numbers[~np.isnan(cells.numbers)])
    if labels and (np.isin(list(labels), bare).any() or (bare % 1).any()):
        return None  # "about 2" beside 2 is a slip, not a label
    return Scale(labels, skipped, len(bare) > 0)


def _is_skipped(code: float, label: str, missing: Collection[str]) -> bool:
    return means_skipped(label) or code in numeric_codes(missing) or label in map(fold, missing)
