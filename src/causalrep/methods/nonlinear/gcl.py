"""`gcl` (Hyvärinen et al. 2019): tell each row's own side variable from the others', by a sum over the latents."""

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


class Contrast(Prior):
    """The log odds are Σ_i ψ_i(z_i, u), with each ψ_i a Gaussian log density. The batch supplies the false pairs."""

    def __init__(self, side: Side, latents: int) -> None:
        super().__init__()
        self.given = GivenSide(side, latents)

    def forward(self, z: Tensor, side: Tensor) -> Tensor:
        mean, log_spread = self.given(side)
        precision, z = (-2 * log_spread).exp(), z[:, 0]
        odds = (
            z @ (mean * precision).T
            - z.square() @ precision.T / 2
            - (mean.square() * precision / 2 + log_spread).sum(1)
        )
        return odds.log_softmax(1).diagonal()


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    side = read_side(study, options)
    task = Task(
        prior=partial(Contrast, side), examples=side.rows[:, None], side=(side.values,), explained=None, steps=8000
    )
    return estimate_given_side(learn(study, options, task), side, study, options)
