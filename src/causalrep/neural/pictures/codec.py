"""A small convolutional autoencoder, trained from scratch: pictures to codes and back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from causalrep.neural.networks import arrays_of, restore, tensor
from causalrep.neural.trainer import Objective, Schedule, held_out_mask, train
from causalrep.options import Options
from causalrep.study.pictures import Pictures

MOST_TRAINED_ON = 20_000
WIDTHS = (16, 32, 32)


class Network(Objective):
    def __init__(self, height: int, width: int, channels: int, codes: int) -> None:
        super().__init__()
        self.size, grid = (height, width), (WIDTHS[-1], -(-height // 8), -(-width // 8))
        steps = list(zip((channels, *WIDTHS), WIDTHS))
        down = [layer for a, b in steps for layer in (nn.Conv2d(a, b, 3, 2, 1), nn.SiLU())]
        up = [layer for a, b in steps[::-1] for layer in (nn.SiLU(), nn.ConvTranspose2d(b, a, 4, 2, 1))]
        cells = int(np.prod(grid))
        self.encoder = nn.Sequential(*down, nn.Flatten(), nn.Linear(cells, 128), nn.SiLU(), nn.Linear(128, codes))
        self.decoder = nn.Sequential(
            nn.Linear(codes, 128), nn.SiLU(), nn.Linear(128, cells), nn.Unflatten(1, grid), *up
        )

    def encode(self, pictures: Tensor) -> Tensor:
        return self.encoder(pictures.permute(0, 3, 1, 2) / 127.5 - 1)

    def decode(self, codes: Tensor) -> Tensor:
        return self.decoder(codes)[:, :, : self.size[0], : self.size[1]].permute(0, 2, 3, 1) + 0.5

    def forward(self, pictures: Tensor) -> Tensor:
        return 100 * (self.decode(self.encode(pictures)) - pictures / 255).square().flatten(1).mean(1)


@dataclass(frozen=True, eq=False)
class Codec:
    network: Network
    sizes: np.ndarray  # height, width, channels, codes
    finished: bool = True

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return np.vstack([self.network.encode(part).numpy() for part in torch.tensor(pictures).split(256)])

    def decode(self, codes: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return np.concatenate([self.network.decode(part).clamp(0, 1).numpy() for part in tensor(codes).split(256)])

    def arrays(self) -> dict[str, np.ndarray]:
        return arrays_of(self.network, "codec") | {"codec.sizes": self.sizes}

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray]) -> Codec:
        with torch.random.fork_rng():
            network = Network(*map(int, arrays["codec.sizes"]))
        restore(network, arrays, "codec")
        return cls(network, arrays["codec.sizes"])


def fit_codec(pictures: Pictures, options: Options) -> Codec:
    """It never trains on the rows of `held_out_mask(len(pictures), options.seed)`, on which the report judges it."""
    sizes = (*pictures.shape, max(16, 2 * (options.latents or 0)))
    rows = np.sort(np.random.default_rng(options.seed).permutation(len(pictures))[::-1][-MOST_TRAINED_ON:])
    held_out = held_out_mask(len(pictures), options.seed)[rows]
    schedule = Schedule(steps=2000, rate=3e-3, batch=32)
    (run,) = train(lambda _: Network(*sizes), [pictures[rows]], held_out, schedule, options, "Learning to draw")
    assert isinstance(run.objective, Network)
    return Codec(run.objective, np.array(sizes), run.finished)
