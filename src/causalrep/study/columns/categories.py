"""What becomes of nominal columns. A category may cause any measurement, so it is adjusted for and never measured."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, NoReturn

from causalrep.data_options import DataOptions
from causalrep.errors import InputError, listing
from causalrep.study.columns.nominal import Found, find_nominal
from causalrep.study.columns.words import types_option
from causalrep.study.selection import declared_types, split_entries
from causalrep.study.study import Study
from causalrep.study.table import Table

# A method takes covariates; or it takes none, and reads a column as a line; or it reads a column in any shape.
Handling = Literal["adjust", "refuse", "keep"]


def with_nominal_settled(
    table: Table, chosen: Sequence[str], options: DataOptions, handling: Handling, read: Callable[[list[str]], Study]
) -> Study:
    """`read` gives the study in which some columns are not measured and, if the method can, are adjusted for."""
    declared = declared_types(options, table.names)
    named = set(split_entries(options.columns, table.names))
    marked = [name for name in chosen if name in table.nominal and name not in declared and name not in named]
    nominal = [name for name in chosen if name in marked or (name in declared and declared[name].is_nominal)]
    study = read(nominal)
    notes = [f"The file marks {listing(marked)} as nominal. {_if_ordered(marked, table)}"] if marked else []
    if handling != "keep" and not options.counts and not (table.block and table.block.of_cells):
        # As predictors of a target, indicators are just what a regression needs.
        found = find_nominal(study, {*declared, *_ordered_by_words(study, table)}, indicators=not options.target)
        more = [name for one in found for name in one.names]
        can_adjust = handling == "adjust" and len({*study.names} - {*more}) > 1
        for one in found:
            if not can_adjust or (one.witness and named & {*one.names} & {*study.names}):
                _refuse(one, table, handling)
        if more:
            study = read(nominal + more)
            notes += [f"{_why(one)}, so they are adjusted for. {_if_ordered(one.names, table)}" for one in found]
    left_out = {} if handling == "adjust" else dict.fromkeys(nominal, "categories with no order")
    return replace(study, left_out=study.left_out | left_out, notes=(*study.notes, *notes))


def _ordered_by_words(study: Study, table: Table) -> list[str]:
    """The columns whose words were given an order, and those that share their value labels, as items do."""
    uses = Counter(word for labels in table.labels.values() for word in {*labels.values()})
    return [
        c.name for c in study.columns if len(c.words) > 2 and (not c.codes or all(uses[word] > 1 for word in c.words))
    ]


def _why(found: Found) -> str:
    if found.witness is None:
        return f"The columns {listing(found.names)} exclude each other, as the categories of one variable do"
    return (
        f"The values of {found.names[0]!r} act as categories with no order "
        f"(the means of {found.witness!r} neither rise nor fall with them)"
    )


def _if_ordered(names: Sequence[str], table: Table) -> str:
    return (
        f"To measure {'them' if len(names) > 1 else 'it'} instead, add {types_option(names, table.names, 'ordinal')}."
    )


def _refuse(found: Found, table: Table, handling: Handling) -> NoReturn:
    effect = "adjusts for them" if handling == "adjust" else "leaves them out; or give the categories as --env"
    raise InputError(
        f"{_why(found)}. Read as amounts, they would make false links. Add "
        f"{types_option(found.names, table.names, 'nominal')}, which {effect}. {_if_ordered(found.names, table)}"
    )
