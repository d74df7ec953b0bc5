"""Higher latents: traits above facets, and a general factor above traits."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from causalrep.measure.moments import positive_definite
from causalrep.measure.scales.count import SALIENT
from causalrep.measure.scales.factor_model import ONE_TRAIT
from causalrep.stats.factors import extract, oblique_varimax

# A common cause of two scales that correlate so well explains as much of each, and more than any other cause could.
CLOSE_PAIR = 0.6
# The customary limits of a practically significant loading, and of a residual correlation.
CLEAR_LOADING, LARGEST_RESIDUAL = 0.5, 0.1
# A member with this share of its variance in common is the common cause itself, which links then show.
SAME_VARIABLE = 0.85

Group = tuple[int, ...]


class Hierarchy(NamedTuple):
    """The given variables, followed by one higher latent for each group."""

    groups: tuple[Group, ...]
    correlations: np.ndarray  # (variables, variables); with its own higher latent, a variable's is its loading
    error: np.ndarray  # (variables, variables)

    @property
    def top(self) -> list[int]:
        """The variables that no higher latent stands for."""
        below = {member for group in self.groups for member in group}
        return [k for k in range(len(self.correlations)) if k not in below]


def find_groups(correlations: np.ndarray, traits: np.ndarray) -> tuple[Group, ...]:
    """Return the members of each higher latent, from the bottom up.

    Args:
        correlations: (scales, scales).
        traits: (scales,) the broad factor that each scale's items fall under.
    """
    none = np.zeros_like(correlations)
    groups = _held_together(correlations, traits, lambda block, loadings: True)
    while True:
        built = with_groups(correlations, none, groups)
        among = positive_definite(built.correlations[np.ix_(built.top, built.top)])
        values, vectors = np.linalg.eigh(among)
        components = (vectors * np.sqrt(values))[:, -max(int((values > 1).sum()), 1) :]
        homes = np.abs(components @ oblique_varimax(components)).argmax(1)
        if not (found := _held_together(among, homes, _is_one_thing)):
            return groups
        groups += tuple(tuple(built.top[k] for k in group) for group in found)


def with_groups(correlations: np.ndarray, error: np.ndarray, groups: tuple[Group, ...]) -> Hierarchy:
    """Return the moments with a latent added above each group, scored from its members as they are from items."""
    for group in groups:
        members = list(group)
        loadings = _loadings(correlations[np.ix_(members, members)])
        weights = np.zeros(len(correlations))
        weights[members] = loadings / (1 - loadings**2 + error.diagonal()[members])
        weights /= weights[members] @ loadings
        with_others = correlations @ weights
        own_error = weights @ (correlations + error) @ weights - 1
        with_others[members] = loadings
        correlations = np.block([[correlations, with_others[:, None]], [with_others, 1.0]])
        error = np.block([[error, (error @ weights)[:, None]], [error @ weights, max(own_error, 0.0)]])
    return Hierarchy(groups, correlations, error)


def _held_together(
    correlations: np.ndarray, homes: np.ndarray, is_enough: Callable[[np.ndarray, np.ndarray], bool]
) -> tuple[Group, ...]:
    """Those with one home, less the loosest until all load saliently and the rest `is_enough`."""
    found = []
    for members in (np.flatnonzero(homes == home) for home in np.unique(homes)):
        while len(members) > 1:
            block = correlations[np.ix_(members, members)]
            loadings = np.abs(_loadings(block))
            if loadings.min() > SALIENT and is_enough(block, loadings):
                found.append(tuple(members.tolist()))
                break
            members = np.delete(members, np.abs(block).sum(0).argmin())
    return tuple(sorted(found))


def _is_one_thing(block: np.ndarray, loadings: np.ndarray) -> bool:
    """Two or three variables fit a common cause whatever links them, so it must explain half of what they are.

    From four on, it is tested: no member may be the common cause itself, and none left with a salient residual.
    """
    if len(block) == 2:
        return bool(abs(block[0, 1]) > CLOSE_PAIR)
    residuals = np.abs(np.triu(np.abs(block) - np.outer(loadings, loadings), 1))
    fits = len(block) > 3 and residuals.max() < LARGEST_RESIDUAL and loadings.max() ** 2 < SAME_VARIABLE
    is_mostly_shared = np.median(loadings) > ONE_TRAIT and loadings.max() ** 2 < SAME_VARIABLE
    return bool(loadings.min() > (CLEAR_LOADING if fits or is_mostly_shared else ONE_TRAIT))


def _loadings(block: np.ndarray) -> np.ndarray:
    """On one factor. Those of a pair are taken to be equal."""
    k = len(block)
    if k == 2:
        loadings = np.sqrt(abs(block[0, 1])) * np.array([1, np.sign(block[0, 1]) or 1])
    else:
        loadings = extract(positive_definite(block), 1, np.full(k, 0.5), np.zeros(k), tolerance=1e-5).loadings[:, 0]
    return np.clip(loadings if loadings.sum() >= 0 else -loadings, -0.99, 0.99)
