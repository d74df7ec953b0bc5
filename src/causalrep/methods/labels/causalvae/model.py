"""The trained model in the users' units: rows to concepts, the mask layer, and concepts back to rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np
import torch

from causalrep.methods.labels.causalvae.networks import Decoder, Encoder
from causalrep.nn.columns import Axes
from causalrep.nn.mechanisms import Mechanisms
from causalrep.nn.networks import arrays_of, restore, tensor

CHUNK = 8192


class Units(NamedTuple):
    """Of each label. The networks see (value - centre) / scale, which for a binary label is 0 or 1."""

    centre: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray
    is_binary: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, is_binary: np.ndarray) -> Units:
        low, high = np.nanmin(labels, 0), np.nanmax(labels, 0)
        centre, scale = np.nanmean(labels, 0), np.nanstd(labels, 0)
        return cls(np.where(is_binary, low, centre), np.where(is_binary, high - low, scale), low, high, is_binary)

    def standard(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.scale

    def own(self, z: np.ndarray) -> np.ndarray:
        return self.centre + self.scale * z


@dataclass(frozen=True, eq=False)
class Model:
    """`x` is rows on the principal axes, over `size_of(axes)`; `z` is concepts as `Units.standard` gives them."""

    axes: Axes
    units: Units
    encoder: Encoder
    decoder: Decoder
    mask_layer: Mechanisms
    rest_prior: Mechanisms  # of the decoder's `busiest` free latents, given the concepts

    def after(self, z: np.ndarray, settings: Mapping[int, float], parents: np.ndarray) -> np.ndarray:
        """The change runs along `parents` [effect, cause], and each row keeps its noises."""
        (mean, spread), after, changed = self.mask_layer.evaluate(z), z.copy(), set(settings)
        causes = {k: set(np.flatnonzero(row).tolist()) for k, row in enumerate(parents)}
        for k in TopologicalSorter(causes).static_order():
            if k in settings:
                after[:, k] = settings[k]
            elif causes[k] & changed:
                new_mean, new_spread = (part[:, k] for part in self.mask_layer.evaluate(after))
                after[:, k] = (
                    chance_after(z[:, k], mean[:, k], new_mean)
                    if self.units.is_binary[k]
                    else new_mean + new_spread * (z[:, k] - mean[:, k]) / spread[:, k]
                )
                changed.add(k)
        return after

    def moved(self, x: np.ndarray, z: np.ndarray, after: np.ndarray) -> np.ndarray:
        """How the columns change, in their units, when the concepts do and the free latents keep their noise."""
        rest, busiest = rest_of(self.decoder, x, z), self.decoder.busiest()
        (mean, spread), kept = self.rest_prior.evaluate(after), rest.copy()
        kept[:, busiest] = mean + spread * self.rest_prior.noises(rest[:, busiest], z)
        change = drawn(self.decoder, after, kept) - drawn(self.decoder, z, rest)
        return size_of(self.axes) * change @ self.axes.axes.T * self.axes.scale

    def arrays(self) -> dict[str, np.ndarray]:
        tuples = {f"{part}.{k}": v for part in ("axes", "units") for k, v in getattr(self, part)._asdict().items()}
        networks = arrays_of(self.encoder, "encoder") | arrays_of(self.decoder, "decoder")
        prior = {f"rest.{name}": array for name, array in self.rest_prior.arrays.items()}
        return tuples | networks | prior | self.mask_layer.arrays

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray]) -> Model:
        axes = Axes(*(arrays[f"axes.{name}"] for name in Axes._fields))
        units = Units(*(arrays[f"units.{name}"] for name in Units._fields))
        features, concepts = len(axes.variances), len(units.centre)
        with torch.random.fork_rng(devices=[]):
            encoder = Encoder(features, np.zeros((concepts, concepts)), units.is_binary)
            decoder = Decoder(features, concepts, len(arrays["decoder.log_spread"]))
        restore(encoder, arrays, "encoder")
        restore(decoder, arrays, "decoder")
        prior = {name.removeprefix("rest."): array for name, array in arrays.items() if name.startswith("rest.")}
        return cls(axes, units, encoder, decoder, Mechanisms.of(arrays), Mechanisms(prior))


def size_of(axes: Axes) -> float:
    return float(np.sqrt(axes.variances.mean()))


def read(encoder: Encoder, x: np.ndarray) -> np.ndarray:
    return np.vstack([encoder.concepts(part).numpy() for part in tensor(x).split(CHUNK)]).astype(float)


def rest_of(decoder: Decoder, x: np.ndarray, z: np.ndarray) -> np.ndarray:
    return np.vstack([decoder.rest(*part).numpy() for part in zip(tensor(x).split(CHUNK), tensor(z).split(CHUNK))])


def drawn(decoder: Decoder, z: np.ndarray, rest: np.ndarray) -> np.ndarray:
    return np.vstack([decoder.decode(*part).numpy() for part in zip(tensor(z).split(CHUNK), tensor(rest).split(CHUNK))])


def chance_after(seen: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """That a binary concept holds once its chance has changed, if it holds when a uniform noise is below the chance.

    >>> chance_after(np.array([1.0, 0.0]), np.array([0.5, 0.5]), np.array([0.75, 0.75])).tolist()
    [1.0, 0.5]
    """
    before, after = (np.clip(chance, 1e-3, 1 - 1e-3) for chance in (before, after))
    return seen * np.minimum(after / before, 1) + (1 - seen) * np.maximum((after - before) / (1 - before), 0)
