"""The trained model in the users' units: rows to concepts, the mask layer, and concepts back to rows."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import TopologicalSorter

import networkx as nx
import numpy as np

from causalrep.core.model import Model, Propagating, stored
from causalrep.errors import InputError, listing
from causalrep.graph import Graph
from causalrep.methods.labels.causalvae.networks import Decoder, Encoder
from causalrep.nn.columns import Axes
from causalrep.nn.mechanisms import Mechanisms
from causalrep.nn.networks import tensor
from causalrep.result import Findings
from causalrep.study import Study

CHUNK = 8192
MARGIN = 0.5  # a concept can be set this share of its labels' range beyond them


class Units(Model):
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
        centre, scale = np.where(is_binary, low, centre), np.where(is_binary, high - low, scale)
        return cls(centre=centre, scale=scale, low=low, high=high, is_binary=is_binary)

    def standard(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.scale

    def own(self, z: np.ndarray) -> np.ndarray:
        return self.centre + self.scale * z


class ConceptModel(Propagating):
    """`x` is rows on the principal axes, over `size_of(axes)`; `z` is concepts as `Units.standard` gives them."""

    axes: Axes
    units: Units
    encoder: Encoder
    decoder: Decoder
    mask_layer: Mechanisms = stored("mechanisms")
    rest_prior: Mechanisms = stored("rest.mechanisms")  # of the decoder's `busiest` free latents, given the concepts
    is_linear: np.ndarray  # (concepts,) whose mechanism is a line
    is_shown: np.ndarray  # (concepts,) which can be read from a row

    def transform(self, study: Study) -> np.ndarray:
        """For a binary concept, its expected value."""
        return self.units.own(read(self.encoder, self.axes.coordinates(study) / size_of(self.axes)))

    def cannot_set(self, latent: str, findings: Findings) -> str | None:
        graph, names = findings.graph, findings.graph.latents
        if not self.is_shown[names.index(latent)]:
            return f"the data show too little of {latent} to tell what a row has now. See the report's panel Concepts."
        below = {names[k] for k in nx.descendants(nx.DiGraph(_parents(graph).T), names.index(latent))}
        # Along lines, every graph of the class carries a change alike.
        curved = {name for name, is_linear in zip(names, self.is_linear) if not is_linear}
        ends = ((edge, {edge.source, edge.target}) for edge in graph if not edge.directed)
        if bent := [edge for edge, own in ends if own & below and own & curved]:
            return f"it passes through {listing(bent)}, whose direction is open. If you know it, use --knowledge."
        return None

    def propagate(self, latents: np.ndarray, settings: Mapping[str, float], graph: Graph) -> np.ndarray:
        units, places = self.units, {}
        for name, value in settings.items():
            low, high = units.low[k := graph.latents.index(name)], units.high[k]
            margin = 0 if units.is_binary[k] else MARGIN * (high - low)
            if not low - margin <= value <= high + margin:
                raise InputError(
                    f"{name} is set in its label's own units, which ran from {low:.4g} to {high:.4g}. "
                    f"The model has seen nothing like {value:g}: give a value in that range."
                )
            places[k] = (value - units.centre[k]) / units.scale[k]
        z = units.standard(latents)
        return latents + units.scale * (self._after(z, places, _parents(graph)) - z)

    def intervene(self, study: Study, change: Mapping[str, np.ndarray], graph: Graph) -> np.ndarray:
        """Each row keeps its free latents, and what the decoder does not explain of it."""
        z = read(self.encoder, x := self.axes.coordinates(study) / size_of(self.axes))
        after = z + np.column_stack([change[name] for name in graph.latents]) / self.units.scale
        return study.to_array() + self.moved(x, z, after)

    def _after(self, z: np.ndarray, settings: Mapping[int, float], parents: np.ndarray) -> np.ndarray:
        """The change runs along `parents` [effect, cause], and each row keeps its noises."""
        (mean, scale), after, changed = self.mask_layer.evaluate(z), z.copy(), set(settings)
        causes = {k: set(np.flatnonzero(row).tolist()) for k, row in enumerate(parents)}
        for k in TopologicalSorter(causes).static_order():
            if k in settings:
                after[:, k] = settings[k]
            elif causes[k] & changed:
                new_mean, new_scale = (part[:, k] for part in self.mask_layer.evaluate(after))
                after[:, k] = (
                    probability_after(z[:, k], mean[:, k], new_mean)
                    if self.units.is_binary[k]
                    else new_mean + new_scale * (z[:, k] - mean[:, k]) / scale[:, k]
                )
                changed.add(k)
        return after

    def moved(self, x: np.ndarray, z: np.ndarray, after: np.ndarray) -> np.ndarray:
        """How the columns change, in their units, when the concepts do and the free latents keep their noise."""
        rest, busiest = rest_of(self.decoder, x, z), self.decoder.busiest()
        (mean, scale), kept = self.rest_prior.evaluate(after), rest.copy()
        kept[:, busiest] = mean + scale * self.rest_prior.noises(rest[:, busiest], z)
        change = drawn(self.decoder, after, kept) - drawn(self.decoder, z, rest)
        return size_of(self.axes) * change @ self.axes.axes.T * self.axes.scale


def _parents(graph: Graph) -> np.ndarray:
    parents = np.zeros((len(graph.latents),) * 2, bool)
    for edge in graph:
        parents[graph.latents.index(edge.target), graph.latents.index(edge.source)] = True
    return parents


def size_of(axes: Axes) -> float:
    return float(np.sqrt(axes.variances.mean()))


def read(encoder: Encoder, x: np.ndarray) -> np.ndarray:
    return np.vstack([encoder.concepts(part).numpy() for part in tensor(x).split(CHUNK)]).astype(float)


def rest_of(decoder: Decoder, x: np.ndarray, z: np.ndarray) -> np.ndarray:
    return np.vstack([decoder.rest(*part).numpy() for part in zip(tensor(x).split(CHUNK), tensor(z).split(CHUNK))])


def drawn(decoder: Decoder, z: np.ndarray, rest: np.ndarray) -> np.ndarray:
    return np.vstack([decoder.decode(*part).numpy() for part in zip(tensor(z).split(CHUNK), tensor(rest).split(CHUNK))])


def probability_after(seen: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """That a binary concept holds once its probability has changed, if it holds when a uniform noise is below that.

    >>> probability_after(np.array([1.0, 0.0]), np.array([0.5, 0.5]), np.array([0.75, 0.75])).tolist()
    [1.0, 0.5]
    """
    before, after = (np.clip(probability, 1e-3, 1 - 1e-3) for probability in (before, after))
    return seen * np.minimum(after / before, 1) + (1 - seen) * np.maximum((after - before) / (1 - before), 0)
