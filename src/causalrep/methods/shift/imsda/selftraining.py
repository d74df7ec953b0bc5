"""Self-training: a row without a label is given one by the labelled rows, by the other rows and by its neighbours."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from causalrep.methods.shift.imsda.split import fit_classes

ROUNDS, NEIGHBOURS = 10, 8
# The neighbours' part in a row's chances. Gaussian classes are surer of themselves, so it takes more to move them.
TRUST, LINEAR_TRUST = 0.5, 0.8
# Self-training drifts towards large classes, and a domain may also truly have other shares. So a domain's shares are
# pulled this part of the way, in logarithms, towards those of the labelled rows.
BALANCE = 0.5


class Unlabelled:
    """One domain's rows without any label."""

    def __init__(self, rows: np.ndarray, z: np.ndarray) -> None:
        self.rows = rows
        near = kneighbors_graph(normalize(z[rows] - z[rows].mean(0)), min(NEIGHBOURS, len(rows) - 1))
        self.walk: sparse.csr_matrix = normalize(near + near.T, "l1")

    def smoothed(self, chances: np.ndarray, trust: float) -> np.ndarray:
        spread = chances
        for _ in range(ROUNDS):
            spread = (1 - trust) * chances + trust * (self.walk @ spread)
        return spread


def balanced(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Chances (rows, classes) with their means moved towards `shares`."""
    lift = np.zeros(len(shares))
    for _ in range(ROUNDS):
        lift += np.log((shares + 1e-3) / (softmax(logits + lift, 1).mean(0) + 1e-3))
    return softmax(logits + BALANCE * lift, 1)


def surest(chances: np.ndarray, share: float) -> np.ndarray:
    """One-hot labels (rows, classes) for the surest `share` of each class's rows, and zero for the rest."""
    labels, chosen = np.where(chances.any(1), chances.argmax(1), -1), np.zeros_like(chances)
    for label in np.unique(labels[labels >= 0]):
        rows = np.flatnonzero(labels == label)
        chosen[rows[np.argsort(-chances[rows, label], kind="stable")[: int(np.ceil(share * len(rows)))]], label] = 1
    return chosen


def label_linearly(
    z: np.ndarray, given: np.ndarray, groups: np.ndarray, shifts: np.ndarray, unlabelled: list[Unlabelled]
) -> np.ndarray:
    """`given` (rows, classes) with chances for the unlabelled domains, from Gaussian classes and their shifts."""
    classes = fit_classes(z, given, groups, len(shifts))[0]
    chances, used = given.copy(), given.copy()
    for done in range(ROUNDS if unlabelled else 0):
        for domain in unlabelled:
            evidence = classes.evidence(z[domain.rows] - shifts[groups[domain.rows[0]]])
            chances[domain.rows] = domain.smoothed(softmax(evidence, 1), LINEAR_TRUST)
            used[domain.rows] = surest(chances[domain.rows], (done + 1) / ROUNDS)
        classes, shifts = fit_classes(z, used, groups, len(shifts))
    return chances


def label_jointly(
    given: np.ndarray, unlabelled: list[Unlabelled], logits: np.ndarray, judge: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """`given` (rows, classes) with soft labels for the unlabelled domains, starting from the labelled rows' `logits`.

    From the labels so far, `judge` gives each row's logits without its own label, so that no mistake confirms itself.
    """
    labels, shares = given.copy(), given.sum(0) / given.sum()
    for _ in range(ROUNDS):
        for domain in unlabelled:
            chances = domain.smoothed(balanced(logits[domain.rows], shares), TRUST)
            labels[domain.rows] = normalize(chances**2 * (shares > 0), "l1")
        logits = judge(labels)
    return labels
