"""Estimators for paired rows."""

from __future__ import annotations

from typing import Any, Self

from causalrep.estimators.nonlinear import NeuralTransformer


class PairedTransformer(NeuralTransformer):
    def fit(self, X: Any, y: Any = None, pair: Any = None, *, unit: Any = None) -> Self:
        """`pair`, or else `y`, has each row's id. Two rows share one."""
        return self._fit_design(X, unit, pair=y if pair is None else pair)


class ILCM(PairedTransformer):
    """Causal latents from pairs before and after an intervention (Brehmer et al. 2022). The earlier row is before."""

    method = "ilcm"


class ContentStyle(PairedTransformer):
    """Content and style from two views (von Kügelgen et al. 2021). `result_.blocks` says which latents are which."""

    method = "content-style"
