"""Columns of words: answers in a known order, answers that need one, and text that is no measurement."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import NoReturn

import numpy as np

from causalrep.errors import InputError, listing
from causalrep.study.columns.cells import Cells, as_written, fold
from causalrep.study.columns.kinds import MOST_LEVELS
from causalrep.study.design.dates import is_date
from causalrep.study.table import Table

EVIDENT_ORDERS = (("no", "yes"), ("false", "true"))
# Only to propose an order in a message; the user confirms it by typing it.
USUAL_ORDERS = (
    "strongly disagree<disagree<somewhat disagree<slightly disagree<neutral<undecided<neither agree nor disagree"
    "<slightly agree<somewhat agree<agree<strongly agree",
    "never<almost never<rarely<seldom<occasionally<sometimes<often<usually<very often<almost always<always",
    "none<not at all<very low<a little<mild<low<medium<moderate<moderately<quite a bit<high<severe<very high<extremely",
    "very poor<poor<fair<good<very good<excellent",
)
DATE_OR_TIME = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}:\d\d|\d+ days")


def evident_order(cells: Cells) -> tuple[str, ...]:
    """The order of yes/no and true/false answers; nothing for other columns."""
    if cells.words.empty or not np.isnan(cells.numbers).all():
        return ()
    # A majority, so that "maybe" among yes and no is pointed out and does not cost the column.
    return next((order for order in EVIDENT_ORDERS if cells.words.isin(order).mean() > 0.9), ())


def rank_words(table: Table, name: str, cells: Cells, order: Sequence[str]) -> np.ndarray:
    """The answers as 1, 2, ... in the given order."""
    ranks = np.full(len(cells.numbers), np.nan)
    rank_of = {fold(word): float(rank) for rank, word in enumerate(order, start=1)}
    ranks[cells.words.index] = cells.words.map(rank_of).to_numpy(float, na_value=np.nan)
    for word, rank in rank_of.items():  # scales such as Never<2<3<4<Always
        if re.fullmatch(r"-?\d+(\.\d+)?", word):
            ranks[cells.numbers == float(word)] = rank
    answered = ~np.isnan(cells.numbers)
    answered[cells.words.index] = True
    if (unknown := answered & np.isnan(ranks)).any():
        refuse_unknown_answer(table, name, int(np.argmax(unknown)), order)
    return ranks


def refuse_unknown_answer(table: Table, name: str, row: int, order: Sequence[str]) -> NoReturn:
    value = as_written(table, name, row)
    raise InputError(
        f"Column {name!r} has {value!r} ({table.place(row)}), which is not among its answers {'<'.join(order)}. "
        f"Correct it, give its place in the order with --types, or add {missing_option(value)} if it means skipped."
    )


def missing_option(code: str) -> str:
    return f"--missing {shlex.quote(code)}"


def types_option(columns: Sequence[str], names: Sequence[str], meaning: str) -> str:
    """The shortest `--types` option that says this about these columns and no others.

    >>> types_option(["E1", "E2", "N1"], ["E1", "E2", "N1", "Name"], "ordinal")
    "--types 'E*,N1=ordinal'"
    """
    groups: dict[str, list[str]] = {}
    for name in columns:
        groups.setdefault(name[0], []).append(name)
    patterns = []
    for group in groups.values():
        stem = "".join(letters[0] for letters in takewhile(lambda letters: len(set(letters)) == 1, zip(*group)))
        exact = (p for p in (f"{stem}*", f"{stem}[0-9]*") if [n for n in names if fnmatchcase(n, p)] == group)
        pattern = next(exact, None) if len(group) > 1 else None
        patterns += [pattern] if pattern else group
    entry = ",".join(pattern if len(patterns) == 1 else pattern.replace(",", "?") for pattern in patterns)
    return "--types '" + f"{entry}={meaning}".replace("'", "'\\''") + "'"


def vocabulary(table: Table, name: str, cells: Cells) -> dict[str, str]:
    """Each distinct answer, folded, with its first spelling; empty where they are too many for a scale."""
    firsts = cells.words.drop_duplicates()
    numbers = np.unique(cells.numbers[~np.isnan(cells.numbers)])
    if len(firsts) + len(numbers) > MOST_LEVELS or _is_date_or_time(firsts.iloc[0]):
        return {}
    return {word: as_written(table, name, row) for row, word in firsts.items()} | {f"{n:g}": f"{n:g}" for n in numbers}


def _is_date_or_time(word: str) -> bool:
    return bool(DATE_OR_TIME.match(word)) or is_date(word)


def why_no_measurement(cells: Cells) -> str:
    sample = cells.words.iloc[:100]
    if 2 * sum(map(_is_date_or_time, sample)) > len(sample):
        return "a date or time"
    distinct = cells.words.nunique()
    if 2 * distinct <= len(cells.words):
        return f"{distinct} categories with no order"
    return "an id" if distinct == len(cells.words) and not sample.str.contains(" ").any() else "free text"


def ask_for_order(vocabularies: Mapping[str, dict[str, str]], named: Collection[str], names: Sequence[str]) -> None:
    """Stop at word answers that look like items: the user named the column, or others share its words."""
    for name, words in vocabularies.items():
        sharing = [other for other, theirs in vocabularies.items() if _share_a_scale(words, theirs)] or [name]
        if len(sharing) > 1 or name in named:
            pooled = {word: spelling for other in sharing[::-1] for word, spelling in vocabularies[other].items()}
            _refuse_unordered(sharing, pooled, names)


def _share_a_scale(words: Collection[str], others: Collection[str]) -> bool:
    shared = len(set(words) & set(others))
    return shared >= 2 and 2 * shared > min(len(words), len(others))  # "other" alone is in many lists of categories


def _refuse_unordered(columns: Sequence[str], spellings: Mapping[str, str], names: Sequence[str]) -> NoReturn:
    usual = max((order.split("<") for order in USUAL_ORDERS), key=lambda order: len(spellings.keys() & order))
    ordered = [word for word in usual if word in spellings] + sorted(spellings.keys() - usual)
    option = types_option(columns, names, "<".join(spellings[word] for word in ordered))
    raise InputError(
        f"The answers in {listing(columns)} are words, and their order is not known. Give it, lowest first: {option} "
        "(check that order). Name a word that means skipped with --missing, or leave columns out with --exclude."
    )
