"""Programmes from nested effects (after Markowetz et al. 2005).

A perturbation moves its own programme and every one below it. So those at the bottom move one programme alone, and
once its genes are taken out of the others' effects, the next are at the bottom.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from causalrep.measure.programmes.effects import Effects, discoveries, median_slopes

LEVEL = 0.05
# One gene is a knock-down, and two may be neighbours on a chromosome.
FEWEST_GENES = 3
# In a gene's standard deviations: half of a small effect.
SMALLEST_EFFECT = 0.1
# Two effects are parallel, and what is left of one is a detail, if this share of its square is in common.
IN_COMMON = 0.8
# A whole programme follows if this share of its genes does, each by at least a third of its due.
MOST_GENES, OF_ITS_DUE = 3 / 4, 1 / 3
# In standard errors. Of genes that should move by less, too many would fall short or follow by chance.
VISIBLE = 2.0


class Programmes(NamedTuple):
    """Sets of genes that move together, and which moves when another does."""

    loadings: np.ndarray  # (programmes, genes) the effect of its own perturbations on its own genes
    members: list[list[int]]  # the perturbations that each was found in
    totals: np.ndarray  # (programmes, programmes) [cause, effect]: zero where the lower one does not follow
    errors: np.ndarray  # (programmes,) the standard error of each of its loadings

    def in_order(self) -> Programmes:
        """Return them with the strongest first, each rising with most of its genes."""
        order = np.argsort(-(self.loadings**2).sum(1), kind="stable")
        signs = np.where(self.loadings[order].sum(1) < 0, -1.0, 1.0)
        totals = self.totals[np.ix_(order, order)] * np.outer(signs, signs)
        return Programmes(
            self.loadings[order] * signs[:, None], [self.members[k] for k in order], totals, self.errors[order]
        )


def find_programmes(effects: Effects) -> Programmes:
    """Return the programmes of the perturbations that move several genes."""
    groups = _parallel(effects.values, effects.errors)
    values, errors = _pooled(effects, groups)
    left, whole = values.copy(), _energies(values, errors)
    waiting, found, loadings, totals = list(range(len(groups))), list[int](), [], []
    in_loops: list[int] = []
    while waiting := [g for g in waiting if _is_own_programme(left[g], errors[g], whole[g])]:
        lines = np.array([left[g] * moved_genes(left[g], errors[g]) for g in waiting])
        above = np.array([following(left[waiting], errors[waiting], line) != 0 for line in lines]).T
        sizes = np.count_nonzero(lines, axis=1)
        above &= ~above.T | (sizes[:, None] > sizes)
        lowest = min(range(len(waiting)), key=lambda k: (above[k].sum(), sizes[k]))
        found.append(waiting.pop(lowest))
        line, rows = lines[lowest], waiting + in_loops
        for other in waiting:
            if (theirs := _fed_back(line, errors[found[-1]], left[other], errors[other])).any():
                left[found[-1]], line = line * theirs, line * ~theirs
                in_loops.append(found[-1])
                break
        totals.append(np.zeros(len(groups)))
        totals[-1][rows] = following(left[rows], errors[rows], line)
        left[rows] -= totals[-1][rows, None] * line
        # On the lower programme's genes, what is left has that programme's error too.
        doubt = np.hypot(errors, totals[-1] * errors[found[-1]])[:, None] * (totals[-1][:, None] * line != 0)
        left[np.abs(left) < 3 * doubt] = 0
        loadings.append(line)
    among = np.reshape(totals, (len(found), len(groups)))[:, found].T + np.eye(len(found))
    return Programmes(
        np.reshape(loadings, (len(found), values.shape[1])), [groups[g] for g in found], among, errors[found]
    )


def shared_effects(effects: Effects) -> Programmes:
    """Return the effect of each group of parallel perturbations, in no order: for columns that overlap too much."""
    groups = _parallel(effects.values, effects.errors)
    values, errors = _pooled(effects, groups)
    loadings = values * np.reshape([moved_genes(*own) for own in zip(values, errors)], values.shape)
    return Programmes(loadings, groups, np.eye(len(groups)), errors)


def moved_genes(values: np.ndarray, error: float) -> np.ndarray:
    """Return which genes move, at a false discovery rate of 5% and by enough to matter."""
    return discoveries(values[None] / error)[0] & (np.abs(values) >= SMALLEST_EFFECT)


def without_knock_down(values: np.ndarray) -> np.ndarray:
    """Return the effects with each row's largest, which may be on the gene knocked down, cut to the next largest."""
    limits = np.sort(np.abs(values), axis=1)[:, -2:-1]
    return np.clip(values, -limits, limits)


