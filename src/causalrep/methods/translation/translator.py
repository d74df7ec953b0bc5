"""What the models for pictures and for tables have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from causalrep.errors import InputError, listing
from causalrep.methods.declaration import Options
from causalrep.nn.trainer import held_out_mask
from causalrep.study import Study
from causalrep.study.design.environments import environments
from causalrep.study.study import CHUNK_CELLS

SPARSITY = 0.1  # by default, as in the paper
# A row without a label is tried in every domain, and a sheet shows them all.
MOST_DOMAINS = 30
FEWEST_ROWS = 50  # in a domain, so that five are held out
BATCH = 256


class Domains(NamedTuple):
    column: str
    names: list[str]
    groups: np.ndarray  # (rows,) each row's place in `names`; -1 where it takes no part
    held_out: np.ndarray  # (rows,) a tenth of each domain
    notes: list[str]

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.groups[self.groups >= 0], minlength=len(self.names))


def read_domains(study: Study, options: Options) -> Domains:
    """Rows with gaps take no part."""
    found = environments(study, with_control=False)
    if len(found.names) > MOST_DOMAINS:
        raise InputError(
            f"--env {options.env} has {len(found.names):,} domains, and translate takes at most {MOST_DOMAINS}. "
            "Join similar ones, or leave some out."
        )
    complete = np.concatenate([~np.isnan(chunk.values).any(1) for chunk in study.chunks()]) if study.columns else True
    domains = Domains(
        study.roles.env,
        found.names,
        np.where(complete, found.groups, -1),
        np.zeros(study.rows, bool),
        found.notes,
    )
    if small := [f"{name} ({size})" for name, size in zip(found.names, domains.sizes) if size < FEWEST_ROWS]:
        raise InputError(
            f"The method translate needs {FEWEST_ROWS} rows without a gap in each domain, and there are fewer in "
            f"{listing(small)}. Join them to another domain, or leave them out."
        )
    for k, size in enumerate(domains.sizes):
        domains.held_out[domains.groups == k] = held_out_mask(
            size, options.seed, units=study.units_of(domains.groups == k)
        )
    return domains


def sparsity_of(options: Options) -> float:
    return SPARSITY if options.sparsity is None else options.sparsity


class Translator(ABC):
    """A fitted model. Rows `x` are a table's values or the bytes of pictures; domains are numbers, one for each row."""

    changing: int  # so many of the latents, the first ones

    @abstractmethod
    def evidence(self, x: np.ndarray) -> np.ndarray:
        """The log density (rows, domains) of each row in each domain, up to a constant for the row."""

    @abstractmethod
    def latents(self, x: np.ndarray, source: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """(rows, latents). With `rng`, a draw from what the row leaves possible, and otherwise the best guess."""

    @abstractmethod
    def translate(self, x: np.ndarray, source: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The rows as they would be in the target domain."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """New rows (count, domains, ...) that share their noise across the domains."""

    def sources(self, x: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The `known` domains, and the likeliest one where that is -1."""
        source = known.copy()
        if (unknown := known < 0).any():
            source[unknown] = np.nan_to_num(self.evidence(x[unknown])).argmax(1)
        return source


def rows_of(study: Study, rows: np.ndarray) -> np.ndarray:
    if study.pictures is not None:
        return study.pictures[rows]
    return study.take(rows).to_array()


def batches(study: Study) -> Iterator[np.ndarray]:
    return spans(study.rows, BATCH if study.pictures is not None else max(BATCH, CHUNK_CELLS // len(study.columns)))


def spans(count: int, size: int = BATCH) -> Iterator[np.ndarray]:
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))


def some_of_each(domains: Domains, among: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """The numbers of up to `most` rows in all, with an equal allowance for each domain."""
    members = (np.flatnonzero(among & (domains.groups == k)) for k in range(len(domains.names)))
    return np.concatenate([np.sort(rng.permutation(rows)[: most // len(domains.names)]) for rows in members])
