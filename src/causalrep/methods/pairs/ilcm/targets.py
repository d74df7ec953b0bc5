"""Each pair's target: the one latent whose noise changed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from scipy.special import softmax

from causalrep.core.model import Model, stored
from causalrep.methods.pairs.ilcm.priors import Explicit
from causalrep.methods.pairs.pairing import are_same
from causalrep.nn.latents import NamedLatents
from causalrep.nn.networks import tensor

# A noise has clearly changed if it moved this many standard deviations, and this many times as far as any other.
CLEAR, DOMINANT = 0.5, 3.0
# A latent is hit if it is the clear target of this many pairs, and of this share of an even split. Fewer are what the
# encoder's worst errors fake.
FEWEST_HITS, SMALLEST_SHARE = 30, 0.03
# Errors alone make a latent the clear target about as often as they move it beside another. Ask for a multiple.
BEYOND_ERRORS = 3
WEIGHING_ROUNDS = 20


def changes(noises: np.ndarray) -> np.ndarray:
    """Of noises (pairs, 2, latents), how far each moved, in standard deviations before."""
    return np.abs(noises[:, 1] - noises[:, 0]) / noises[:, 0].std(0)


def two_largest(moved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ranked = np.sort(np.column_stack([moved, np.zeros(len(moved))]), axis=1)
    return ranked[:, -1], ranked[:, -2]


def clear_targets(noises: np.ndarray) -> np.ndarray:
    """Each pair's target where it is beyond doubt, or else -1."""
    moved = changes(noises)
    first, second = two_largest(moved)
    return np.where(first > np.maximum(CLEAR, DOMINANT * second), moved.argmax(1), -1)


def are_hit(noises: np.ndarray, beyond_errors: float = BEYOND_ERRORS) -> np.ndarray:
    """Which latents are the clear target of more pairs than errors would make them."""
    moved, targets = changes(noises), clear_targets(noises)
    counts = np.bincount(targets[targets >= 0], minlength=moved.shape[1])
    # Errors move a noise whatever else the pair does, so those beside a larger change show how common they are.
    errors = ((moved > CLEAR) & (moved < moved.max(1, keepdims=True))).sum(0)
    return (counts >= max(FEWEST_HITS, SMALLEST_SHARE * counts.mean())) & (counts > beyond_errors * errors)


class Targeting(Model):
    """The trained prior, for latents as the user gets them."""

    prior: Explicit
    scale: np.ndarray = stored("targets.scale")  # the sheared latents = the shown ones * scale + centre
    centre: np.ndarray = stored("targets.centre")
    # (latents + 1,) each target's share of the pairs whose rows differ; the last is none
    weights: np.ndarray = stored("targets.weights")

    @classmethod
    def fitted(cls, shown: NamedLatents, rows: np.ndarray) -> Targeting:
        """The weights are the likeliest for the pairs `rows`."""
        prior, raw, z = shown.learnt.prior, shown.raw[shown.learnt.reduced.complete], shown.learnt.latents[rows]
        assert isinstance(prior, Explicit)
        even = cls(prior=prior, scale=shown.sign * raw.std(0), centre=raw.mean(0), weights=np.ones(raw.shape[1] + 1))
        weights = np.append(are_hit(even.noises(z)), True).astype(float)
        densities = even._log_densities(z)
        for _ in range(WEIGHING_ROUNDS):
            weights = _posterior(densities, weights).mean(0)
        return replace(even, weights=weights)

    def noises(self, z: np.ndarray) -> np.ndarray:
        return np.vstack([self.prior.noises(part)[0].numpy() for part in self._parts(z)]).astype(float)

    def probabilities(self, z: np.ndarray) -> np.ndarray:
        """Of latents (pairs, 2, latents), each target's probability (pairs, latents + 1)."""
        untouched = np.eye(len(self.weights))[-1]
        return np.where(are_same(z)[:, None], untouched, _posterior(self._log_densities(z), self.weights))

    def _log_densities(self, z: np.ndarray) -> np.ndarray:
        return np.vstack([self.prior.by_target(part).numpy() for part in self._parts(z)]).astype(float)

    def _parts(self, z: np.ndarray) -> tuple[torch.Tensor, ...]:
        return tuple(map(self.prior.shear.undo, tensor(z * self.scale + self.centre).split(4096)))


def _posterior(log_densities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return softmax(log_densities + np.log(weights), axis=1)
