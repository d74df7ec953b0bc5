"""The encoder with its causal layer, and the decoder from the concepts and whatever no label explains."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from causalrep.nn.networks import Residual, Saved, tensor
from causalrep.nn.trainer import Objective

UNITS = 128
# An error's variance counts as at least this, so that an exact fit does not outweigh all else.
EXACT = 1e-5
# A free latent is in use if a row narrows its standard deviation to less than this.
IN_USE = 0.7


class Encoder(Objective, Saved):
    """Rows → the exogenous noises ε → the causal layer, z = (I - Aᵀ)⁻¹ ε → the standardised concepts.

    `slopes` is A [cause, effect]. For a binary concept the output is a logit, and the label is 0 or 1.
    """

    causal_layer: Tensor
    is_binary: Tensor

    def __init__(self, features: int, slopes: np.ndarray, is_binary: np.ndarray, start: np.ndarray | None = None):
        super().__init__()
        to_noises = np.eye(len(slopes)) - slopes
        self.noises = Residual(features, len(slopes), UNITS, None if start is None else start @ to_noises)
        self.register_buffer("causal_layer", tensor(np.linalg.inv(to_noises)))
        self.register_buffer("is_binary", torch.tensor(is_binary))

    @classmethod
    def shaped_like(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        concepts, features = arrays["noises.linear.weight"].shape
        return cls(features, np.zeros((concepts, concepts)), arrays["is_binary"])

    def concepts(self, x: Tensor) -> Tensor:
        z = self.noises(x) @ self.causal_layer
        return torch.where(self.is_binary, z.sigmoid(), z)

    def forward(self, x: Tensor, labels: Tensor, is_given: Tensor) -> Tensor:
        """The prior that ties each concept to its label, with the variance that fits best."""
        z = self.noises(x) @ self.causal_layer
        squares = (z - labels).square()
        level = ((squares * is_given).sum(0) / is_given.sum(0).clamp(min=1)).detach() + EXACT
        surprise = binary_cross_entropy_with_logits(z, labels.clamp(0, 1), reduction="none")
        return (torch.where(self.is_binary, surprise, (squares / level + level.log()) / 2) * is_given).sum(1)


class Decoder(Objective, Saved):
    """Rows from the concepts and a few free latents, the `rest`, under the evidence lower bound.

    The rest has a standard normal prior. The concepts come at no cost, so it keeps only what they do not tell.
    """

    def __init__(self, features: int, concepts: int, rest: int, start: np.ndarray | None = None) -> None:
        super().__init__()
        padded = None if start is None else np.vstack([start, 0.01 * torch.randn(rest, features).numpy()])
        self.posterior, self.rows = (
            Residual(features + concepts, rest, UNITS),
            Residual(concepts + rest, features, UNITS, padded),
        )
        self.log_spread = nn.Parameter(torch.full((rest,), -1.0))  # the name is a key of saved results

    @classmethod
    def shaped_like(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        (features, latents), rest = arrays["rows.linear.weight"].shape, len(arrays["log_spread"])
        return cls(features, latents - rest, rest)

    @property
    def in_use(self) -> int:
        return int((self.log_spread.exp() < IN_USE).sum())

    def busiest(self) -> np.ndarray:
        """The places of the free latents in use, and at least one."""
        return self.log_spread.argsort(stable=True)[: max(self.in_use, 1)].numpy()

    def rest(self, x: Tensor, z: Tensor) -> Tensor:
        return self.posterior(torch.cat([x, z], 1))

    def decode(self, z: Tensor, rest: Tensor) -> Tensor:
        return self.rows(torch.cat([z, rest], 1))

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        mean, scale = self.rest(x, z), self.log_spread.exp()
        divergence = ((mean.square() + scale.square() - 1) / 2 - self.log_spread).sum(1)
        squares = (self.decode(z, mean + scale * torch.randn_like(mean)) - x).square().mean(1)
        level = squares.mean().detach() + EXACT
        return (squares / level + level.log()) / 2 + divergence / x.shape[1]
