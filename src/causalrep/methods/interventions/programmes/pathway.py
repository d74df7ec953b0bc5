"""From nested programmes to arrows, and to what each perturbation hits."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from causalrep.graph import Edge
from causalrep.measure.programmes.effects import Effects
from causalrep.measure.programmes.nested import LEVEL, OF_ITS_DUE, SMALLEST_EFFECT, Programmes, without_knock_down


def direct_effects(totals: np.ndarray) -> np.ndarray:
    """Return the effects [cause, effect] that no programme in between accounts for."""
    inverse = np.linalg.inv(totals)
    direct = np.eye(len(totals)) - inverse / inverse.diagonal()
    follows = (totals != 0) & ~np.eye(len(totals), dtype=bool)
    needed = follows & ~(follows @ follows)
    return np.where(needed | (follows & (np.abs(direct) > OF_ITS_DUE * np.maximum(np.abs(totals), 1))), direct, 0)


def links(direct: np.ndarray, names: Sequence[str]) -> list[Edge]:
    """Return an arrow for each direct effect, and one undirected link for two programmes that move each other."""
    return [
        Edge(names[a], names[b], directed=False, weight=float(direct[a, b]))
        if direct[b, a]
        else Edge(names[a], names[b], weight=float(direct[a, b]), oriented_by="nested effects")
        for a, b in np.argwhere(direct)
        if a < b or not direct[b, a]
    ]


def pushes(effects: Effects, programmes: Programmes, weights: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return each perturbation's direct effect (perturbations, programmes); zero where it has none.

    One that is too weak to show a programme of its own may still move another's. It must then do so beyond chance, by
    more than one gene, and with most of what it does.

    Args:
        effects: On the genes.
        programmes: Those found in them.
        weights: (genes, programmes) from effects on genes to effects on programmes.
        covariance: (programmes, programmes) of like cells' scores.
    """
    unmixing = np.linalg.inv(programmes.totals)
    direct = without_knock_down(effects.values) @ weights @ unmixing
    sizes = np.abs(direct) / np.sqrt((unmixing.T @ covariance @ unmixing).diagonal())
    is_clear = sizes > np.maximum(-ndtri(LEVEL / direct.size / 2) * effects.errors[:, None], 2 * SMALLEST_EFFECT)
    is_hit = is_clear & (sizes > sizes.max(1, keepdims=True) / 2)
    for programme, members in enumerate(programmes.members):
        is_hit[members] = np.arange(len(unmixing)) == programme
    return direct * is_hit
