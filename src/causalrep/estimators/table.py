"""Estimators for one table."""

from __future__ import annotations

from typing import Any

from causalrep.estimators.base import LatentTransformer, MethodEstimator


class RLCD(LatentTransformer):
    """Rank-based latent causal discovery (Huang et al. 2022; Dong et al. 2024), as a transformer.

    The parameters are the options of `causalrep.discover`. Only `resamples` has another default, since scores do not
    need the bootstrap. `fit` sets `result_`, `graph_`, `n_features_in_` and, given named columns, `feature_names_in_`.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> RLCD().fit_transform(rng.normal(size=(500, 1)) + rng.normal(size=(500, 4))).shape
    (500, 1)
    """

    method = "rlcd"

    def __init__(
        self,
        *,
        latents: int | None = None,
        knowledge: Any = None,
        types: Any = None,
        missing: Any = None,
        resamples: int | None = 0,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.latents = latents
        self.knowledge = knowledge
        self.types = types
        self.missing = missing
        self.resamples = resamples
        self.seed = seed
        self.jobs = jobs


class GIN(RLCD):
    """The generalised independent noise condition (Xie et al. 2020), as a transformer. The parameters are `RLCD`'s."""

    method = "gin"


class LiNGAM(MethodEstimator):
    """The linear non-Gaussian acyclic model (Shimizu et al. 2006). It has no latents: `fit` sets `graph_`."""

    method = "lingam"

    def __init__(
        self,
        *,
        knowledge: Any = None,
        missing: Any = None,
        resamples: int | None = 0,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.knowledge = knowledge
        self.missing = missing
        self.resamples = resamples
        self.seed = seed
        self.jobs = jobs
