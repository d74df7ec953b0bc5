"""The fitted predictors: from the target's causes, or from the block that holds them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from causalrep.core.model import Propagating, stored
from causalrep.graph import Graph
from causalrep.methods.shift.kernel import Kernel
from causalrep.methods.shift.predictor import OfTarget, Predictor
from causalrep.nn.representation import Decoded
from causalrep.study import Study

LEAST_PROBABILITY = 1e-3  # a ridge fit can go below zero


class _AroundTarget(Decoded, Propagating, OfTarget):
    def propagate(self, latents: np.ndarray, settings: Mapping[str, float], graph: Graph) -> np.ndarray:
        """The target is held as it was, since its hold on its effects depends on the domain. So nothing else moves."""
        after = latents.copy()
        for latent, value in settings.items():
            after[:, graph.latents.index(latent)] = value
        return after


class FromCauses(_AroundTarget):
    """A network that sees only the target's causes."""

    predictor: Predictor

    def predict(self, study: Study, graph: Graph) -> pd.DataFrame:
        latents = self.transform(study)
        causes = [graph.latents.index(edge.source) for edge in graph if edge.target == self.target]
        expected = self.predictor.expected(only(causes, latents))
        return self.frame(np.where(np.isnan(latents).any(1, keepdims=True), np.nan, expected))


class FromBlock(_AroundTarget):
    """A kernel ridge on the last latents, which are all but the effects."""

    kernel: Kernel
    sizes: np.ndarray = stored("kernel.sizes")  # (causes,) how far each moves the measurements

    def predict(self, study: Study, graph: Graph) -> pd.DataFrame:
        return self.frame(expected_by(self.kernel, self.transform(study)[:, -len(self.sizes) :] * self.sizes))


def only(causes: Sequence[int], latents: np.ndarray) -> np.ndarray:
    """Return the latents with all others at zero, which lets a predictor have no cause at all."""
    return np.where(np.isin(np.arange(latents.shape[1]), causes), latents, 0.0)


def expected_by(kernel: Kernel, causes: np.ndarray) -> np.ndarray:
    """Return probabilities (rows, classes) or values (rows, 1); NaN in a row without latents."""
    outputs = kernel.outputs(np.nan_to_num(causes))
    if outputs.shape[1] > 1:
        outputs = np.maximum(outputs, LEAST_PROBABILITY)
        outputs /= outputs.sum(1, keepdims=True)
    return np.where(np.isnan(causes).any(1, keepdims=True), np.nan, outputs)
