"""The encoder and the generator for pictures.

Each has a short path for what acts on the whole picture, such as its colour. Without it a few thousand steps learn
the shapes and leave every picture grey.
"""

from __future__ import annotations

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import relu, silu

Shape = tuple[int, int, int]  # height, width, channels
UNITS, FIRST_WIDTH = 192, 16
LONGEST_GRID = 10  # a picture is halved until no side is longer, so that the dense layers stay small


def _ladder(shape: Shape) -> tuple[list[int], tuple[int, int, int]]:
    """The channels at each scale, from the picture down, and the shape of the last grid."""
    halvings = max(1, math.ceil(math.log2(max(shape[:2]) / LONGEST_GRID)))
    widths = [shape[2], FIRST_WIDTH, *[2 * FIRST_WIDTH] * (halvings - 1)]
    return widths, (-(-shape[0] // 2**halvings), -(-shape[1] // 2**halvings), widths[-1])


class Encoder(nn.Module):
    """From pixels (rows, height, width, channels) to `outputs` numbers."""

    def __init__(self, shape: Shape, outputs: int) -> None:
        super().__init__()
        widths, grid = _ladder(shape)
        self.padding = (0, -shape[1] % 2 ** (len(widths) - 1), 0, -shape[0] % 2 ** (len(widths) - 1))
        self.halvings = nn.ModuleList(nn.Conv2d(a, b, 4, 2, 1) for a, b in pairwise(widths))
        self.layout = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(grid), UNITS), nn.BatchNorm1d(UNITS), nn.SiLU())
        self.overall = nn.BatchNorm1d(sum(widths[1:]))
        self.last = nn.Linear(UNITS + sum(widths[1:]), outputs)

    def forward(self, pixels: Tensor) -> Tensor:
        grid, averages = nn.functional.pad(pixels.permute(0, 3, 1, 2), self.padding), []
        for halving in self.halvings:
            grid = relu(halving(grid))
            averages.append(grid.mean((2, 3)))
        return self.last(torch.cat([self.layout(grid), self.overall(torch.cat(averages, 1))], 1))


class Generator(nn.Module):
    """From latents to the logits of pixels (rows, height, width, channels). It is never told the domain.

    >>> Generator((13, 30, 3), 4)(torch.zeros(2, 4)).shape
    torch.Size([2, 13, 30, 3])
    """

    def __init__(self, shape: Shape, latents: int) -> None:
        super().__init__()
        (widths, self.grid), self.size = _ladder(shape), shape[:2]
        self.first, self.layout = nn.Linear(latents, UNITS), nn.Linear(UNITS, math.prod(self.grid))
        self.doublings = nn.ModuleList(nn.ConvTranspose2d(a, b, 4, 2, 1) for a, b in pairwise(widths[::-1]))
        self.styles = nn.ModuleList(nn.Linear(UNITS, 2 * width) for width in widths[-2::-1])

    def forward(self, z: Tensor) -> Tensor:
        hidden = silu(self.first(z))
        grid = self.layout(hidden).view(-1, *self.grid).permute(0, 3, 1, 2)
        for doubling, style in zip(self.doublings, self.styles):
            gain, shift = style(hidden)[..., None, None].chunk(2, 1)
            grid = torch.addcmul(shift, doubling(relu(grid)), 1 + gain)
        return grid[:, :, : self.size[0], : self.size[1]].permute(0, 2, 3, 1)
