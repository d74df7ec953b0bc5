"""Known concepts: columns that label the training rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from causalrep.core.method import KNOWLEDGE
from causalrep.core.neural import NeuralMethod
from causalrep.graph.knowledge import Knowledge

if TYPE_CHECKING:
    import numpy as np

    from causalrep.core.estimate import Estimate
    from causalrep.core.model import Model
    from causalrep.study import Study


class CausalVAE(NeuralMethod):
    """Reads labelled concepts, finds their graph, and redraws a row with one of them set (Yang et al. 2021).

    The latents have the labels' names and units. `latents` counts the concepts and the free latents beside them.
    """

    name = "causalvae"
    title = "Causal variational autoencoder over labelled concepts"
    papers = "Yang et al. 2021"
    needs = "Pictures or continuous columns, and up to 12 concepts (--labels), all given in at least 100 training rows."
    assumes = (
        "The data show every concept. The concepts' graph has no cycle, each mechanism has noise of its own, and no "
        "unlabelled variable causes a concept and anything else."
    )
    identifies = (
        "Each concept, in its label's units; the graph's equivalence class; and the further arrows that nonlinear "
        "mechanisms or non-Gaussian noise direct."
    )
    requires = frozenset({"labels"})
    repeats_failures = True

    knowledge: Knowledge | None = KNOWLEDGE()

    def check_design(self, study: Study) -> None:
        from causalrep.methods.labels.concepts import read_concepts

        read_concepts(study)

    def fit(self, study: Study) -> Estimate[Any]:
        from causalrep.methods.labels.causalvae import method

        return method.fit(study, self.knowledge, self.training)

    def restore(self, arrays: Mapping[str, np.ndarray], details: Mapping[str, Any]) -> Model:
        from causalrep.methods.labels.causalvae.model import ConceptModel

        return ConceptModel.restored(arrays, details)


METHODS = [CausalVAE]
