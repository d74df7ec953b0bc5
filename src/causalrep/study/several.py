"""Several files, each a domain with its own columns and rows, as one `Study`."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalrep.data_options import DataOptions
from causalrep.errors import InputError, listing, suggestion
from causalrep.pictures.reading.paths import names_picture
from causalrep.pictures.reading.study import has_pictures
from causalrep.study.build import refuse_idle_array, study_of
from causalrep.study.columns.cells import fold
from causalrep.study.design.labelling import with_env_labels
from causalrep.study.files.sources import read_table
from causalrep.study.new_rows import read_like, table_like
from causalrep.study.selection import match, present, split_entries
from causalrep.study.storage.stacked import Stacked
from causalrep.study.study import Column, Study
from causalrep.study.table import Table, free_name

MOST_DOMAINS = 20


def tables_in(data: Any) -> dict[str, Any]:
    """The tables of a list or mapping by their domains' names; nothing if `data` is itself one table.

    >>> list(tables_in(["rna.csv", np.eye(2)])), tables_in([[1, 2], [3, 4]])
    (['rna', 'domain2'], {})
    """
    entries = list(data.values()) if isinstance(data, Mapping) else data if isinstance(data, list | tuple) else []
    if not all(_is_path(entry) or len(getattr(entry, "shape", ())) == 2 for entry in entries):
        return {}
    if all(map(names_picture, entries)):
        return {}
    if len(entries) > MOST_DOMAINS:
        raise InputError(f"There are {len(entries)} files, and the limit is {MOST_DOMAINS}. Give one for each domain.")
    for path, times in Counter(Path(entry).expanduser().resolve() for entry in entries if _is_path(entry)).items():
        if times > 1:
            raise InputError(f"{path.name} is given twice. Give each domain once, in a file of its own.")
    stems = [Path(entry).stem if _is_path(entry) else f"domain{k}" for k, entry in enumerate(entries, 1)]
    names = [str(name) for name in data] if isinstance(data, Mapping) else stems
    return dict(zip(names if len(set(names)) == len(names) else (f"domain{k + 1}" for k in range(len(names))), entries))


def _is_path(entry: object) -> bool:
    return isinstance(entry, str | os.PathLike)


def read_domains(sources: Mapping[str, Any], options: DataOptions) -> Study:
    """The rows of one file after another's. A name in an option means that column wherever it is, or `domain:name`."""
    tables = {}
    for domain, source in sources.items():
        with naming_domain(domain):
            tables[domain] = read_table(
                source, partial(present, [options.id or "", options.unit or "", options.env or ""]), options
            )
    _refuse_idle_options(tables, options)
    studies = {}
    for domain, table in tables.items():
        with naming_domain(domain):
            if has_pictures(table, own := _own_options(options, domain, table.names)):
                raise InputError(
                    "there are pictures, and several files can only be tables of measurements. Put all the pictures "
                    "in one file, with a column for --env. If paths only name the rows, give their column to --id."
                )
            studies[domain] = study_of(with_env_labels(table, own), own, nominal="refuse")
    return _joined(studies)


