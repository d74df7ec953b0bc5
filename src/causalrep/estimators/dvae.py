"""The estimator for perturbation screens."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sklearn.utils.validation import check_is_fitted

from causalrep.combination import Combined, combine
from causalrep.estimators.interventions import _Intervened


class DVAE(_Intervened):
    """The discrepancy VAE (Zhang et al. 2023)."""

    method = "dvae"

    def __init__(
        self,
        *,
        control: Any = None,
        counts: bool = False,
        latents: int | None = None,
        device: str | None = None,
        resamples: int | None = 0,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.control = control
        self.counts = counts
        self.latents = latents
        self.device = device
        self.resamples = resamples
        self.seed = seed
        self.jobs = jobs

    def combine(self, *requests: str | Sequence[str]) -> Combined:
        """The mean profiles of combinations such as "A+B", beside the additive baseline."""
        check_is_fitted(self, "result_")
        return combine(self.result_, *requests)
