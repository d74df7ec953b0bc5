"""Unpaired domains of digits, and the classifier that judges translations between them."""

from __future__ import annotations

import colorsys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import maximum_filter
from torch import nn
from torch.nn.functional import cross_entropy

Labelled = dict[str, tuple[np.ndarray, np.ndarray]]  # for each domain, pictures (rows, h, w, channels) and digits
DOMAINS, ROWS = ["plain", "coloured", "thickened"], 2700
JUDGE_STEPS = 1500


class Split(NamedTuple):
    pictures: np.ndarray  # these and their domains are all that a method sees
    domains: np.ndarray
    held_out: Labelled
    for_judge: Labelled
    are_matched: bool  # whether the held-out pictures are the same digits in every domain


def in_domain(digits: np.ndarray, domain: str, rng: np.random.Generator) -> np.ndarray:
    """White; or of a random, saturated hue; or white and a pixel thicker on every side."""
    strokes = maximum_filter(digits, (1, 3, 3)) if domain == "thickened" else digits
    colours = np.array([colorsys.hsv_to_rgb(hue, domain == "coloured", 1) for hue in rng.random(len(digits))])
    return np.rint(strokes[..., None] * colours[:, None, None]).astype(np.uint8)


def mnist_domains(folder: Path, seed: int) -> Split:
    """No image is in two domains, or in two of the parts for fitting, for holding out and for the judge."""
    data, rng = np.load(folder / "mnist" / "data.npz"), np.random.default_rng(seed)
    images = data["X_test"]
    *fitted, held_out = np.split(rng.permutation(len(images)), [ROWS, 2 * ROWS, 3 * ROWS])
    return Split(
        np.concatenate([in_domain(images[rows], name, rng) for rows, name in zip(fitted, DOMAINS)]),
        np.repeat(DOMAINS, ROWS),
        {name: (in_domain(images[held_out], name, rng), data["y_test"][held_out]) for name in DOMAINS},
        {name: (in_domain(data["X_train"], name, rng), data["y_train"]) for name in DOMAINS},
        are_matched=True,
    )


def usps_and_mnist(folder: Path, seed: int) -> Split:
    """A fifth is held out. The images are few, so the judge learns from those that the method is fitted on."""
    data, rng = np.load(folder / "usps_mnist" / "data.npz"), np.random.default_rng(seed)
    images = np.rint(255 * data["X"]).astype(np.uint8).reshape(-1, 16, 16, 1)
    is_held_out = rng.random(len(images)) < 0.2

    def part(rows: np.ndarray) -> Labelled:
        own = {str(name): rows & (data["domain"] == name) for name in np.unique(data["domain"])}
        return {name: (images[members], data["y"][members]) for name, members in own.items()}

    return Split(images[~is_held_out], data["domain"][~is_held_out], part(is_held_out), part(~is_held_out), False)


class Judge:
    """A small convolutional network, trained on real pictures to tell their digit and their domain."""

    def __init__(self, split: Split, device: str) -> None:
        torch.manual_seed(0)
        pictures, digits = (
            torch.tensor(np.concatenate(part), device=device) for part in zip(*split.for_judge.values())
        )
        domains = torch.cat([torch.full((len(y),), k) for k, (_, y) in enumerate(split.for_judge.values())]).to(device)
        side, channels = pictures.shape[2:]
        self.network = nn.Sequential(
            *(nn.Conv2d(channels, 16, 5, 2, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU(), nn.Flatten()),
            *(nn.Dropout(0.2), nn.Linear(2 * side**2, 128), nn.ReLU(), nn.Linear(128, 10 + len(split.for_judge))),
        ).to(device)
        optimiser, reach = torch.optim.Adam(self.network.parameters()), side // 14
        for step in range(JUDGE_STEPS):
            optimiser.param_groups[0]["lr"] = 3e-3 * min(1, 2 - 2 * step / JUDGE_STEPS)
            rows, shift = torch.randint(len(pictures), (96,)), torch.randint(-reach, reach + 1, (2,)).tolist()
            logits = self.network(pictures[rows].roll(shift, (1, 2)).permute(0, 3, 1, 2) / 255)
            optimiser.zero_grad()
            loss = cross_entropy(logits[:, :10], digits[rows].long()) + cross_entropy(logits[:, 10:], domains[rows])
            loss.backward()
            optimiser.step()
        self.network.cpu().eval().requires_grad_(False)

    def sees(self, pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logits = self.network(torch.tensor(pictures).permute(0, 3, 1, 2) / 255).numpy()
        return logits[:, :10].argmax(1), logits[:, 10:].argmax(1)
