"""Generation and unpaired translation across domains."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from causalrep.core.neural import NeuralMethod
from causalrep.settings import setting

if TYPE_CHECKING:
    import numpy as np

    from causalrep.core.estimate import Estimate
    from causalrep.core.model import Model
    from causalrep.study import Study


class Translate(NeuralMethod):
    """One generator for all domains, which differ in as few of its components as can be (Xie et al. 2023).

    `causalrep.translate` uses its result. The default `sparsity` is the paper's.
    """

    name = "translate"
    title = "Generation and translation across domains, with the fewest changing components"
    papers = "Xie et al. 2023"
    needs = "Pictures or continuous columns from two or more domains (--env). No row need have a partner in another."
    assumes = (
        "One invertible generator makes the rows of all domains. The domains differ only in a few of its components, "
        "each by a monotone map, and they vary enough."
    )
    identifies = "Which row of one domain goes with which of another, and the invariant latents as a block."
    requires = frozenset({"env"})
    takes_pixels = True
    repeats_failures = True

    sparsity: float = setting(
        0.1, "For translate: how much a changing component costs; 0 is nothing.", least=0, most=1e6
    )

    def fit(self, study: Study) -> Estimate[Any]:
        from causalrep.methods.translation import method

        return method.fit(study, self.sparsity, self.training)

    def restore(self, arrays: Mapping[str, np.ndarray], details: Mapping[str, Any]) -> Model:
        from causalrep.methods.translation.pictures import PictureTranslator
        from causalrep.methods.translation.tables import TableTranslator

        return (TableTranslator if "knots" in arrays else PictureTranslator).restored(arrays, details)


METHODS = [Translate]
