"""The domains that a translator is fitted to, and their held-out rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from causalrep.errors import InputError, listing
from causalrep.nn.trainer import held_out_mask
from causalrep.study import Study
from causalrep.study.design.environments import environments

# A row without a label is tried in every domain, and a sheet shows them all.
MOST_DOMAINS = 30
FEWEST_ROWS = 50  # in a domain, so that five are held out


class Domains(NamedTuple):
    column: str
    names: list[str]
    groups: np.ndarray  # (rows,) each row's place in `names`; -1 where it takes no part
    held_out: np.ndarray  # (rows,) a tenth of each domain
    notes: list[str]

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.groups[self.groups >= 0], minlength=len(self.names))


def read_domains(study: Study, seed: int) -> Domains:
    """Rows with gaps take no part."""
    found = environments(study, with_control=False)
    if len(found.names) > MOST_DOMAINS:
        raise InputError(
            f"--env {study.roles.env} has {len(found.names):,} domains, and translate takes at most {MOST_DOMAINS}. "
            "Join similar ones, or leave some out."
        )
    complete = np.concatenate([~np.isnan(chunk.values).any(1) for chunk in study.chunks()]) if study.columns else True
    domains = Domains(
        str(study.roles.env), found.names, np.where(complete, found.groups, -1), np.zeros(study.rows, bool), found.notes
    )
    if small := [f"{name} ({size})" for name, size in zip(found.names, domains.sizes) if size < FEWEST_ROWS]:
        raise InputError(
            f"The method translate needs {FEWEST_ROWS} rows without a gap in each domain, and there are fewer in "
            f"{listing(small)}. Join them to another domain, or leave them out."
        )
    for k, size in enumerate(domains.sizes):
        domains.held_out[domains.groups == k] = held_out_mask(size, seed, units=study.units_of(domains.groups == k))
    return domains


def some_of_each(domains: Domains, among: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """The numbers of up to `most` rows in all, with an equal allowance for each domain."""
    members = (np.flatnonzero(among & (domains.groups == k)) for k in range(len(domains.names)))
    return np.concatenate([np.sort(rng.permutation(rows)[: most // len(domains.names)]) for rows in members])
