"""For methods that are still modules of functions. This file goes with `declaration.py`."""

# mypy: ignore-errors
from causalrep.nn.representation import Decoded


def transform(estimate, study):
    return Decoded.restored(estimate.arrays, {}).transform(study)


def cannot_set(estimate, latent):
    return Decoded.cannot_set(None, latent, estimate)


def measurements_after(estimate, study, change):
    return Decoded.restored(estimate.arrays, {}).intervene(study, change, estimate.graph)
