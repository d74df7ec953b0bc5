"""A fitted `causalvae` on rows without labels: their concepts, and what if one were set."""

from __future__ import annotations

import networkx as nx
import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.errors import InputError, listing
from causalrep.methods.labels.causalvae.model import Model, read, size_of
from causalrep.study import Study

# A concept can be set this share of its labels' range beyond them.
MARGIN = 0.5


def transform(estimate: Estimate, study: Study) -> np.ndarray:
    """For a binary concept, its expected value."""
    model = Model.of(estimate.arrays)
    return model.units.own(read(model.encoder, model.axes.coordinates(study) / size_of(model.axes)))


def cautions(estimate: Estimate, study: Study) -> list[str]:
    return [f"The fit failed a check. {check.message}" for check in estimate.checks if check.status == "fail"]


def cannot_set(estimate: Estimate, latent: str) -> str | None:
    names, is_linear = estimate.graph.latents, estimate.arrays["is_linear"]
    if not estimate.arrays["is_shown"][names.index(latent)]:
        return f"the data show too little of {latent} to tell what a row has now. See the report's panel Concepts."
    below = {names[k] for k in nx.descendants(nx.DiGraph(_parents(estimate).T), names.index(latent))}
    # Along lines, every graph of the class carries a change alike.
    ends = ((edge, {edge.source, edge.target}) for edge in estimate.graph if not edge.directed)
    if bent := [edge for edge, own in ends if own & below and not all(is_linear[names.index(end)] for end in own)]:
        return f"it passes through {listing(bent)}, whose direction is open. If you know it, use --knowledge."
    return None


def _parents(estimate: Estimate) -> np.ndarray:
    names = estimate.graph.latents
    parents = np.zeros((len(names), len(names)), bool)
    for edge in estimate.graph:
        parents[names.index(edge.target), names.index(edge.source)] = True
    return parents


def latents_after(estimate: Estimate, latents: np.ndarray, settings: dict[str, float]) -> np.ndarray:
    model, places = Model.of(estimate.arrays), {}
    units = model.units
    for name, value in settings.items():
        k = estimate.graph.latents.index(name)
        low, high = units.low[k], units.high[k]
        margin = 0 if units.is_binary[k] else MARGIN * (high - low)
        if not low - margin <= value <= high + margin:
            raise InputError(
                f"{name} is set in its label's own units, which ran from {low:.4g} to {high:.4g}. "
                f"The model has seen nothing like {value:g}: give a value in that range."
            )
        places[k] = (value - units.centre[k]) / units.scale[k]
    z = units.standard(latents)
    return latents + units.scale * (model.after(z, places, _parents(estimate)) - z)


def measurements_after(estimate: Estimate, study: Study, change: dict[str, np.ndarray]) -> np.ndarray:
    """Each row keeps its free latents, and what the decoder does not explain of it."""
    model = Model.of(estimate.arrays)
    z = read(model.encoder, x := model.axes.coordinates(study) / size_of(model.axes))
    after = z + np.column_stack([change[name] for name in estimate.graph.latents]) / model.units.scale
    return study.to_array() + model.moved(x, z, after)
