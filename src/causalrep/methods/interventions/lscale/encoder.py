"""The steps of LSCALE-I: a causal order, the ancestors of each latent, and the unmixing that hard cuts allow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causalrep.methods.interventions.lscale.sinks import Sink, Subspace
from causalrep.stats import Test

# The probability of taking an unrelated latent for an ancestor. Under hard interventions targeted ancestors are only
# candidates for parents, so a false one costs little, while a missed one stays mixed into the latent.
ANCESTOR_LEVEL, CANDIDATE_LEVEL = 0.001, 0.2
# A false sink can fit as well as a true one, and show only in what it leaves. So a few orders are followed at once,
# of those within so many penalties of the best.
BEAM, MARGIN = 4, 5


class Ordered(NamedTuple):
    """Latents in a causal order, each known up to a mixture with those before it."""

    spaces: list[Subspace]  # of each latent and those before it
    sinks: list[Sink]  # each latent, as the sink of its space

    @property
    def encoder(self) -> np.ndarray:
        return np.array([space.basis @ sink.direction for space, sink in zip(self.spaces, self.sinks)])

    @property
    def misfit(self) -> Test:
        return Test.chi_square(*np.sum([sink.misfit[:2] for sink in self.sinks], axis=0))


class Ancestry(NamedTuple):
    above: np.ndarray  # [descendant, ancestor]
    encoder: np.ndarray  # mixes each latent with its ancestors only and, under hard interventions, not at all
    agreement: np.ndarray  # each latent's least correlation with its versions in other orders that fit


def causal_order(parts: Sequence[np.ndarray], active: Sequence[int], design_effect: float = 1.0) -> Ordered:
    """Find a sink, take it out, and repeat. `parts` are the environments' rows, the white control first."""
    size, rows = parts[0].shape[1], sum(map(len, parts))
    # The design is one intervention a latent. To leave a latent without one must save as much as two parameters cost.
    penalty = 2 * np.log(rows)

    def cost(path: Ordered) -> float:
        space, sink = path.spaces[0], path.sinks[0]
        short = max(space.size - 1 - len(space.environments) + len(sink.environments), 0)
        return penalty * short + sum(own.excess + penalty * (not own.environments) for own in path.sinks)

    paths = [Ordered([], [])]
    for _ in range(size):
        longer = []
        for spaces, sinks in paths:
            space = spaces[0].without(sinks[0]) if spaces else Subspace(parts, np.eye(size), active, design_effect)
            longer += [Ordered([space, *spaces], [sink, *sinks]) for sink in space.sinks()]
        longer.sort(key=cost)
        paths = [path for path in longer[:BEAM] if cost(path) < cost(longer[0]) + MARGIN * penalty]
    return paths[0]


def ancestors(ordered: Ordered, hard: bool) -> Ancestry:
    """An earlier latent is no ancestor if it can be taken out as a sink while this one stays."""
    size, encoder = len(ordered.sinks), ordered.encoder
    above, agreement = np.zeros((size, size), bool), np.ones(size)
    for latent, (space, own) in enumerate(zip(*ordered)):
        if not own.environments:
            continue
        for other in reversed(range(latent)):
            if above[latent, other]:
                continue
            sink = space.sink_of(ordered.sinks[other].environments)
            level = CANDIDATE_LEVEL if hard and sink.environments else ANCESTOR_LEVEL
            if _objection(space, sink, own).p_value < level:
                above[latent] |= above[other] | (np.arange(size) == other)
                continue
            if sink.environments:
                agreement[other] = min(agreement[other], abs(_cut(space, sink) @ encoder[other]))
            space = space.without(sink)
        encoder[latent] = _cut(space, space.sink_of(own.environments))
    return Ancestry(above, encoder, agreement)


def _objection(space: Subspace, sink: Sink, own: Sink) -> Test:
    """The part of a sink's misfit that is due to the environments of the latent that stays."""
    rest = space.ignoring(own.environments).sink_of(sink.environments).misfit
    # What the features miss of the mechanisms inflates every test in this space alike.
    inflation = max(own.misfit.statistic / max(own.misfit.df, 1), 1)
    return Test.chi_square((sink.misfit.statistic - rest.statistic) / inflation, sink.misfit.df - rest.df)


def unmix(ordered: Ordered) -> np.ndarray:
    """Under hard interventions, the encoder of the latents themselves."""
    return np.array([_cut(space, sink) for space, sink in zip(*ordered)])


def _cut(space: Subspace, sink: Sink) -> np.ndarray:
    """The mixture of a sink with the rest of its space that is uncorrelated with that rest where the sink is hit."""
    direction = sink.direction
    if sink.environments:
        parts = [space.parts[k] @ space.basis for k in sink.environments]
        centred = np.vstack([part - part.mean(0) for part in parts])
        rest = np.eye(space.size) - np.outer(direction, direction)
        direction = direction - rest @ np.linalg.lstsq(centred @ rest, centred @ direction, rcond=1e-8)[0]
    return space.basis @ direction / np.linalg.norm(direction)
