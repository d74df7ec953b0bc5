"""`tdrl` (Yao, Chen and Zhang 2022): nonlinear lagged transitions, which regimes may change."""

from __future__ import annotations

from causalrep.core.estimate import Estimate
from causalrep.methods.declaration import Options
from causalrep.methods.declared_representation import transform
from causalrep.methods.time.forecast import predict
from causalrep.methods.time.process import fit_process
from causalrep.methods.time.transitions import Form
from causalrep.study import Study

__all__ = ["fit", "predict", "transform"]


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    return fit_process(study, options, Form(dynamics_change=bool(options.env)))
