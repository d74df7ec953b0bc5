"""`ivae` (Khemakhem et al. 2020): given the side variable, the latents are independent Gaussians."""

from __future__ import annotations

from functools import partial

from torch import Tensor

from causalrep.core.estimate import Estimate
from causalrep.methods.declaration import Options
from causalrep.methods.declared_representation import cannot_set, measurements_after, transform
from causalrep.methods.nonlinear.side import GivenSide, Side, read_side
from causalrep.methods.nonlinear.verdict import estimate_given_side
from causalrep.nn import Prior, Task, learn
from causalrep.study import Study

__all__ = ["cannot_set", "fit", "measurements_after", "transform"]


class ConditionalGaussian(Prior):
    def __init__(self, side: Side, latents: int) -> None:
        super().__init__()
        self.given = GivenSide(side, latents)

    def forward(self, z: Tensor, side: Tensor) -> Tensor:
        mean, log_spread = self.given(side)
        return -(((z[:, 0] - mean) * (-log_spread).exp()).square() / 2 + log_spread).sum(1)


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    side = read_side(study, options)
    task = Task(prior=partial(ConditionalGaussian, side), examples=side.rows[:, None], side=(side.values,))
    return estimate_given_side(learn(study, options, task), side, study, options)
