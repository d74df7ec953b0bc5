"""The density of a pair: one latent, or none, is set anew, and every other keeps its noise."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from causalrep.methods.pairs.ilcm.shear import Shear
from causalrep.nn import Prior
from causalrep.nn.mechanisms import Regressions
from causalrep.nn.networks import Saved, arrays_of

# A kept noise changes by the encoder's error: a Student-t, since that error is large at the mixing's kinks. Its
# scale has a floor, or the likelihood would have no maximum.
FREEDOM, SMALLEST_ERROR = 3.0, 0.01
# An intervention's scale has one too, so that a latent that is never hit cannot imitate a kept noise.
SMALLEST_STD = 0.1
_STUDENT = math.lgamma((FREEDOM + 1) / 2) - math.lgamma(FREEDOM / 2) - math.log(FREEDOM * math.pi) / 2


class Intervened(Prior):
    """A mixture over the targets, with equal weights so that none dies in training."""

    def __init__(self, latents: int, error: float) -> None:
        super().__init__()
        self.log_error = nn.Parameter(torch.full((latents,), math.log(error)))
        self.mean, self.log_spread = nn.Parameter(torch.zeros(latents)), nn.Parameter(torch.zeros(latents))

    def noises(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """The noises and the logs of their scales, both shaped as `z` (pairs, 2, latents)."""
        raise NotImplementedError

    def centred(self, after: Tensor) -> Tensor:
        """Each coordinate less its mean where it is the target."""
        return after - self.mean

    def by_target(self, z: Tensor) -> Tensor:
        """The log density (pairs, latents + 1) under each target. The last is no intervention."""
        noise, log_scale = self.noises(z)
        error, std = SMALLEST_ERROR + self.log_error.exp(), SMALLEST_STD + self.log_spread.exp()
        change = (noise[:, 1] - noise[:, 0]) / error
        kept = _STUDENT - (FREEDOM + 1) / 2 * (change.square() / FREEDOM).log1p() - error.log() - log_scale[:, 1]
        drawn = -(self.centred(z[:, 1]) / std).square() / 2 - std.log() - math.log(2 * math.pi) / 2
        untouched = (kept - noise[:, 0].square() / 2 - log_scale[:, 0]).sum(1, keepdim=True)
        return untouched + nn.functional.pad(drawn - kept, (0, 1))

    def forward(self, z: Tensor) -> Tensor:
        return self.by_target(z).logsumexp(1)


class Implicit(Intervened):
    """The encoder gives the noises, so no order is needed. A target's new noise leans on its ancestors' noises."""

    def __init__(self, latents: int) -> None:
        super().__init__(latents, error=0.3)
        self.leaning = nn.Parameter(torch.zeros(latents, latents))

    def noises(self, z: Tensor) -> tuple[Tensor, Tensor]:
        return z, torch.zeros_like(z)

    def centred(self, after: Tensor) -> Tensor:
        return after - self.mean - after @ (self.leaning - self.leaning.diag().diag())


class Explicit(Intervened, Saved):
    """Coordinates in a causal order, each a mean and a scale away from its noise. `shear` makes them the latents."""

    def __init__(self, latents: int) -> None:
        super().__init__(latents, error=0.15)
        self.mechanisms = Regressions(np.tri(latents, k=-1))
        self.log_scale, self.shear = nn.Parameter(torch.zeros(latents)), Shear(latents)

    @classmethod
    def shaped_like(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(len(arrays["mean"]))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Models of version 1 have no shear, and an untrained one is the identity."""
        with torch.random.fork_rng(devices=[]):
            identity = arrays_of(Shear(len(arrays["mean"])), "shear")
        return super().from_arrays(identity | dict(arrays))

    def centred(self, after: Tensor) -> Tensor:
        return self.shear(after) - self.mean

    def noises(self, z: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = (part.reshape(z.shape) for part in self.mechanisms(z.flatten(0, 1)))
        log_scale = log_std + self.log_scale
        return (z - mean) * (-log_scale).exp(), log_scale
