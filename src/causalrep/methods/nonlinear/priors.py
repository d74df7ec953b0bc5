"""The priors of `ivae` and `gcl`: given the side variable, the latents are independent Gaussians."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from causalrep.nn import Prior
from causalrep.nn.side import Side


class ConditionalGaussian(Prior):
    """Each latent's mean and log standard deviation: a table of the domains, or a piecewise linear curve."""

    def __init__(self, latents: int, side: Side) -> None:
        super().__init__()
        self.is_curve = not side.domains
        self.table = nn.Parameter(torch.zeros(side.domains or len(side.labels) + 1, 2, latents))

    def given(self, side: Tensor) -> tuple[Tensor, ...]:
        if not self.is_curve:
            return self.table[side].unbind(1)
        place = (side + 1) / 2 * (len(self.table) - 1)
        below = place.long()
        return torch.lerp(self.table[below], self.table[below + 1], (place - below)[:, None, None]).unbind(1)

    def forward(self, z: Tensor, side: Tensor) -> Tensor:
        mean, log_std = self.given(side)
        return -(((z[:, 0] - mean) * (-log_std).exp()).square() / 2 + log_std).sum(1)


class Contrast(ConditionalGaussian):
    """The log probability of each row's own side variable among all those of its batch, by Bayes' rule."""

    def forward(self, z: Tensor, side: Tensor) -> Tensor:
        mean, log_std = self.given(side)
        precision, z = (-2 * log_std).exp(), z[:, 0]
        constant = (mean.square() * precision / 2 + log_std).sum(1)
        return (z @ (mean * precision).T - z.square() @ precision.T / 2 - constant).log_softmax(1).diagonal()