@contextmanager
def naming_domain(domain: str) -> Iterator[None]:
    """Say in which domain an `InputError` arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {domain}: {error}") from error


def _refuse_idle_options(tables: Mapping[str, Table], options: DataOptions) -> None:
    names = [name for table in tables.values() for name in table.names]
    qualified = [f"{domain}:{name}" for domain, table in tables.items() for name in table.names]
    match(options.columns, names + qualified, "--columns")
    match(options.exclude, names + qualified, "--exclude")
    match([entry.rpartition("=")[0] or entry for entry in options.types], names + qualified, "--types")
    match([options.id] if options.id else [], names, "--id")
    match([options.unit] if options.unit else [], names, "--unit")
    refuse_idle_array(tables.values(), options)


def _own_options(options: DataOptions, domain: str, names: Sequence[str]) -> DataOptions:
    """The options without the entries that are meant for other files."""

    def own(entries: Sequence[str]) -> tuple[str, ...]:
        parts = split_entries(entries, [*names, *(f"{domain}:{name}" for name in names)])
        bare = (part if part in names else part.removeprefix(f"{domain}:") for part in parts)
        return tuple(part for part in bare if present([part], names, any_case=False))

    if options.columns and not own(options.columns):
        raise InputError(f"--columns names none of its columns. Add some, or '{domain}:*' for all of them.")
    declared = (entry.rpartition("=") for entry in options.types)
    return replace(
        options,
        columns=own(options.columns),
        exclude=own(options.exclude),
        types=tuple(f"{part}={kind}" for pattern, _, kind in declared for part in own([pattern or kind])),
        id=options.id if own([options.id or ""]) else None,
        unit=options.unit if own([options.unit or ""]) else None,
    )


def _joined(studies: Mapping[str, Study]) -> Study:
    uses = Counter(name for study in studies.values() for name in (*study.names, *study.left_out))

    def named(domain: str, name: str) -> str:
        return f"{domain}:{name}" if uses[name] > 1 else name

    columns = [
        replace(column, name=named(domain, column.name), domain=domain, heading=column.name)
        for domain, study in studies.items()
        for column in study.columns
    ]
    for name, times in Counter(column.name for column in columns).items():
        if times > 1:
            raise InputError(f"Two columns would both be called {name!r}. Rename one of them.")
    left_out = {named(domain, name): why for domain, study in studies.items() for name, why in study.left_out.items()}
    return replace(_stacked(studies), columns=tuple(columns), left_out=left_out)


def _stacked(studies: Mapping[str, Study]) -> Study:
    designs = [
        study.design if len(study.design.columns) else pd.DataFrame({"row": range(1, study.rows + 1)})
        for study in studies.values()
    ]
    design = pd.concat([part.astype(object) for part in designs], ignore_index=True)
    label = free_name("domain", design.columns)
    design.insert(0, label, np.repeat(np.array(list(studies), object), [study.rows for study in studies.values()]))
    return Study(
        tuple(column for study in studies.values() for column in study.columns),
        len(design),
        Stacked.of([study.matrix for study in studies.values()]),
        design=design,
        domain_column=label,
        notes=tuple(f"In {domain}: {note}" for domain, study in studies.items() for note in study.notes),
    )


def read_domain_like(data: Any, columns: Sequence[Column], options: DataOptions, domain: str | None) -> Study:
    """New rows of one of the fitted domains: the one named, or else the one whose columns they have."""
    domains: dict[str, list[Column]] = {}
    for column in columns:
        domains.setdefault(str(column.domain), []).append(column)
    if domain is not None and domain not in domains:
        raise InputError(f"There is no domain {domain!r}. {suggestion(domain, domains)}")
    table = table_like(data, options)
    have = {fold(name) for name in table.measurable}
    spelt = {
        name: [column.name if fold(column.name) in have else str(column.heading) for column in own]
        for name, own in domains.items()
    }
    domain = domain or _recognised(spelt, have)
    with naming_domain(domain):
        study = read_like(table, [replace(c, name=n) for c, n in zip(domains[domain], spelt[domain])], (), options)
    return _stacked({domain: replace(study, columns=tuple(domains[domain]))})


def _recognised(domains: Mapping[str, Sequence[str]], have: set[str]) -> str:
    """If no domain is complete, the nearest, whose reading then names what is absent."""
    needs = {domain: set(map(fold, names)) for domain, names in domains.items()}
    complete = [domain for domain in needs if needs[domain] <= have]
    widest = [domain for domain in complete if not any(needs[domain] < needs[other] for other in complete)]
    if len(widest) > 1:
        raise InputError(
            f"The new rows have all the columns of {listing(widest)}. Say which domain they are from, as in "
            f"--domain {widest[0]}."
        )
    nearest = widest[0] if widest else max(needs, key=lambda domain: len(needs[domain] & have))
    if not needs[nearest] & have:
        wanted = "; ".join(f"{domain} has {listing(names, 3)}" for domain, names in domains.items())
        raise InputError(f"The new rows have no column of any fitted domain ({wanted}). Give all columns of one.")
    return nearest
