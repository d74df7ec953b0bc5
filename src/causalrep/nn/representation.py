"""A trained map from columns to latents and back, as the arrays that a result keeps."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch

from causalrep.core.model import Decoding, Model
from causalrep.graph import Graph
from causalrep.nn.autoencoder import encoded
from causalrep.nn.columns import Axes
from causalrep.nn.networks import Flow, Residual, tensor
from causalrep.study import Study
from causalrep.study.storage.disk.scratch import blocks_of


class Representation(Model):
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

    def transform(self, study: Study) -> np.ndarray:
        return self.encode(self.axes.coordinates(study))


class Decoded(Representation, Decoding):
    """A representation whose latents can be set."""

    def intervene(self, study: Study, change: Mapping[str, np.ndarray], graph: Graph) -> np.ndarray:
        """Each row keeps what the decoder does not explain of it."""
        before = self.transform(study)
        after = before + np.column_stack([change[latent] for latent in graph.latents])
        return study.to_array() + self.decode(after) - self.decode(before)
