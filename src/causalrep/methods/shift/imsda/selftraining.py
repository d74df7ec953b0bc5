"""Self-training: a row without a label is given one by the labelled rows, by the other rows and by its neighbours."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from causalrep.methods.shift.imsda.split import fit_classes

ROUNDS, NEIGHBOURS = 10, 8
# The weights that held-out labelled rows choose from. At 1, the neighbours would leave a row no say.
NEIGHBOUR_WEIGHTS, SHARE_WEIGHTS = (0.0, 0.25, 0.5, 0.75), (0.0, 0.25, 0.5, 0.75, 1.0)


class Weights(NamedTuple):
    neighbours: float  # their part in a row's probabilities
    shares: float  # how far, in logarithms, a domain's shares of the classes are moved to the labelled rows'


class Neighbourhoods:
    """The graph of nearest neighbours among the `rows` of one domain."""

    def __init__(self, rows: np.ndarray, z: np.ndarray) -> None:
        self.rows = rows
        near = kneighbors_graph(normalize(z[rows] - z[rows].mean(0)), min(NEIGHBOURS, len(rows) - 1))
        self.walk: sparse.csr_matrix = normalize(near + near.T, "l1")

    def smoothed(self, probabilities: np.ndarray, weight: float) -> np.ndarray:
        """Return the probabilities (rows, classes) after label propagation."""
        smooth = probabilities
        for _ in range(ROUNDS if weight else 0):
            smooth = (1 - weight) * probabilities + weight * (self.walk @ smooth)
        return smooth


def offsets_to(shares: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Return what must be added to the logits (rows, classes) for their probabilities to have these means."""
    offsets = np.zeros(len(shares))
    for _ in range(ROUNDS):
        offsets += np.log((shares + 1e-3) / (softmax(logits + offsets, 1).mean(0) + 1e-3))
    return offsets


def logit_scale(outputs: np.ndarray, y: np.ndarray) -> float:
    """Return the factor that turns held-out outputs (rows, classes) into the logits under which `y` is likeliest.

    The labels are smoothed by Laplace's rule of succession, so that it is finite where no row is mistaken.
    """
    rows, classes = outputs.shape
    labels = (rows * np.eye(classes)[y] + 1) / (rows + classes)
    loss = minimize_scalar(lambda log: -(labels * log_softmax(np.exp(log) * outputs, 1)).sum(), bounds=(-2, 6))
    return float(np.exp(loss.x))


def choose_weights(
    held_out: Sequence[Neighbourhoods], logits: np.ndarray, given: np.ndarray, share_weights: Sequence[float] = (0.0,)
) -> Weights:
    """Return the weights that label the held-out domains best, and the smallest of equally good ones.

    `logits` (rows, classes) come from fits without the row's domain. `given` are the labels, one-hot.
    """
    right = dict.fromkeys((Weights(*pair) for pair in product(NEIGHBOUR_WEIGHTS, share_weights)), 0)
    for domain in held_out:
        own, labels = logits[domain.rows], given[domain.rows]
        others = given.sum(0) - labels.sum(0)
        offsets = offsets_to(others / others.sum(), own)
        for weights in right:
            probabilities = domain.smoothed(softmax(own + weights.shares * offsets, 1), weights.neighbours)
            right[weights] += int((probabilities.argmax(1) == labels.argmax(1)).sum())
    return max(right, key=right.__getitem__)


def surest(probabilities: np.ndarray, share: float) -> np.ndarray:
    """Return one-hot labels (rows, classes) for the surest `share` of each class's rows, and zero for the rest."""
    labels, chosen = np.where(probabilities.any(1), probabilities.argmax(1), -1), np.zeros_like(probabilities)
    for label in np.unique(labels[labels >= 0]):
        rows = np.flatnonzero(labels == label)
        order = np.argsort(-probabilities[rows, label], kind="stable")
        chosen[rows[order[: int(np.ceil(share * len(rows)))]], label] = 1
    return chosen


def label_linearly(
    z: np.ndarray,
    given: np.ndarray,
    groups: np.ndarray,
    shifts: np.ndarray,
    unlabelled: Sequence[Neighbourhoods],
    weights: Weights,
) -> np.ndarray:
    """Return `given` (rows, classes) with probabilities for the unlabelled domains, from shifted Gaussian classes."""
    classes = fit_classes(z, given, groups, len(shifts))[0]
    probabilities, used = given.copy(), given.copy()
    for done in range(ROUNDS):
        for domain in unlabelled:
            evidence = classes.evidence(z[domain.rows] - shifts[groups[domain.rows[0]]])
            probabilities[domain.rows] = domain.smoothed(softmax(evidence, 1), weights.neighbours)
            used[domain.rows] = surest(probabilities[domain.rows], (done + 1) / ROUNDS)
        classes, shifts = fit_classes(z, used, groups, len(shifts))
    return probabilities


def label_jointly(
    given: np.ndarray,
    unlabelled: Sequence[Neighbourhoods],
    logits: np.ndarray,
    left_out: Callable[[np.ndarray], np.ndarray],
    weights: Weights,
) -> np.ndarray:
    """Return `given` (rows, classes) with soft labels for the unlabelled domains, starting from these `logits`.

    From the labels so far, `left_out` gives each row's logits without its own label, so no mistake confirms itself.
    """
    labels, shares = given.copy(), given.sum(0) / given.sum()
    first = (logits[domain.rows] for domain in unlabelled)
    # Left free, large classes grow with every round. So the rounds decide which rows a class gets, and not how many.
    fixed = [softmax(own + weights.shares * offsets_to(shares, own), 1).mean(0) for own in first]
    for _ in range(ROUNDS):
        for domain, own_shares in zip(unlabelled, fixed):
            own = logits[domain.rows]
            balanced = softmax(own + offsets_to(own_shares, own), 1)
            labels[domain.rows] = normalize(domain.smoothed(balanced, weights.neighbours) ** 2 * (shares > 0), "l1")
        logits = left_out(labels)
    return labels
