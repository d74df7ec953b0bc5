"""The paper's prior: each domain moves a latent by a monotone map of standard noise, and few latents move at all."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from causalrep.nn import Prior

# The price, in nats a row, of a latent whose maps differ between domains. It is concave, so that a change is cheaper
# in one latent than spread over two; past FAINT it hardly grows, and so hardly biases a latent that does change.
PRICE, FAINT = 0.02, 0.1
# Skew and tails are held near a Gaussian's unless the data ask, since a free shape can hide a mixture of latents.
STIFFNESS = 0.1


class DomainMaps(Prior):
    """Sinh-arcsinh maps (Jones and Pewsey 2009): a location, scale, skew and tail weight for each domain and latent."""

    def __init__(self, domains: int, latents: int, price: float = PRICE) -> None:
        super().__init__()
        self.price = price
        self.table = nn.Parameter(torch.zeros(domains, 4, latents))

    def forward(self, z: Tensor, domain: Tensor) -> Tensor:
        location, log_scale, skew, log_tail = self.table[domain].unbind(1)
        scaled = (z[:, 0] - location) * (-log_scale).exp()
        angle = (log_tail.exp() * torch.asinh(scaled) - skew).clamp(-8, 8)
        noise = angle.sinh()
        log_slope = log_tail - log_scale + (noise.square().log1p() - scaled.square().log1p()) / 2
        density = (log_slope - noise.square() / 2).sum(1)
        return density - self._penalty() if self.training else density

    def _penalty(self) -> Tensor:
        location, others = self.table[:, 0], self.table[:, 1:]
        change = location.var(0) * (-2 * others[:, 0].mean(0)).exp() + others.var(0).sum(0)
        price = self.price * ((change + 1e-6).sqrt() / FAINT).log1p().sum()
        return price + STIFFNESS * others[:, 1:].square().mean(0).sum()
