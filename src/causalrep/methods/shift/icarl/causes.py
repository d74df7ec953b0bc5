"""The search for the set of latents given which the target is invariant."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from causalrep.methods.shift.comparison import CLEAR
from causalrep.methods.shift.icarl.invariance import Invariance, Sample, invariance

Members = tuple[int, ...]

# Learnt latents are never exact, so with enough rows a test rejects every set. A drift up to this counts as none:
# it adds 2% to the variance of the target's noise.
NEGLIGIBLE_DRIFT = 0.15
# A latent matters if it tells this many nats a row about the target: as much as a negligible drift costs a binary one.
NEGLIGIBLE_NATS = 0.005
# Every set of so many latents is tried. Of more, so many sets of each size are followed downwards.
MOST_EXHAUSTED, BEAM = 6, 3
FEWEST_SEARCHED, MOST_ROWS = 4000, 24_000


@dataclass(frozen=True, eq=False)
class Choice:
    causes: Members
    tried: dict[Members, Invariance]
    candidates: list[Members]  # the sets without an idle member: the chosen one, then by their drift
    effects: Members  # the other latents that tell about the target, given the causes and the domain

    @property
    def is_invariant(self) -> bool:
        return is_invariant(self.tried[self.causes])

    @property
    def close(self) -> list[Members]:
        """The other candidates whose drift is negligible too, or within sampling error of the chosen one's."""
        chosen = self.tried[self.causes]
        return [other for other in self.candidates[1:] if is_level(self.tried[other], chosen)]


def choose_causes(sample: Sample, seed: int = 0, most_rows: int = MOST_ROWS) -> Choice:
    """The largest invariant set in which every latent matters or, if none is invariant, the least drifting one.

    How well a set predicts never ranks it: effects of the target predict best.
    """
    sample = searched(sample, seed, most_rows)
    tried = _search(sample)

    def figures(members: Members) -> Invariance:
        if members not in tried:
            tried[members] = invariance(sample, members)
        return tried[members]

    def pruned(members: Members) -> Members:
        """An idle latent leaves a set as invariant as it was, and is no cause."""
        least = min(_less_one(members), key=lambda smaller: figures(smaller).loss, default=None)
        is_idle = least is not None and figures(least).loss - figures(members).loss < NEGLIGIBLE_NATS
        return pruned(least) if least is not None and is_idle else members

    steadiest = sorted(tried, key=lambda members: tried[members].square)[: 2**MOST_EXHAUSTED]
    candidates = sorted({pruned(members) for members in steadiest}, key=lambda members: tried[members].square)
    invariant = [members for members in candidates if is_invariant(tried[members])]
    causes = max(invariant, key=len) if invariant else candidates[0]
    others = [members for members in candidates if members != causes]
    return Choice(causes, tried, [causes, *others], _effects(sample, causes))


def searched(sample: Sample, seed: int, most_rows: int = MOST_ROWS) -> Sample:
    """The rows on which invariance is tested. A fit costs the square of the number of classes."""
    if sample.has_classes:
        most_rows = max(most_rows * 9 // max(int(sample.y.max()) + 1, 3) ** 2, min(most_rows, FEWEST_SEARCHED))
    return sample.at_most(most_rows, seed)


def is_invariant(own: Invariance) -> bool:
    return own.bound(-CLEAR) <= NEGLIGIBLE_DRIFT


def is_level(other: Invariance, chosen: Invariance) -> bool:
    return is_invariant(other) or other.square - chosen.square <= CLEAR * np.hypot(other.error, chosen.error)


def _less_one(members: Members) -> list[Members]:
    return list(combinations(members, len(members) - 1)) if members else []


def _search(sample: Sample) -> dict[Members, Invariance]:
    count = sample.latents.shape[1]
    tried: dict[Members, Invariance] = {}
    level = [tuple(range(count))]
    while level:
        tried |= {members: invariance(sample, members) for members in level}
        followed = level if count <= MOST_EXHAUSTED else sorted(level, key=lambda own: tried[own].square)[:BEAM]
        level = sorted({smaller for members in followed for smaller in _less_one(members)})
    return tried


def _effects(sample: Sample, causes: Members) -> Members:
    """Within domains, since an effect that flips its sign between them can look idle when they are pooled."""
    others = [j for j in range(sample.latents.shape[1]) if j not in causes]
    nats = np.zeros(len(others))
    for domain in np.unique(sample.domains):
        z, y, _ = sample.take(sample.domains == domain)
        given = np.column_stack([np.ones(len(y)), z[:, causes]])
        marks = y[:, None] == np.unique(y)[1:] if sample.has_classes else np.column_stack([y, y**2])
        without, within = (_unexplained(basis, z[:, others]) for basis in (given, np.hstack([given, marks])))
        nats += len(y) * np.log(without / within) / 2 - CLEAR * marks.shape[1] / 2
    return tuple(j for j, own in zip(others, nats / len(sample.y)) if own > NEGLIGIBLE_NATS)


def _unexplained(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    return ((values - basis @ np.linalg.lstsq(basis, values)[0]) ** 2).mean(0) + 1e-12
