"""An encoder and a decoder for small pictures. Each has a path for where things are, and one for everything else.

Pictures are (rows, height, width, channels). Features are the landmarks' x and y, from -1 to 1, and then the traits.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

LANDMARKS, TRAITS = 12, 32
FEATURES = 2 * LANDMARKS + TRAITS
# Landmarks are sought on a grid of at most this side, and the decoder works on half of it. That bounds a step's cost.
FINEST_GRID = 22
SHARPNESS = 4.0  # of the landmarks' heat maps at the start: enough for a small object to outweigh the background
BLOB = 0.3  # a landmark's radius at the start: wide, so that the decoder feels an object that it has not reached


def _layout(height: int, width: int) -> tuple[int, int, int]:
    """The side of a patch in pixels, and how many rows and columns of patches cover the picture."""
    patch = 2 * -(-max(height, width) // FINEST_GRID)
    return patch, -(-height // patch), -(-width // patch)


def _centres(rows: int, columns: int) -> Tensor:
    """The (x, y) of a grid's cells, row by row."""
    y, x = ((2 * torch.arange(count) + 1) / count - 1 for count in (rows, columns))
    return torch.cartesian_prod(y, x).flip(1)


class Encoder(nn.Module):
    """A landmark is the centre of mass of a heat map (Levine et al. 2016), so it moves in step with what it marks."""

    centres: Tensor

    def __init__(self, height: int, width: int, channels: int) -> None:
        super().__init__()
        patch, rows, columns = _layout(height, width)
        self.padding = (0, 0, 0, patch * columns - width, 0, patch * rows - height)
        self.register_buffer("centres", _centres(2 * rows, 2 * columns), persistent=False)
        self.first = nn.Conv2d(channels, 16, patch // 2 + 2, patch // 2, 1)
        self.heat = nn.Linear(16, LANDMARKS, bias=False)
        self.down = nn.Sequential(nn.Conv2d(16, 32, 3, 2, 1), nn.SiLU(), nn.Conv2d(32, 48, 3, 2, 1), nn.SiLU())
        cells = -(-rows // 2) * -(-columns // 2)
        self.traits = nn.Sequential(nn.Linear(48 * cells, 128), nn.SiLU(), nn.Linear(128, TRAITS))

    def forward(self, pictures: Tensor, opened: float | Tensor) -> Tensor:
        """`opened`, from 0 to 1, scales the traits."""
        local = silu(self.first(pad(pictures, self.padding).permute(0, 3, 1, 2)))
        heat = (SHARPNESS * self.heat.weight) @ local.flatten(2)
        traits = self.traits(self.down(local).permute(0, 2, 3, 1).flatten(1))
        return torch.cat([(heat.softmax(2) @ self.centres).flatten(1), opened * traits], 1)


class Decoder(nn.Module):
    """Paints patch by patch, from a blob around each landmark (Jakab et al. 2018) and a map made from the traits."""

    centres: Tensor

    def __init__(self, height: int, width: int, channels: int) -> None:
        super().__init__()
        self.height, self.width, self.layout = height, width, _layout(height, width)
        patch, rows, columns = self.layout
        self.register_buffer("centres", _centres(rows, columns)[..., None], persistent=False)
        self.log_radius = nn.Parameter(torch.zeros(LANDMARKS))
        self.traits = nn.Sequential(nn.Linear(TRAITS, 192), nn.SiLU(), nn.Linear(192, 24 * rows * columns))
        self.mix, self.neighbours = nn.Linear(3 * LANDMARKS + 24, 48), nn.Conv2d(48, 64, 3, 1, 1)
        self.paint = nn.Linear(64, patch * patch * channels)

    def forward(self, features: Tensor) -> Tensor:
        count, (patch, rows, columns) = len(features), self.layout
        landmarks, traits = features.split([2 * LANDMARKS, TRAITS], 1)
        away = self.centres - landmarks.reshape(count, 1, LANDMARKS, 2).transpose(2, 3).contiguous()
        x, y = (away / (BLOB * (3 * self.log_radius).exp())).unbind(2)
        blob = (-(x * x + y * y) / 2).clamp(min=-30).exp()  # underflow is slow
        # The blob's slopes say where its centre is within a patch.
        cells = torch.cat([blob, 2 * x * blob, 2 * y * blob, self.traits(traits).view(count, rows * columns, -1)], 2)
        cells = silu(self.mix(2 * cells)).view(count, rows, columns, -1).permute(0, 3, 1, 2)
        patches = self.paint(silu(self.neighbours(cells)).permute(0, 2, 3, 1)).view(count, rows, columns, patch, -1)
        return patches.transpose(2, 3).reshape(count, rows * patch, columns * patch, -1)[:, : self.height, : self.width]
