"""Pictures that vary in too many ways for a flow, and latents that come from a plain encoder in its place."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from causalrep.nn.learning import FittedFlow, Reduced
from causalrep.nn.networks import Flow, tensor
from causalrep.study import Study

# A flow's step costs the cube of the latents. Handwriting or photographs have dozens, and a scene of a few parts fewer.
MOST_IN_A_SCENE = 8


def are_rich_pictures(study: Study, dimension: int) -> bool:
    return study.pictures is not None and dimension > MOST_IN_A_SCENE


def without_flow(
    reduced: Reduced, turn: np.ndarray, other_runs: Sequence[np.ndarray] = (), loss: float = np.inf
) -> FittedFlow:
    """The latents are the reduction's coordinates times `turn`."""
    with torch.random.fork_rng(devices=[]):
        flow = Flow(len(turn), blocks=0).requires_grad_(False)
    flow.linear.data = tensor(turn)
    return FittedFlow(reduced, flow, None, reduced.coordinates @ turn, list(other_runs), loss, None, reduced.finished)
