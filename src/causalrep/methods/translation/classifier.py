"""A classifier of domains that is trained apart from the translator, and only on real rows."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from causalrep.core.neural import Training
from causalrep.methods.translation.networks import Encoder
from causalrep.nn.networks import Residual, tensor
from causalrep.nn.trainer import Objective, Schedule, held_out_mask, train


class Classifier(Objective):
    log_sizes: Tensor

    def __init__(self, shape: tuple[int, ...], sizes: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("log_sizes", tensor(np.log(sizes)))
        self.network: nn.Module = (
            Residual(shape[0], len(sizes)) if len(shape) == 1 else Encoder((shape[0], shape[1], shape[2]), len(sizes))
        )

    def logits(self, x: Tensor) -> Tensor:
        return self.network(x / 255 if x.dtype == torch.uint8 else x.float())

    def forward(self, x: Tensor, domain: Tensor) -> Tensor:
        return cross_entropy(self.logits(x) + self.log_sizes, domain, reduction="none")


def fit_classifier(x: np.ndarray, groups: np.ndarray, training: Training) -> Callable[[np.ndarray], np.ndarray]:
    """From rows of numbers or bytes of pictures to their probabilities (rows, domains), were all domains as large."""
    # Few rows are learnt by heart in a few passes, so the steps follow their number.
    schedule = Schedule(steps=int(np.clip(len(x) // 8, 100, 600)), rate=3e-3, batch=64, auxiliary=True)
    held_out = held_out_mask(len(x), training.seed)
    (run,) = train(
        lambda _: Classifier(x.shape[1:], np.bincount(groups)), [x, groups], held_out, schedule, training, "Checking"
    )
    classifier = run.objective
    assert isinstance(classifier, Classifier)
    return lambda new: np.vstack([classifier.logits(part).softmax(1).numpy() for part in torch.tensor(new).split(256)])
