"""Estimators for nonlinear independent component analysis."""

from __future__ import annotations

from typing import Any, Self

from causalrep.estimators.base import LatentTransformer


class NeuralTransformer(LatentTransformer):
    """A method on the neural core. By default one run is trained to the end, since scores need no more."""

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


class IVAE(NeuralTransformer):
    """The identifiable VAE (Khemakhem et al. 2020). `fit` takes domains as `env` or `y`, or numbers as `aux`."""

    method = "ivae"

    def fit(self, X: Any, y: Any = None, env: Any = None, aux: Any = None, *, unit: Any = None) -> Self:
        return (
            self._fit_design(X, unit, env=y if env is None else env)
            if aux is None
            else self._fit_design(X, unit, aux=aux)
        )


class GCL(IVAE):
    """Generalised contrastive learning (Hyvärinen et al. 2019), fitted as `IVAE` is."""

    method = "gcl"


class VAE(NeuralTransformer):
    """The β-VAE baseline; with `beta=0` a plain autoencoder."""

    method = "vae"

    def __init__(
        self,
        *,
        latents: int | None = None,
        beta: float = 1.0,
        device: str | None = None,
        resamples: int | None = 0,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        super().__init__(latents=latents, device=device, resamples=resamples, seed=seed, jobs=jobs)
        self.beta = beta


class SparseICA(NeuralTransformer):
    """Nonlinear ICA by structural sparsity (Zheng et al. 2022). `graph_` holds the support of the Jacobian."""

    method = "sparse-ica"