def following(values: np.ndarray, errors: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Return by how much a programme moves in each row of effects; zero where it does not, or only some genes do.

    Three quarters of it must follow in proportion.
    """
    genes = np.flatnonzero(line)
    values, line = values[:, genes], line[genes]
    slopes = median_slopes(values, line)
    due = slopes[:, None] * line
    is_visible = np.median(np.abs(due), axis=1) > VISIBLE * errors
    share = np.average(values * due > OF_ITS_DUE * due**2, axis=1, weights=np.abs(line))
    return np.where(is_visible & (share > MOST_GENES), slopes, 0.0)


def _fed_back(line: np.ndarray, error: float, other: np.ndarray, other_error: float) -> np.ndarray:
    """The genes of `line` that are the other perturbation's own programme, if the two programmes move each other.

    Then both move the same genes, which fall into two sets with a ratio each. In a stable loop, a perturbation has
    the larger share in its own.
    """
    genes, theirs = np.flatnonzero(line), np.zeros(len(line), bool)
    if _energies(other * (line == 0), other_error) > (1 - IN_COMMON) * _energies(other, other_error):
        return theirs
    own, their = line[genes], other[genes]
    is_theirs = np.abs(their / own) > np.linalg.norm(their) / np.linalg.norm(own)
    if min(is_theirs.sum(), (~is_theirs).sum()) < FEWEST_GENES:
        return theirs
    there = following(their[None], np.array([other_error]), own * ~is_theirs)[0]
    back = following(own[None], np.array([error]), their * is_theirs)[0]
    misses = np.where(is_theirs, own - back * their, their - there * own)
    is_exact = np.mean(np.abs(misses) < VISIBLE * np.hypot(error, other_error)) > MOST_GENES
    theirs[genes] = is_theirs & is_exact & (0 < abs(there * back) < OF_ITS_DUE)
    return theirs


def _clear_genes(values: np.ndarray, errors: np.ndarray | float) -> np.ndarray:
    """How many genes each row moves beyond doubt."""
    limit = np.maximum(-ndtri(LEVEL / values.shape[-1] / 2) * np.asarray(errors)[..., None], SMALLEST_EFFECT)
    return (np.abs(values) > limit).sum(-1)


def _energies(values: np.ndarray, errors: np.ndarray | float) -> np.ndarray:
    """Each row's squared length without the noise, and without its largest gene, which may be the one knocked down."""
    squares = np.where(np.abs(values) > 3 * np.asarray(errors)[..., None], values**2, 0)
    return squares.sum(-1) - squares.max(-1, initial=0)


def unexplained(effects: Effects, programmes: Programmes) -> np.ndarray:
    """Return the share of each perturbation's effect that lies outside the programmes; zero if few genes show it."""
    shares, active = np.zeros(len(effects.values)), _clear_genes(effects.values, effects.errors) >= FEWEST_GENES
    values, errors = effects.values[active], effects.errors[active]
    amounts = values @ np.linalg.pinv(programmes.loadings)
    left = values - amounts @ programmes.loadings
    doubt = np.hypot(errors, np.linalg.norm(amounts * programmes.errors, axis=1))
    is_clear = _clear_genes(left, doubt) >= FEWEST_GENES
    shares[active] = is_clear * _energies(left, doubt) / np.maximum(_energies(values, errors), 1e-12)
    return shares


def _is_own_programme(left: np.ndarray, error: float, whole: float) -> bool:
    return bool(_clear_genes(left, error) >= FEWEST_GENES and _energies(left, error) > (1 - IN_COMMON) / 2 * whole)


def _parallel(values: np.ndarray, errors: np.ndarray) -> list[list[int]]:
    """The active perturbations in groups, each around its strongest."""
    active = np.flatnonzero(_clear_genes(values, errors) >= FEWEST_GENES)
    clipped = without_knock_down(values[active])
    genes = (np.abs(clipped) > 3 * errors[active, None]).astype(np.float32)
    groups: list[list[int]] = []
    for k in np.argsort(-_energies(clipped, errors[active]) / errors[active] ** 2, kind="stable"):
        leads = [group[0] for group in groups]
        either = np.maximum(genes[leads], genes[k])
        own = np.maximum(either @ clipped[k] ** 2 - either.sum(1) * errors[active[k]] ** 2, 1e-12)
        theirs = np.maximum((either * clipped[leads] ** 2).sum(1) - either.sum(1) * errors[active[leads]] ** 2, 1e-12)
        cross = (either * clipped[leads]) @ clipped[k]
        common = cross**2 / own / theirs
        if len(leads) and common.max() > IN_COMMON:
            groups[common.argmax()].append(k)
        else:
            groups.append([k])
    return [active[group].tolist() for group in groups]


def _pooled(effects: Effects, groups: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Each group's effect at the strength of its first member, and its standard error."""
    values, errors = np.zeros((len(groups), effects.values.shape[1])), np.zeros(len(groups))
    for k, group in enumerate(groups):
        own, noise = effects.values[group], effects.errors[group]
        strengths = median_slopes(own, own[0] * moved_genes(own[0], noise[0]))
        weights = strengths / noise**2
        values[k], errors[k] = weights @ own / (weights @ strengths), (weights @ strengths) ** -0.5
    return values, errors
