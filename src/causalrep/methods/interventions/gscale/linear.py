"""One intervention a latent: linear Gaussian mechanisms (Buchholz et al. 2023).

Under that prior a flow straightens the mixing whatever order it assumes. But the likelihood is so flat among the linear
mixtures left that noisy gradient steps cannot choose one, so `lcd`'s exact search does.
"""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np

from causalrep.methods.interventions.gscale.coupling import Design
from causalrep.methods.interventions.lcd.moments import measure
from causalrep.methods.interventions.lcd.search import search
from causalrep.neural.learning import Learnt, matched_to
from causalrep.neural.networks import tensor


def unmix(z: np.ndarray, groups: np.ndarray, design: Design, seed: int) -> tuple[Design, np.ndarray]:
    """The best design and its encoder (latents, new latents); the old ones, if it has other than single targets."""
    environments, size = design.hits.shape
    moments, whitener, _ = measure(z, groups, np.zeros((environments, size, size)))
    fit = search(moments, np.arange(environments) > 0, True, seed)
    if (fit.design.hits[1:].sum(1) != 1).any():
        return design, np.eye(size)
    order = np.array(fit.design.order())
    return Design(fit.design.hits[:, order], design.differ), (fit.encoder @ whitener)[order].T


def unmixed(learnt: Learnt, rows: np.ndarray, groups: np.ndarray, design: Design, seed: int) -> tuple[Learnt, Design]:
    found, encoder = unmix(learnt.latents[rows], groups, design, seed)
    flow, latents = copy.deepcopy(learnt.flow), learnt.latents @ encoder
    flow.linear.data, flow.offset.data = flow.linear @ tensor(encoder), flow.offset @ tensor(encoder)
    rivals = [rival @ unmix(rival[rows], groups, design, seed)[1] for rival in learnt.rivals]
    matched = [matched_to(latents, rival, learnt.reduced.complete) for rival in rivals]
    return replace(learnt, flow=flow, latents=latents, rivals=matched), found
