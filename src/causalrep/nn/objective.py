"""A flow under a method's prior: the exact likelihood of the examples."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from causalrep.errors import InputError
from causalrep.nn.networks import Flow
from causalrep.nn.trainer import Objective

# A flow counts as folded if its determinant has the minority's sign in more than this share of the rows.
FOLDED = 0.01


class Prior(nn.Module):
    """A density of the latents, whose parameters are trained with the encoder's. See `PriorMethod`.

    `forward(z, *side)` returns the log density (examples,), up to a constant. `z` is (examples, rows of an example,
    latents), where an example is one row, a pair, or a window of time. `side` is what the design says of each example,
    such as its domain's number.

    >>> class Logistic(Prior):
    ...     def forward(self, z):
    ...         return -2 * (z / 2).cosh().log().sum((1, 2))
    >>> Logistic()(torch.zeros(5, 1, 3)).shape
    torch.Size([5])
    """


@dataclass(frozen=True, kw_only=True)
class Task:
    """What a method asks the core to learn."""

    prior: Callable[[int], Prior]  # given the number of latents
    examples: np.ndarray  # (examples, rows of an example): row numbers, as in a pair or a window of time
    side: tuple[np.ndarray, ...] = ()  # (examples, ...) each, handed to the prior; float32 or int64
    # The prior is a density of an example's rows from this one on, given those before, so their Jacobians count.
    # None for a classifier.
    explained: int | None = 0
    held_out: np.ndarray | None = None  # (examples,); by default a random tenth
    # From the white coordinates (rows, latents) and the restart's number, a linear start: latents = coordinates @ it.
    start: Callable[[np.ndarray, int], np.ndarray] | None = None
    steps: int = 4000  # for five latents; more are given more
    starts: int = 4
    batch: int = 256


class Likelihood(Objective):
    def __init__(self, flow: Flow, prior: Prior, explained: int | None) -> None:
        super().__init__()
        self.flow, self.prior, self.explained = flow, prior, explained

    def forward(self, x: Tensor, *side: Tensor) -> Tensor:
        if self.explained is None:
            return -self._log_prior(self.flow.encode(x.flatten(0, 1)).view(x.shape), *side)
        given, counted = x[:, : self.explained], x[:, self.explained :]
        z, jacobian = self.flow(counted.flatten(0, 1))
        z, volume = z.view(counted.shape), torch.linalg.slogdet(jacobian)[1].view(len(x), -1).sum(1)
        if self.explained:
            z = torch.cat([self.flow.encode(given.flatten(0, 1)).view(given.shape), z], dim=1)
        return -self._log_prior(z, *side) - volume

    def _log_prior(self, z: Tensor, *side: Tensor) -> Tensor:
        density: Tensor = self.prior(z, *side)
        if density.shape != z.shape[:1]:  # it might broadcast in silence
            raise InputError(
                f"The prior {type(self.prior).__name__} must return one log density for each example, and returns the "
                f"shape {tuple(density.shape)}. Sum over the latents alone."
            )
        return density

    def folded_share(self, x: Tensor) -> float:
        positive = float((torch.linalg.slogdet(self.flow(x.reshape(-1, x.shape[-1]))[1])[0] > 0).float().mean())
        return min(positive, 1 - positive)

    def is_valid(self, *examples: Tensor) -> bool:
        """A map that folds space counts some of it twice, and so can buy any likelihood."""
        return self.folded_share(examples[0]) <= FOLDED
