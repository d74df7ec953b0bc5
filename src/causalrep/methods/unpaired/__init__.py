"""Methods for several files with different columns and no shared rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from causalrep.core.method import Method

if TYPE_CHECKING:
    import numpy as np

    from causalrep.core.estimate import Estimate
    from causalrep.methods.unpaired.model import SharedLatents
    from causalrep.study import Study


class MultiDomain(Method):
    """The latents that several tables share, and their graph, where no row is known to be in two of them.

    Each domain's sources come from ICA, and those with one distribution in all domains are shared.
    """

    name = "multidomain"
    title = "Unpaired multi-domain causal representation learning"
    papers = "Sturma et al. 2023"
    needs = "Two or more files from one population, each with its own columns. No row needs to be in two of them."
    assumes = (
        "Each file's columns are a linear mixture of shared latents and of its own, which do not cause the shared "
        "ones. Every latent's noise is skewed, and no two have the same distribution."
    )
    identifies = (
        "The shared noises and the joint distribution of all columns. If each shared latent has two columns "
        "that no other shared latent touches, also those latents and every arrow among them."
    )
    several_files = True
    streams = True
    most_columns = 10_000

    def fit(self, study: Study) -> Estimate[SharedLatents | None]:
        from causalrep.methods.unpaired.fit import fit

        return fit(study, self.seed)

    def restore(self, arrays: Mapping[str, np.ndarray], details: Mapping[str, Any]) -> SharedLatents | None:
        from causalrep.methods.unpaired.model import SharedLatents

        return SharedLatents.restored(arrays, details) if arrays else None


METHODS = [MultiDomain]
