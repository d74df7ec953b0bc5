"""Which latent of one graph is which of another, judged by their neighbours."""

from __future__ import annotations

import numpy as np
from scipy.optimize import linear_sum_assignment

from causalrep.graph.graph import Graph


def match_latents(found: Graph, true: Graph) -> dict[str, str]:
    """Name found latents after the true ones whose neighbours they share. Unmatched ones keep a name apart."""
    names = {latent: f"?{latent}" for latent in found.latents}
    near_found = [found.neighbours(latent) for latent in found.latents]
    near_true = [set(true.neighbours(latent)) for latent in true.latents]
    # Each round matches one more level of latents that have only latent neighbours.
    for _ in range(4 if near_found and near_true else 0):
        overlap = [[len({names.get(v, v) for v in near} & other) for other in near_true] for near in near_found]
        pairs = zip(*linear_sum_assignment(np.array(overlap), maximize=True))
        matched = {found.latents[i]: true.latents[j] for i, j in pairs}
        names = {latent: matched.get(latent, f"?{latent}") for latent in found.latents}
    return names
