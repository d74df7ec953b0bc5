"""The function of its causes that the flow leaves in each latent, and its removal.

Adding such a function to a latent and to its mechanism changes no noise. Only the pairs that hit the latent object to
it, and the flow and the mechanism would have to move in step, so gradient descent hardly undoes it. A shear after the
flow is seen by those pairs alone, and learns it freely.
"""

from __future__ import annotations

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from causalrep.nn.networks import SHARPNESS, STRIDE, Flow, flow_units


class Shear(nn.Module):
    """Adds to each coordinate a function of those before it. It starts as the identity, and keeps volume."""

    is_before: Tensor

    def __init__(self, latents: int) -> None:
        super().__init__()
        units = flow_units(latents)
        # Each unit sees the coordinates before some place, and feeds the others.
        places = 1 + torch.arange(units) % max(latents - 1, 1)
        self.register_buffer("is_before", torch.arange(latents)[:, None] < places, persistent=False)
        self.inward, self.bias = (
            nn.Parameter(torch.randn(latents, units) / places**0.5),
            nn.Parameter(torch.randn(units)),
        )
        self.outward = nn.Parameter(torch.zeros(units, latents))

    def _weights(self) -> tuple[Tensor, Tensor]:
        return self.inward * self.is_before, self.outward * ~self.is_before.T

    def _added(self, u: Tensor) -> Tensor:
        inward, outward = self._weights()
        return softplus(u @ inward + self.bias, SHARPNESS) @ (STRIDE * outward)

    def forward(self, u: Tensor) -> Tensor:
        return u + self._added(u)

    def undo(self, z: Tensor) -> Tensor:
        u = z
        for _ in range(z.shape[-1] - 1):  # each pass settles one more coordinate
            u = z - self._added(u)
        return u

    def is_needed(self, place: int, hit: Tensor) -> bool:
        """Whether it gains a nat a weight (Akaike) in the rows after a hit there. If not, it only adds noise."""
        if len(hit) < 2:
            return False
        gain = len(hit) / 2 * (hit[:, place].var() / self(hit)[:, place].var()).log()
        return bool(gain > (~self.is_before[place]).sum())

    @torch.no_grad()
    def after(self, flow: Flow) -> Flow:
        """The flow and then the shear, as a flow with one more block."""
        (inward, outward), both = self._weights(), copy.deepcopy(flow)
        block = {
            "inward": flow.linear @ inward,
            "bias": self.bias + flow.offset @ inward,
            "outward": outward @ torch.linalg.inv(flow.linear),
        }
        for name, array in block.items():
            getattr(both, name).data = torch.cat([getattr(flow, name), array[None]])
        return both
