"""Step 4: two partial pure children for each shared latent, chosen jointly.

Their rows of the joint mixing matrix are proportional, and the rows of all latents are triangular in the causal order.
Candidates are weighed by their Bayes factor against rows that point anywhere, not by their p-value: an imprecise row
is proportional to everything.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.special import chdtri, gammaln, logsumexp

from causalrep.methods.unpaired.joint import JointMixing

# The test only has to let the true pairs through; the Bayes factor chooses.
LEVEL = 1e-4
# In standard errors: a row this long has a direction, and an entry this large is not zero.
CLEAR = 5
# Each row is tried with those nearest in direction, and the search keeps this many pairs and partial orders.
NEIGHBOURS, MOST_PAIRS, BEAM = 5, 400, 20
# Columns that are exact multiples of each other would have a difference without any error.
LEAST_VARIANCE = 1e-8
# The prior odds that a latent lacks two pure children, which the model assumes it has.
ODDS_OF_NONE = 0.1


class Pairs(NamedTuple):
    """Pairs of columns with proportional rows."""

    columns: np.ndarray  # (pairs, 2)
    direction: np.ndarray  # (pairs, shared), of length about one
    covariance: np.ndarray  # (pairs, shared, shared)
    evidence: np.ndarray  # (pairs,): the log Bayes factor, shared out over all the pairs that could have been chosen


class Choice(NamedTuple):
    """One latent: the source that is its own noise, and its total effects from the sources before it."""

    source: int
    columns: tuple[int, int]
    direction: np.ndarray
    covariance: np.ndarray
    probability: float  # a posteriori, that its pure children have this direction


def choose(joint: JointMixing) -> list[Choice]:
    """Return the latents in a causal order, or none unless each has a pair that is more likely real than chance."""
    if (size := joint.matrix.shape[1]) < 2 or (pairs := _proportional_pairs(joint)) is None:
        return []
    beam: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    for _ in range(size):
        best: dict[frozenset[int], tuple[float, tuple[int, ...]]] = {}
        for total, order in beam:
            for source in sorted(set(range(size)) - set(order)):
                longer = (total + _evidence(pairs, order, source).max(), (*order, source))
                if longer[0] > best.get(frozenset(longer[1]), (-np.inf,))[0]:
                    best[frozenset(longer[1])] = longer
        if not best:
            return []
        beam = sorted(best.values(), reverse=True)[:BEAM]
    order = beam[0][1]
    choices = [_choice(pairs, order[:k], source) for k, source in enumerate(order)]
    return choices if all(choice.probability >= 0.5 for choice in choices) else []


def _proportional_pairs(joint: JointMixing) -> Pairs | None:
    lengths = np.linalg.norm(joint.matrix, axis=1)
    errors = np.array([np.trace(joint.covariance(v, v)) for v in range(len(lengths))])
    clear = np.flatnonzero(lengths**2 > CLEAR**2 * np.maximum(errors, LEAST_VARIANCE))
    units = joint.matrix[clear] / lengths[clear, None]
    near = {
        (min(v, w), max(v, w))
        for v, unit in zip(clear, units)
        for w in clear[np.argsort(-np.abs(units @ unit))[: NEIGHBOURS + 1]]
        if v != w
    }
    found = [(pair, *merged) for pair in sorted(near) if (merged := _merged(joint, int(pair[0]), int(pair[1])))]
    if not found:
        return None
    pairs = Pairs(*map(np.array, zip(*found)))
    # The pairs with the most zeros are kept first, since the order has to start from them.
    kept = np.argsort(-pairs.evidence - _zeros(pairs).sum(1), kind="stable")[:MOST_PAIRS]
    pairs = Pairs(*(field[kept] for field in pairs))
    choices = len(clear) * (len(clear) - 1) / 2
    return pairs._replace(evidence=pairs.evidence + _third_children(pairs, len(clear)) - np.log(choices))


def _third_children(pairs: Pairs, columns: int) -> np.ndarray:
    """What each pair gains from a further column that is proportional to both, as coincidences seldom have."""
    places = np.unique(pairs.columns, return_inverse=True)[1].reshape(-1, 2).T
    between = np.full((places.max() + 1,) * 2, -np.inf)
    between[places[0], places[1]] = between[places[1], places[0]] = pairs.evidence
    third = logsumexp(np.minimum(between[places[0]], between[places[1]]), axis=1)
    return np.logaddexp(0, third - np.log(columns))  # at even prior odds of a third child


def _merged(joint: JointMixing, v: int, w: int) -> tuple[np.ndarray, np.ndarray, float] | None:
    """The common direction of two rows, its covariance and their log Bayes factor, unless they differ."""
    a, b = joint.matrix[v], joint.matrix[w]
    size, scale_a, scale_b = len(a), np.linalg.norm(a), np.copysign(np.linalg.norm(b), a @ b)
    middle = a / scale_a + b / scale_b
    across = null_space(middle[None])
    own, other, both = (
        across.T @ joint.covariance(i, j) @ across / scale
        for i, j, scale in ((v, v, scale_a**2), (w, w, scale_b**2), (v, w, scale_a * scale_b))
    )
    gap, variance = (
        across.T @ (a / scale_a - b / scale_b),
        own + other - both - both.T + LEAST_VARIANCE * np.eye(size - 1),
    )
    statistic = gap @ np.linalg.solve(variance, gap)
    if statistic > chdtri(size - 1, LEVEL):
        return None
    gain = (own - both) @ np.linalg.inv(variance)
    direction = a / scale_a - across @ gain @ gap
    covariance = across @ (own - gain @ (own - both).T) @ across.T + LEAST_VARIANCE * np.eye(size)
    half_sphere = size / 2 * np.log(np.pi) - gammaln(size / 2)
    return direction, covariance, half_sphere - (statistic + np.linalg.slogdet(2 * np.pi * variance)[1]) / 2


def _zeros(pairs: Pairs) -> np.ndarray:
    """What each entry (pairs, shared) gains from even odds of being zero, as it is for a latent that is no ancestor."""
    variances = pairs.covariance.diagonal(0, 1, 2)
    at_zero = -(pairs.direction**2 / variances + np.log(variances * variances.shape[1])) / 2
    return np.logaddexp(at_zero, 0) - np.log(2)


def _evidence(pairs: Pairs, before: tuple[int, ...], source: int) -> np.ndarray:
    """For each pair, that it belongs to the latent of `source`, when only the sources `before` can reach that."""
    size = pairs.direction.shape[1]
    later = np.setdiff1d(np.arange(size), [*before, source])
    stray, covariance = pairs.direction[:, later], pairs.covariance[:, later][:, :, later]
    statistic = (stray * np.linalg.solve(covariance, stray[..., None])[..., 0]).sum(1)
    evidence = pairs.evidence - (statistic + np.linalg.slogdet(covariance * size)[1]) / 2
    possible = pairs.direction[:, source] ** 2 > CLEAR**2 * pairs.covariance[:, source, source]
    possible &= statistic <= chdtri(max(len(later), 1), LEVEL)
    return np.where(possible, evidence + _zeros(pairs)[:, list(before)].sum(1), -np.inf)


def _choice(pairs: Pairs, before: tuple[int, ...], source: int) -> Choice:
    evidence, size = _evidence(pairs, before, source), pairs.direction.shape[1]
    best = int(evidence.argmax())
    direction, covariance = pairs.direction[best], pairs.covariance[best]
    gaps = pairs.direction * np.sign(pairs.direction @ direction)[:, None] - direction
    gaps -= np.outer(gaps @ direction, direction) / (direction @ direction)
    distances = (gaps * np.linalg.solve(pairs.covariance + covariance, gaps[..., None])[..., 0]).sum(1)
    agreeing = logsumexp(evidence[distances < chdtri(size - 1, LEVEL)])
    probability = np.exp(agreeing - np.logaddexp(logsumexp(evidence), np.log(ODDS_OF_NONE)))
    later = np.setdiff1d(np.arange(size), [*before, source])
    gain = covariance[:, later] @ np.linalg.inv(covariance[np.ix_(later, later)])
    direction, covariance = direction - gain @ direction[later], covariance - gain @ covariance[later]
    first, second = pairs.columns[best]
    return Choice(source, (int(first), int(second)), direction, covariance, float(probability))
