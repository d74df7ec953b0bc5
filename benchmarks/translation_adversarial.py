"""The alternative to `translate`'s likelihood: the same generator and maps against a discriminator, as in the paper.

An encoder then learns the noise from which the finished generator best gives back each real picture.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus
from torch.nn.utils.parametrizations import spectral_norm

from causalrep.methods.translation.networks import Encoder, Generator
from causalrep.methods.translation.objective import MaskedMaps
from causalrep.methods.translation.pictures import LATENTS

STEPS, BATCH, RATE = 2000, 64, 1e-3  # about the processor time of the likelihood
SPARSITY = 0.01
DARK = -2  # added to the logits, so that the first pictures are about as dark as digits
# The generator is slower than its critic, and kept from saturating, where it would get no gradient.
SLOWER, LARGEST_LOGIT = 0.4, 6


def fit_adversarial(
    pictures: np.ndarray, labels: np.ndarray, seed: int, device: str
) -> Callable[[np.ndarray, str, str], np.ndarray]:
    torch.manual_seed(seed)
    names, groups = np.unique(labels, return_inverse=True)
    real, domains, shape = (
        torch.tensor(pictures, device=device) / 255,
        torch.tensor(groups, device=device),
        pictures.shape[1:],
    )
    generator, maps, encoder = Generator(shape, LATENTS), MaskedMaps(len(names), LATENTS), Encoder(shape, LATENTS)
    critic = nn.Sequential(
        *(spectral_norm(nn.Conv2d(shape[2], 16, 4, 2, 1)), nn.LeakyReLU(0.2)),
        *(spectral_norm(nn.Conv2d(16, 32, 4, 2, 1)), nn.LeakyReLU(0.2), nn.Flatten()),
        *(nn.Linear(2 * shape[0] * shape[1], 128), nn.LeakyReLU(0.2), nn.Linear(128, len(names))),
    )
    drawing = nn.ModuleList([generator, maps])
    everything = nn.ModuleList([drawing, critic, encoder]).to(device, memory_format=torch.channels_last)
    optimisers = {part: torch.optim.Adam(part.parameters(), RATE, (0.5, 0.99), fused=True) for part in everything}

    def descend(part: nn.Module, loss: Tensor, left: float) -> None:
        optimisers[part].param_groups[0]["lr"] = RATE * min(1, 2 * left) * (SLOWER if part is drawing else 1)
        optimisers[part].zero_grad()
        loss.backward(inputs=list(part.parameters()))
        optimisers[part].step()

    def realness(pixels: Tensor, domain: Tensor) -> Tensor:
        return critic(2 * pixels.permute(0, 3, 1, 2) - 1).gather(1, domain[:, None])

    def batch() -> tuple[Tensor, Tensor, Tensor]:
        rows = torch.randint(len(real), (BATCH,), device=device)
        return real[rows], domains[rows], torch.randn(BATCH, LATENTS, device=device)

    for step in range(STEPS):
        pixels, domain, noise = batch()
        logits = generator(maps(noise, domain)) + DARK
        drawn, saturation = logits.sigmoid(), (logits.abs() - LARGEST_LOGIT).relu().square().mean()
        told = softplus(realness(drawn.detach(), domain)) + softplus(-realness(pixels, domain))
        descend(critic, told.mean(), 1 - step / STEPS)
        loss = softplus(-realness(drawn, domain)).mean() + SPARSITY * maps.size() + saturation
        descend(drawing, loss, 1 - step / STEPS)
    for step in range(STEPS // 2):
        pixels, domain, _ = batch()
        noise = encoder(pixels)
        misfit = binary_cross_entropy_with_logits(generator(maps(noise, domain)) + DARK, pixels, reduction="sum")
        descend(encoder, (misfit + noise.square().sum() / 2) / BATCH, 1 - 2 * step / STEPS)
    everything.cpu().eval().requires_grad_(False)

    def translate(given: np.ndarray, source: str, target: str) -> np.ndarray:
        z = maps(encoder(torch.tensor(given) / 255), torch.full((len(given),), list(names).index(target)))
        return (255 * (generator(z) + DARK).sigmoid()).round().byte().numpy()

    return translate
