"""The lagged graph: which latents' past each latent needs, and whether it needs the regime too."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from causalrep.core.neural import Training
from causalrep.graph import Edge
from causalrep.methods.time.sample import Sample
from causalrep.methods.time.transitions import Transitions
from causalrep.nn.edges import LEAKAGE, STANDARD_ERRORS, ReadOut, edge_stability, read_edges
from causalrep.nn.latents import NamedLatents
from causalrep.nn.mechanisms import Mechanisms
from causalrep.nn.networks import tensor

# Shuffling a cause costs about twice what refitting without it does, so no edge hides below this.
CANDIDATE, MOST_CANDIDATES, MOST_SCREENED = LEAKAGE / 2, 16, 4000


@dataclass(frozen=True, eq=False)
class Lagged:
    """Arrays are (effects, lags · latents), the oldest lag first, in the order in which the latents are shown."""

    parents: np.ndarray
    gains: np.ndarray
    slopes: np.ndarray
    stability: np.ndarray | None
    by_regime: np.ndarray  # (latents,) whether the regime adds to the parents
    over_linear: np.ndarray  # (latents,) held-out nats a row by which a network beats a straight line
    finished: bool

    def edges(self, names: list[str], weighted: bool) -> list[Edge]:
        count, lags = len(names), self.parents.shape[1] // len(names)
        found = [
            Edge(
                names[cause % count],
                names[effect],
                lag=int(lags - cause // count),
                weight=float(self.slopes[effect, cause]) if weighted else None,
                stability=None if self.stability is None else float(self.stability[effect, cause]),
            )
            for cause, effect in np.argwhere(self.parents.T)
        ]
        return sorted(found, key=lambda edge: (edge.source == edge.target, edge.lag))


def read_lagged(shown: NamedLatents, prior: Transitions, sample: Sample, training: Training) -> Lagged:
    """The read-out always sees the regime, which is a common cause."""
    count, held_out = len(shown.names), sample.held_out
    causes_shown = (count * np.arange(sample.lags)[:, None] + shown.order).ravel()
    candidates = _candidates(prior, shown.raw, sample, training.seed)[np.ix_(shown.order, causes_shown)]
    regimes, width = (sample.regimes[:, None] == np.arange(len(sample.labels))), len(causes_shown)
    allowed = np.pad(candidates, ((0, 0), (0, regimes.shape[1])))
    given = np.tile(np.arange(allowed.shape[1]) >= width, (count, 1))
    runs = map(sample.now_and_past, (shown.learnt.latents, *shown.learnt.other_runs))
    versions = [(now, np.hstack([past, regimes])) for now, past in runs]
    now, causes = versions[0]
    fitted = np.where(held_out[:, None], np.nan, now)
    found = read_edges(fitted, causes, allowed, None, training, given=given)
    losses = _losses(found.mechanisms, now[held_out], causes[held_out])
    by_regime, finished = np.zeros(count, bool), found.finished
    if sample.labels and finished:
        pooled = read_edges(fitted, causes, np.zeros_like(allowed), None, training, given=found.parents & ~given)
        rise = _losses(pooled.mechanisms, now[held_out], causes[held_out]) - losses
        by_regime = rise.mean(0) > np.maximum(LEAKAGE, STANDARD_ERRORS * rise.std(0) / np.sqrt(len(rise)))
        finished = pooled.finished
    measured = len(versions) > 1 and finished and shown.finished
    return Lagged(
        found.parents[:, :width],
        found.gains[:, :width],
        found.mechanisms.arrays["mechanisms.slopes"][:, :width],
        edge_stability(versions, allowed, None, training, given=given)[:, :width] if measured else None,
        by_regime,
        (_linear_losses(found, now[held_out], causes[held_out]) - losses).mean(0),
        finished,
    )


def _candidates(prior: Transitions, raw: np.ndarray, sample: Sample, seed: int) -> np.ndarray:
    """The causes (effects, causes) that the prior misses most when they are shuffled. Only they are worth a refit."""
    rows = np.random.default_rng(seed).permutation(len(sample.windows))[:MOST_SCREENED]
    now, past = (tensor(part[rows]) for part in sample.now_and_past(raw))
    regimes = torch.tensor(sample.regimes[rows])
    shuffled = (torch.where(own, past.roll(1, 0), past) for own in torch.eye(past.shape[1], dtype=torch.bool))
    without = torch.stack([prior.log_densities(now, causes, regimes).mean(0) for causes in shuffled])
    costs = (prior.log_densities(now, past, regimes).mean(0) - without).T.numpy()
    # A linear prior misses nothing of a cause that acts only through a bend.
    return ((costs > CANDIDATE) | prior.form.is_linear) & ((-costs).argsort(1).argsort(1) < MOST_CANDIDATES)


def _losses(mechanisms: Mechanisms, effects: np.ndarray, causes: np.ndarray) -> np.ndarray:
    mean, std = mechanisms.evaluate(causes)
    return ((effects - mean) / std) ** 2 / 2 + np.log(std)


def _linear_losses(found: ReadOut, effects: np.ndarray, causes: np.ndarray) -> np.ndarray:
    """The mechanisms are corrections to least squares, so with the networks silenced that is what is left."""
    arrays = found.mechanisms.arrays
    silent = {f"mechanisms.{name}": 0 * arrays[f"mechanisms.{name}"] for name in ("outward", "linear", "offset")}
    return _losses(Mechanisms(arrays | silent), effects, causes)
