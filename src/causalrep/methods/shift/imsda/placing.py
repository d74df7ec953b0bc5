"""Which domain's map each row is predicted under: a fitted one, one estimated from new rows, or a blend."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import softmax

from causalrep.core.estimate import Estimate
from causalrep.errors import listing
from causalrep.stats.variability import by_group
from causalrep.study import Study

# From fewer rows without labels, a domain's place is uncertain by more than a fifth of a spread.
FEWEST_ROWS = 30
NEGLIGIBLE = 1e-3


class Head(Protocol):
    """A predictor from the latents (rows, latents), the changing ones first, given their domain's map."""

    def known_map(self, domain: int) -> np.ndarray: ...

    def new_map(self, latents: np.ndarray) -> np.ndarray: ...

    def expected(self, latents: np.ndarray, domain_map: np.ndarray) -> np.ndarray: ...


class Placed(NamedTuple):
    known: dict[int, np.ndarray]  # a fitted domain's number -> row numbers
    new: dict[str, np.ndarray]
    astray: np.ndarray


def whereabouts(changing: np.ndarray, groups: np.ndarray, sources: list[int], domains: int) -> dict[str, np.ndarray]:
    """What the model keeps about the domains: which have a map, and where their changing latents lie."""
    rows = np.bincount(groups, minlength=domains)
    has_map = (rows >= FEWEST_ROWS) | (np.isin(np.arange(domains), sources) & (rows > 0))
    moments = np.ones((2, domains, changing.shape[1]))
    if changing.size:
        own = by_group(changing, groups)
        moments[:, : len(own.rows)] = own.means, own.spreads
    return {"domains.rows": rows * has_map, "domains.moments": moments}


def place(estimate: Estimate, study: Study, usable: np.ndarray) -> Placed:
    column, names = estimate.details["env"], estimate.details["domains"]
    numbers = {name: k for k, name in enumerate(names) if estimate.arrays["domains.rows"][k]}
    known, new, astray = {}, {}, usable.copy()
    if found := [name for name in study.design if name == column or name.casefold() == column.casefold()]:
        for label, rows in study.design.groupby(column if column in found else found[0], observed=True).indices.items():
            rows = rows[usable[rows]]
            if label in numbers and len(rows):
                known[numbers[label]], astray[rows] = rows, False
            elif len(rows) >= FEWEST_ROWS:
                new[str(label)], astray[rows] = rows, False
    return Placed(known, new, np.flatnonzero(astray))


def expected_in_place(head: Head, latents: np.ndarray, estimate: Estimate, study: Study) -> np.ndarray:
    """NaN in a row without any value."""
    placed = place(estimate, study, ~np.isnan(latents).any(1))
    expected = np.full((len(latents), len(estimate.details["classes"]) or 1), np.nan)
    for domain, rows in placed.known.items():
        expected[rows] = head.expected(latents[rows], head.known_map(domain))
    for rows in placed.new.values():
        expected[rows] = head.expected(latents[rows], head.new_map(latents[rows]))
    if len(placed.astray):
        expected[placed.astray] = _blended(head, latents[placed.astray], estimate)
    return expected


def _blended(head: Head, latents: np.ndarray, estimate: Estimate) -> np.ndarray:
    """The mean over the fitted domains, each weighted by how likely it is to have given the row's changing latents."""
    domains = np.flatnonzero(sizes := estimate.arrays["domains.rows"])
    means, spreads = estimate.arrays["domains.moments"]
    changing = latents[:, : means.shape[1]]
    evidence = [
        np.log(sizes[k]) - (((changing - means[k]) / spreads[k]) ** 2 / 2 + np.log(spreads[k])).sum(1) for k in domains
    ]
    chances = softmax(evidence, 0)
    chances[chances < NEGLIGIBLE * chances.max(0)] = 0
    total = np.zeros((len(latents), len(estimate.details["classes"]) or 1))
    for domain, chance in zip(domains.tolist(), chances / chances.sum(0)):
        if len(rows := np.flatnonzero(chance)):
            total[rows] += chance[rows, None] * head.expected(latents[rows], head.known_map(domain))
    return total


def cautions(estimate: Estimate, study: Study) -> list[str]:
    if "target" not in estimate.details:
        return []
    usable = np.concatenate([~np.isnan(chunk.values).all(1) for chunk in study.chunks()])
    placed, notes = place(estimate, study, usable), []
    if placed.new:
        notes.append(
            f"The fit did not see {listing(placed.new, 12)}, so each one's map was estimated from its rows here. "
            "Fitting again with these rows, without labels, adapts further."
        )
    if len(placed.astray):
        notes.append(
            f"Rows without a domain in {estimate.details['env']}, or from a new one of fewer than {FEWEST_ROWS} rows "
            f"({len(placed.astray):,}), were predicted as if from the fitted domains that they resemble. If they come "
            f"from a new domain that can be wrong: name it, and give {FEWEST_ROWS} or more of its rows."
        )
    return notes
