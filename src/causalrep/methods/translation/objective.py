"""The paper's generator, x = G(ε + mask · f_u(ε)), trained by a bound on the likelihood of pictures."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from causalrep.methods.translation.networks import Encoder, Generator, Shape
from causalrep.nn.networks import Saved, tensor
from causalrep.nn.trainer import Objective

# Neighbouring pixels are far from independent, so a picture of any size counts as this many observed values.
VALUES = 2400
NATS = 10  # the price, for each picture, of a changing component at sparsity 1
# The likelihood alone gains about one nat by keeping the domain out of the noise, which is too faint a pull.
INVARIANCE = 10
WARM_UP = 300  # steps over which the prices rise, so that no component is given up before it has found a use
# The maps' few numbers have further to go than a network's weights, so they move this much faster.
PACE = 3.0
# Without bounds, a growing map would make up for a shrinking mask.
LARGEST_SHIFT, LARGEST_LOG_SCALE = 4.0, 2.0


class MaskedMaps(nn.Module):
    """z = ε + mask · f_u(ε), rising in each component. A mask that has reached 0 or 1 stays there."""

    def __init__(self, domains: int, latents: int) -> None:
        super().__init__()
        self.opening = nn.Parameter(torch.full((latents,), 0.5 / PACE))
        self.shifts = nn.Parameter(torch.randn(domains, latents) * 0.5 / PACE)
        self.log_scales = nn.Parameter(torch.zeros(domains, latents))

    @property
    def mask(self) -> Tensor:
        return (PACE * self.opening).clamp(0, 1)

    def forward(self, noise: Tensor, domain: Tensor) -> Tensor:
        shift = LARGEST_SHIFT * torch.tanh(PACE * self.shifts[domain])
        stretch = torch.expm1(LARGEST_LOG_SCALE * torch.tanh(PACE * self.log_scales[domain]))
        return noise + self.mask * (shift + stretch * noise)

    def size(self) -> Tensor:
        """A smooth count of the changing components. It is concave, so one change is cheaper than two halves."""
        return (self.mask + 0.01).sqrt().sum()


class PictureModel(Objective, Saved):
    log_sizes: Tensor

    def __init__(self, shape: Shape, sizes: np.ndarray, latents: int, sparsity: float = 0.0) -> None:
        """`sizes` are the domains' numbers of pictures."""
        super().__init__()
        domains = len(sizes)
        self.register_buffer("log_sizes", tensor(np.log(sizes)))
        self.encoder, self.generator = Encoder(shape, 2 * latents), Generator(shape, latents)
        self.maps = MaskedMaps(domains, latents)
        self.offsets = nn.Parameter(torch.zeros(domains, latents))  # the encoder's, to undo each domain's shift
        self.critic = nn.Sequential(
            nn.Linear(latents, 128), nn.SiLU(), nn.Linear(128, 128), nn.SiLU(), nn.Linear(128, domains)
        )
        self.sparsity, self.steps = sparsity, 0
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def shaped_like(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        domains, latents = arrays["offsets"].shape
        return cls(tuple(arrays["shape"].tolist()), np.ones(domains), latents)

    def posterior(self, pixels: Tensor, domain: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log scale of the noise ε behind each picture. It starts sure, or it is never used."""
        mean, log_variance = self.encoder(pixels).chunk(2, 1)
        return mean + PACE * self.offsets[domain], (log_variance / 2 - 3).clamp(max=1)

    def misfit(self, pixels: Tensor, noise: Tensor, domain: Tensor) -> Tensor:
        logits = self.generator(self.maps(noise, domain))
        return VALUES * binary_cross_entropy_with_logits(logits, pixels, reduction="none").mean((1, 2, 3))

    def forward(self, pictures: Tensor, domain: Tensor) -> Tensor:
        pixels = pictures / 255
        mean, log_scale = self.posterior(pixels, domain)
        noise = mean + log_scale.exp() * torch.randn_like(mean)
        price = divergence(mean, log_scale) + NATS * self.sparsity * self.maps.size()
        if not self.training:
            return self.misfit(pixels, noise, domain) + price
        self.steps += 1
        ramp = min(1.0, self.steps / WARM_UP)
        adversarial = self._adversarial_loss(noise, domain, ramp)
        # The adversarial loss gives gradients only, so that training and held-out losses can be compared.
        return self.misfit(pixels, noise, domain) + ramp * price + adversarial - adversarial.detach()

    def _adversarial_loss(self, noise: Tensor, domain: Tensor, ramp: float) -> Tensor:
        """The critic learns to tell the domain from the noise, and the encoder to leave it undecided."""
        frozen = {name: weights.detach() for name, weights in self.critic.named_parameters()}
        undecided = functional_call(self.critic, frozen, noise).log_softmax(1).mean(1)
        told = self.critic(noise.detach()) + self.log_sizes  # so that the critic itself favours no large domain
        return cross_entropy(told, domain, reduction="none") - ramp * INVARIANCE * undecided


def divergence(mean: Tensor, log_scale: Tensor) -> Tensor:
    """Of each row's Gaussian from the standard one."""
    return ((mean.square() + (2 * log_scale).exp() - 1) / 2 - log_scale).sum(1)
