"""Two densities of the latents: one that leaves their roles open, and the causal model once the causes are named.

Both take each row's domain, and its `marks`: a class as one-hot numbers, or a continuous target as one column.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from causalrep.nn import Prior
from causalrep.nn.networks import Residual

MOST_COUPLINGS, MECHANISM_UNITS = 3, 16


class GivenTarget(nn.Module):
    """The mean and log scale of each latent. Each domain has its own, and its own way to follow the target."""

    def __init__(self, domains: int, marks: int, latents: int) -> None:
        super().__init__()
        self.base = nn.Parameter(torch.zeros(domains, 2, latents))
        self.slopes = nn.Parameter(torch.zeros(domains, marks, 2 * latents))

    def forward(self, domain: Tensor, marks: Tensor, follows: Tensor | float = 1.0) -> tuple[Tensor, ...]:
        moved = (marks[:, :, None] * self.slopes[domain]).sum(1).view(len(marks), 2, -1)
        return (self.base[domain] + follows * moved).unbind(1)


class OpenRoles(Prior):
    """The paper's non-factorised prior: independent given domain and target, but for a term that all of those share.

    Causes are dependent given their common effect. The shared term, of low rank, is that dependence to second order.
    """

    def __init__(self, domains: int, marks: int, latents: int) -> None:
        super().__init__()
        self.given = GivenTarget(domains, marks, latents)
        self.coupling = nn.Parameter(0.1 * torch.randn(latents, min(max(marks - 1, 1), MOST_COUPLINGS)))

    def forward(self, z: Tensor, domain: Tensor, marks: Tensor) -> Tensor:
        mean, log_scale = self.given(domain, marks)
        centred, rank = z[:, 0] - mean, self.coupling.shape[1]
        # The precision is diagonal plus coupling · couplingᵀ, whose determinant needs only a (rank, rank) matrix.
        inner = (2 * log_scale).exp() @ (self.coupling[:, :, None] * self.coupling[:, None]).flatten(1)
        volume = torch.linalg.slogdet(inner.view(-1, rank, rank) + torch.eye(rank, device=z.device))[1]
        return _log_gaussian(centred, log_scale) + (volume - (centred @ self.coupling).square().sum(1)) / 2


class CausalModel(Prior):
    """p(causes | domain) p(target | causes) p(others | target, domain): the target's mechanism sees no domain."""

    is_cause: Tensor

    def __init__(self, domains: int, marks: int, is_cause: Tensor) -> None:
        super().__init__()
        self.register_buffer("is_cause", is_cause.float())
        self.given = GivenTarget(domains, marks, len(is_cause))
        self.mechanism = Residual(len(is_cause), marks, MECHANISM_UNITS)
        self.log_noise = nn.Parameter(torch.zeros(()))

    def forward(self, z: Tensor, domain: Tensor, marks: Tensor) -> Tensor:
        mean, log_scale = self.given(domain, marks, 1 - self.is_cause)
        signal = self.mechanism(z[:, 0] * self.is_cause)
        if marks.shape[1] > 1:
            of_target = (signal.log_softmax(1) * marks).sum(1)
        else:
            of_target = _log_gaussian(marks - signal, self.log_noise)
        return _log_gaussian(z[:, 0] - mean, log_scale) + of_target


def _log_gaussian(centred: Tensor, log_scale: Tensor) -> Tensor:
    return -((centred * (-log_scale).exp()).square() / 2 + log_scale).sum(1)
