"""The networks: an encoder with an exact Jacobian, and a plain one for everything else."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from causalrep.nn.custom import CustomEncoder

# Each block moves its input by a fraction of its output, and starts at zero, so the flow starts linear and unfolded.
STRIDE, SHARPNESS = 0.3, 4.0


def flow_units(features: int) -> int:
    return max(32, 4 * features)


class Saved(nn.Module):
    """A network that can be a parameter of a `Model`."""

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: value.detach().cpu().numpy() for name, value in self.state_dict().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        with torch.random.fork_rng(devices=[]):  # its random start must not use up the caller's numbers
            network = cls.shaped_like(arrays)
        network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})
        return network.eval().requires_grad_(False)

    @classmethod
    def shaped_like(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Return an untrained network whose parameters have the shapes of these."""
        raise NotImplementedError


class Flow(Saved):
    """A map of `features` onto as many: a user's `custom` encoder if any, residual blocks, then a linear layer.

    >>> z, jacobian = Flow(3)(torch.zeros(5, 3))
    >>> z.shape, jacobian.shape
    (torch.Size([5, 3]), torch.Size([5, 3, 3]))
    """

    def __init__(
        self, features: int, blocks: int = 3, units: int | None = None, custom: CustomEncoder | None = None
    ) -> None:
        super().__init__()
        self.custom = custom
        units = units or flow_units(features)
        self.inward = nn.Parameter(torch.randn(blocks, features, units) / features**0.5)
        self.bias = nn.Parameter(torch.randn(blocks, units) / 2)
        self.outward = nn.Parameter(torch.zeros(blocks, units, features))
        self.linear = nn.Parameter(nn.init.orthogonal_(torch.empty(features, features)))
        self.offset = nn.Parameter(torch.zeros(features))

    @classmethod
    def shaped_like(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        blocks, features, units = arrays["inward"].shape
        own = {name.removeprefix("custom."): array for name, array in arrays.items() if name.startswith("custom.")}
        return cls(features, blocks, units, CustomEncoder.matching(own) if own else None)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The latents (rows, features), and their Jacobians [row, input, latent]."""
        features, outward = x.shape[-1], STRIDE * self.outward
        paths = (self.inward.transpose(1, 2)[..., None] * outward[:, :, None]).flatten(2)
        identity, jacobian = torch.eye(features, device=x.device).flatten(), None
        if self.custom is not None:
            x, jacobian = self.custom(x)
        for inward, bias, out, path in zip(self.inward, self.bias, outward, paths):
            hidden = torch.addmm(bias, x, inward)
            x = torch.addmm(x, softplus(hidden, SHARPNESS), out)
            own = torch.addmm(identity, torch.sigmoid(SHARPNESS * hidden), path).view(-1, features, features)
            jacobian = own if jacobian is None else torch.bmm(jacobian, own)
        jacobian = self.linear.expand(len(x), -1, -1) if jacobian is None else jacobian @ self.linear
        return torch.addmm(self.offset, x, self.linear), jacobian

    def to_arrays(self) -> dict[str, np.ndarray]:
        return super().to_arrays() | ({} if self.custom is None else {"custom.outputs": self.custom.outputs()})

    def encode(self, x: Tensor) -> Tensor:
        if self.custom is not None:
            x = self.custom.module(x)
        for inward, bias, outward in zip(self.inward, self.bias, STRIDE * self.outward):
            x = torch.addmm(x, softplus(torch.addmm(bias, x, inward), SHARPNESS), outward)
        return torch.addmm(self.offset, x, self.linear)


class Residual(Saved):
    """A linear map plus a two-layer network that starts at zero."""

    def __init__(self, features: int, outputs: int, units: int = 96, start: np.ndarray | None = None) -> None:
        super().__init__()
        self.linear = nn.Linear(features, outputs)
        self.first, self.second, self.last = (
            nn.Linear(features, units),
            nn.Linear(units, units),
            nn.Linear(units, outputs),
        )
        for parameter in (self.last.weight, self.last.bias, self.linear.bias):
            nn.init.zeros_(parameter)
        if start is not None:  # (features, outputs)
            self.linear.weight.data = tensor(start.T).contiguous()

    @classmethod
    def shaped_like(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        outputs, features = arrays["linear.weight"].shape
        return cls(features, outputs, len(arrays["first.bias"]))

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x) + self.last(silu(self.second(silu(2 * self.first(x)))))


def tensor(array: np.ndarray) -> Tensor:
    return torch.tensor(np.ascontiguousarray(array), dtype=torch.float32)


def arrays_of(module: nn.Module, prefix: str) -> dict[str, np.ndarray]:
    return {f"{prefix}.{name}": value.detach().cpu().numpy() for name, value in module.state_dict().items()}


def restore(module: nn.Module, arrays: dict[str, np.ndarray], prefix: str) -> None:
    module.load_state_dict({name: torch.tensor(arrays[f"{prefix}.{name}"]) for name in module.state_dict()})
    module.eval().requires_grad_(False)
