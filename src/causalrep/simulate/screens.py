"""Perturbation screens in which programmes interact, so that two perturbations do not add up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from causalrep.errors import InputError, suggestion
from causalrep.simulate.sources import Mixing, as_table, random_mixing, signed

Interaction = Literal["none", "polynomial", "saturating", "rectified", "gated"]
INTERACTIONS = get_args(Interaction)


class Perturbation(NamedTuple):
    """A soft intervention on one programme. With the defaults it is idle."""

    target: int
    shift: float = 0.0
    std: float = 1.0  # multiplies the programme's own noise
    coupling: float = 1.0  # multiplies what its parents contribute


@dataclass(frozen=True)
class Screen:
    """Programmes in a causal order, and genes that mix them. Labels are "control", "p1" or "p1+p2".

    >>> rng = np.random.default_rng(0)
    >>> screen = Screen.random(rng, programmes=3, genes=20)
    >>> table, programmes = screen.sample(rng, 50, ["control", "p1", "p1+p3"])
    >>> table.shape, programmes.shape, screen.mean(rng, "p2+p3").shape
    ((150, 21), (150, 3), (20,))
    """

    weights: np.ndarray  # [child, parent]
    gates: np.ndarray  # [child, parent, parent]: the weights of products of two parents' saturated levels
    mixing: Mixing
    perturbations: dict[str, Perturbation]
    noise: np.ndarray  # (genes,) standard deviations

    @classmethod
    def random(
        cls,
        rng: np.random.Generator,
        programmes: int = 5,
        genes: int = 100,
        interaction: Interaction = "polynomial",
        perturbations: int | None = None,
        density: float = 0.4,
        noise: float = 0.3,
        shifts_only: bool = False,
    ) -> Screen:
        """Return a screen whose perturbations take the programmes in turn. `noise` is in s.d. of a control gene.

        The programmes interact in the genes (a quadratic, a layer of tanh units, or layers of leaky rectifiers), or
        for "gated" in their own mechanisms, under a linear mixing.
        """
        if interaction not in INTERACTIONS:
            raise InputError(f"There is no interaction {interaction!r}. {suggestion(interaction, INTERACTIONS)}")
        is_gated, shape = interaction == "gated", (programmes, programmes)
        present = np.tril(rng.random(shape) < (max(density, 0.8) if is_gated else density), -1)
        weights = present * signed(rng, 0.3, 0.7, shape)
        pairs = np.triu(present[:, :, None] & present[:, None], 1)
        gates = is_gated * pairs * signed(rng, 1.5, 2.5, pairs.shape)
        chosen = {}
        for number in range(perturbations or programmes):
            shift, std, coupling = signed(rng, 2, 3, ()), rng.uniform(0.7, 1.1), rng.uniform(0.3, 1)
            chosen[f"p{number + 1}"] = Perturbation(
                number % programmes, float(shift), *(() if shifts_only else (std, coupling))
            )
        mixing = _mixing(rng, programmes, genes, interaction)
        quiet = cls(weights, gates, mixing, chosen, np.zeros(genes))
        return cls(weights, gates, mixing, chosen, noise * mixing(quiet.programmes(rng, 2000, "control")).std(0))

    @property
    def parents(self) -> np.ndarray:
        """[child, parent]"""
        return self.weights != 0

    def programmes(self, rng: np.random.Generator, rows: int, label: str) -> np.ndarray:
        """Return the levels (rows, programmes) under a label."""
        count = len(self.weights)
        shifts, stds, couplings = np.zeros(count), np.ones(count), np.ones(count)
        for name in [] if label == "control" else label.split("+"):
            if name not in self.perturbations:
                raise InputError(f"There is no perturbation {name!r}. {suggestion(name, self.perturbations)}")
            own = self.perturbations[name]
            shifts[own.target] += own.shift
            stds[own.target] *= own.std
            couplings[own.target] *= own.coupling
        levels = shifts + stds * rng.standard_normal((rows, count))
        for child in range(count):
            opened = np.tanh(levels / 2)
            inherited = levels @ self.weights[child] + (opened @ self.gates[child] * opened).sum(1)
            levels[:, child] += couplings[child] * inherited
        return levels

    def sample(
        self, rng: np.random.Generator, rows: int, labels: Sequence[str] | None = None
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """Return `rows` cells for each label in "env" (default: the control and each single), and their levels."""
        labels = ["control", *self.perturbations] if labels is None else labels
        levels = np.vstack([self.programmes(rng, rows, label) for label in labels])
        values = self.mixing(levels) + self.noise * rng.standard_normal((len(levels), len(self.noise)))
        return as_table(rng, values, env=np.repeat(labels, rows)), levels

    def mean(self, rng: np.random.Generator, label: str, rows: int = 10_000) -> np.ndarray:
        """Return the mean profile (genes,) under a label, from so many cells without noise."""
        return self.mixing(self.programmes(rng, rows, label)).mean(0)


def _mixing(rng: np.random.Generator, programmes: int, genes: int, interaction: Interaction) -> Mixing:
    if interaction == "rectified":
        return random_mixing(rng, programmes, genes)
    linear = rng.normal(size=(programmes, genes)) / np.sqrt(programmes)
    if interaction == "polynomial":
        first, second = np.triu_indices(programmes)
        products = 0.6 * rng.normal(size=(len(first), genes)) / programmes
        return lambda z: z @ linear + z[:, first] * z[:, second] @ products
    if interaction == "saturating":
        units = 4 * programmes
        inward, bias = 0.8 * rng.normal(size=(programmes, units)) / np.sqrt(programmes), rng.normal(0, 0.5, units)
        outward = 2 * rng.normal(size=(units, genes)) / np.sqrt(units)
        return lambda z: np.tanh(z @ inward + bias) @ outward
    return lambda z: z @ linear
