"""A trained map from columns to latents and back, as the arrays that a result keeps."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from causalrep.neural.autoencoder import encoded
from causalrep.neural.columns import Axes
from causalrep.neural.networks import Flow, Residual, arrays_of, restore, tensor
from causalrep.result import Estimate
from causalrep.study import Study
from causalrep.study.disk.scratch import blocks_of


@dataclass(frozen=True, eq=False)
class Representation:
    """Columns → principal axes → `reducer` → `flow` → latents, standardised; and `decoder` back to the axes."""

    axes: Axes
    reducer: Residual
    flow: Flow
    decoder: Residual

    def encode(self, coordinates: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            parts = (tensor(part) for _, part in blocks_of(coordinates))
            return np.vstack([self.flow.encode(self.reducer(part)).numpy() for part in parts]).astype(float)

    def decode(self, latents: np.ndarray) -> np.ndarray:
        """The columns, in their units."""
        return self.axes.centre + encoded(self.decoder, latents) @ self._to_columns

    @cached_property
    def _to_columns(self) -> np.ndarray:
        return self.axes.axes.T * self.axes.scale

    def arrays(self) -> dict[str, np.ndarray]:
        parts = [arrays_of(getattr(self, name), name) for name in ("reducer", "flow", "decoder")]
        return {f"axes.{name}": array for name, array in self.axes._asdict().items()} | parts[0] | parts[1] | parts[2]

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray]) -> Representation:
        blocks, latents, units = arrays["flow.inward"].shape
        axes = Axes(*(arrays[f"axes.{name}"] for name in Axes._fields))
        with torch.random.fork_rng(devices=[]):
            width = len(axes.variances)
            reducer = Residual(width, latents, len(arrays["reducer.first.bias"]))
            restored = cls(
                axes, reducer, Flow(latents, blocks, units), Residual(latents, width, len(arrays["decoder.first.bias"]))
            )
        for name in ("reducer", "flow", "decoder"):
            restore(getattr(restored, name), arrays, name)
        return restored


def transform(estimate: Estimate, study: Study) -> np.ndarray:
    representation = Representation.of(estimate.model)
    return representation.encode(representation.axes.coordinates(study))


def cannot_set(estimate: Estimate, latent: str) -> str | None:
    claim = estimate.identifiability
    return f"the latent itself is not. {claim.up_to}" if claim.latents[latent] == "none" else None


def measurements_after(estimate: Estimate, study: Study, change: dict[str, np.ndarray]) -> np.ndarray:
    """Each row keeps what the decoder does not explain of it."""
    representation, before = Representation.of(estimate.model), transform(estimate, study)
    after = before + np.column_stack([change[latent] for latent in estimate.graph.latents])
    return study.to_array() + representation.decode(after) - representation.decode(before)
