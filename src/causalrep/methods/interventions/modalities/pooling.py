"""One graph among the shared latents, from the rows of all modalities."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from causalrep.graph import Edge
from causalrep.measure.mixing.moments import environment_moments
from causalrep.methods.interventions.lcd import naming, verdict
from causalrep.methods.interventions.lcd.routes import find_model
from causalrep.methods.interventions.modalities.matching import View, within_cells
from causalrep.result import Check, Identifiability
from causalrep.study.design.environments import Environments

if TYPE_CHECKING:
    from causalrep.methods.interventions import Route


class Pooled(NamedTuple):
    correction: np.ndarray  # (shared, shared), near the identity: from a modality's latents to those of the pooled fit
    edges: list[Edge]
    targets: dict[str, list[str]]
    claim: Identifiability
    checks: list[Check]


def pool(
    views: Sequence[View],
    noises: Sequence[np.ndarray],
    groups: Environments,
    units: np.ndarray | None,
    names: Sequence[str],
    route: Route,
    seed: int,
) -> Pooled | None:
    """Return `lcd`'s search on the matched latents of all rows, or None if it finds no causal model.

    Args:
        views: Each modality's latents, with matching signs.
        noises: For each, the covariance (shared, shared) of their measurement error.
        groups: The environments of all rows, one modality after another.
        units: Those rows' independent units.
        names: Of the shared latents.
        route: Hard or soft.
        seed: For restarts.
    """
    count, scores = len(groups.names), np.vstack([view.scores for view in views])
    rows = np.array([np.bincount(view.groups + 1, minlength=count + 1)[1:] for view in views])
    noise = np.tensordot((rows / np.maximum(rows.sum(0), 1)).T, noises, 1)
    moments, whitener, _ = environment_moments(scores, groups, noise, units)
    # A cell that is read out twice is one draw of the latents.
    repeated = sum(paired[1] for view in views[1:] if (paired := within_cells(views[0], view)))
    moments = replace(moments, rows=moments.rows * (1 - repeated / rows.sum()))
    found = naming.present(find_model(moments, route == "hard", seed, route), moments, np.linalg.inv(whitener))[0]
    if found.fit is None:
        return None
    encoder = found.encoder @ whitener
    places = linear_sum_assignment(np.abs(np.linalg.inv(encoder).T), maximize=True)[1]
    own = [names[k] for k in places]
    identified = naming.theory(found.fit.design, own)
    return Pooled(
        encoder[np.argsort(places)],
        naming.edges(found.fit, identified, own),
        {label: [own[i] for i in np.flatnonzero(hit)] for label, hit in zip(groups.names[1:], found.hits[1:])},
        verdict.of_graph(found.fit, identified),
        list(verdict.check_absent_edges(found.fit, own)) if route == "hard" else [],
    )
