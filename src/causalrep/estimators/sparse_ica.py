"""The estimator for independent latents under a sparse nonlinear mixing."""

from __future__ import annotations

from causalrep.estimators.base import LatentTransformer


class SparseICA(LatentTransformer):
    """Nonlinear ICA by structural sparsity (Zheng et al. 2022). `graph_` holds the support of the Jacobian."""

    method = "sparse-ica"

    def __init__(
        self,
        *,
        latents: int | None = None,
        device: str | None = None,
        resamples: int | None = 0,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.latents = latents
        self.device = device
        self.resamples = resamples
        self.seed = seed
        self.jobs = jobs
