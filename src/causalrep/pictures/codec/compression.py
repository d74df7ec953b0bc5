"""The codec's loss: the error of pictures sent through a noisy channel, plus a price for the channel's capacity."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from causalrep.nn.trainer import Objective
from causalrep.pictures.codec.networks import FEATURES, LANDMARKS, Decoder, Encoder

# An error below this share of the pixels' variance is not worth a further code.
NEGLIGIBLE = 0.003
# Shares of the training over which the traits come in, and then the price. Traits learn faster than landmarks, and
# given the chance they take over the positions, in a bent form.
TRAITS_ENTER, PRICE_ENTERS = (0.08, 0.16), (0.08, 0.25)
LANDMARK_GAIN = 20.0  # at the start, so that the channel's noise is about a pixel
GAIN_PACE = 10.0  # the gains' logarithms move this much faster than weights, since they have far to go
MEMORY = 0.9  # of the running covariance: about ten batches, so that it has full rank


class Network(nn.Module):
    """Pictures to signals and back. A signal is a feature in units of the channel's noise."""

    usual: Tensor  # the median picture
    contrast: Tensor  # the root mean square distance from it
    opened: Tensor

    def __init__(self, height: int, width: int, channels: int) -> None:
        super().__init__()
        self.encoder, self.decoder = Encoder(height, width, channels), Decoder(height, width, channels)
        gains = torch.where(torch.arange(FEATURES) < 2 * LANDMARKS, LANDMARK_GAIN, 1.0)
        self.log_gain = nn.Parameter(gains.log() / GAIN_PACE)
        self.register_buffer("usual", torch.zeros(height, width, channels))
        self.register_buffer("contrast", torch.ones(()))
        self.register_buffer("opened", torch.zeros(()))

    def encode(self, intensities: Tensor) -> Tensor:
        return self.encoder((intensities - self.usual) / self.contrast, self.opened) * (GAIN_PACE * self.log_gain).exp()

    def decode(self, signals: Tensor) -> Tensor:
        """Intensities, not yet cut off at 0 and 1."""
        return self.usual + 2 * self.contrast * self.decoder(signals * (-GAIN_PACE * self.log_gain).exp())


class Compression(Objective):
    """log(error) / 2 + price · log det(1 + the signals' covariance) / 2.

    The noise makes the decoder smooth, and equal steps of the signals about equally visible. The price silences
    directions that add little. It is the same for every rotation and has no preferred shape, so it bends nothing.
    """

    covariance: Tensor

    def __init__(self, sample: Tensor, price: float, steps: int) -> None:
        """`sample` is some of the pictures, as intensities from 0 to 1."""
        super().__init__()
        self.network, self.price, self.steps, self.step = Network(*sample.shape[1:]), price, steps, 0
        self.network.usual = sample.median(0).values
        # At least one level of a byte, in case the sample's pictures are all alike.
        self.network.contrast = (sample - self.network.usual).square().mean().sqrt().clamp(min=1 / 255)
        self.variance = max(float(sample.var(0, correction=0).mean()), 1 / 255**2)
        self.register_buffer("covariance", torch.eye(FEATURES))

    def forward(self, pictures: Tensor) -> Tensor:
        if self.training:
            self.step += 1
            self.network.opened.fill_(self._entered(*TRAITS_ENTER))
        intensities = pictures / 255
        signals = self.network.encode(intensities)
        drawn = self.network.decode(signals + torch.randn_like(signals))
        # Overshooting black or white is free, yet a pixel that is cut off wrongly still gets its gradient.
        errors = (drawn + (drawn.clamp(0, 1) - drawn - intensities).detach()).square().flatten(1).mean(
            1
        ) / self.variance
        level = errors.mean().detach() + NEGLIGIBLE
        price = self.price * (self._entered(*PRICE_ENTERS) if self.training else 1)
        return ((errors - errors.detach()) / level + level.log()) / 2 + price * self._capacity(signals)

    def _capacity(self, signals: Tensor) -> Tensor:
        """In nats, with the gradient that it would have if the batch's covariance were the running one."""
        centred = signals - signals.mean(0)
        with torch.no_grad():
            if self.training:
                own = centred.T @ centred / len(centred) + torch.eye(FEATURES, device=signals.device)
                self.covariance.lerp_(own, 1 - MEMORY)
            root = torch.linalg.cholesky(self.covariance.double())
        distances = (centred @ torch.cholesky_inverse(root).float() * centred).sum(1) / 2
        return distances - distances.detach() + root.diagonal().log().sum().float()

    def _entered(self, start: float, end: float) -> float:
        return min(max((self.step / self.steps - start) / (end - start), 0.0), 1.0)
