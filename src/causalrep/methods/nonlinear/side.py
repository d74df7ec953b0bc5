"""The side variable of `ivae` and `gcl`: domains, or a continuous one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor, nn

from causalrep.errors import InputError
from causalrep.methods.declaration import Options
from causalrep.study import Study
from causalrep.study.columns.cells import read_cells
from causalrep.study.columns.codes import outlying_code, refuse_code, without_given_codes
from causalrep.study.columns.kinds import PROBE
from causalrep.study.design.environments import environments
from causalrep.study.design.target import declared_type
from causalrep.study.design.times import read_times
from causalrep.study.selection import match
from causalrep.study.table import Table

# The checks cut a continuous side variable into bands of about this many rows.
ROWS_IN_A_BAND, MOST_BANDS = 200, 60


class Side(NamedTuple):
    rows: np.ndarray  # the rows that have it
    values: np.ndarray  # for those: a domain's number, or the variable's quantile in (-1, 1)
    groups: np.ndarray  # for those: the domain, or the band
    labels: list[str]  # of the groups
    notes: list[str]

    @property
    def domains(self) -> int:
        """Zero for a continuous variable."""
        return len(self.labels) if self.values.dtype.kind == "i" else 0


def read_side(study: Study, options: Options) -> Side:
    if (options.env is None) == (options.aux is None):
        raise InputError(
            f"The method {options.method} needs exactly one of --env (domains) and --aux (a continuous variable)."
        )
    if options.env:
        domains = environments(study, with_control=False)
        rows = np.flatnonzero(domains.groups >= 0)
        # Numbered by their first row, so that the labels' spelling does not matter.
        _, first, groups = np.unique(domains.groups[rows], return_index=True, return_inverse=True)
        groups = np.argsort(np.argsort(first))[groups]
        return Side(rows, groups, groups, [domains.names[k] for k in np.argsort(first)], domains.notes)
    (name,) = match([options.aux or ""], list(study.design.columns), "--aux")[:1]
    numbers, _ = without_given_codes(read_times(study.design[name]), options.missing)
    if declared := declared_type(name, study):
        if declared.is_nominal:
            raise InputError(f"--aux is a continuous variable, and {name!r} is nominal. Give it as --env.")
    elif _holds_numbers(study, name) and (code := outlying_code(numbers)) is not None:
        refuse_code(Table(study.design), code, [name], numbers)
    rows = np.flatnonzero(~np.isnan(numbers))
    if len(np.unique(numbers[rows])) < 2:
        raise InputError(f"The column {name!r} does not vary, so it tells nothing about the latents.")
    quantiles, bands = (
        (rankdata(numbers[rows]) - 0.5) / len(rows),
        int(np.clip(len(rows) // ROWS_IN_A_BAND, 2, MOST_BANDS)),
    )
    groups = np.unique((quantiles * bands).astype(int), return_inverse=True)[1]
    labels = [f"{name} from {numbers[rows][groups == band].min():.4g}" for band in range(groups.max() + 1)]
    notes = [f"Rows without {name} ({study.rows - len(rows):,}) were scored, but took no part in the fit."] * (
        len(rows) < study.rows
    )
    return Side(rows, (2 * quantiles - 1).astype(np.float32), groups, labels, notes)


def _holds_numbers(study: Study, name: str) -> bool:
    """Not dates or durations, which have no codes."""
    return not len(read_cells(Table(study.design.head(PROBE)), name).words)


class GivenSide(nn.Module):
    """Two numbers for each latent, as functions of the side variable: a table, or a piecewise linear curve."""

    def __init__(self, side: Side, latents: int) -> None:
        super().__init__()
        self.is_curve = not side.domains
        self.table = nn.Parameter(torch.zeros(side.domains or len(side.labels) + 1, 2, latents))

    def forward(self, values: Tensor) -> tuple[Tensor, ...]:
        if not self.is_curve:
            return self.table[values].unbind(1)
        place = (values + 1) / 2 * (len(self.table) - 1)
        below = place.long()
        return torch.lerp(self.table[below], self.table[below + 1], (place - below)[:, None, None]).unbind(1)
