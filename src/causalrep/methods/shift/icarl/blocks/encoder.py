"""From a split of the coordinates to an encoder whose latents are the effects, then the causes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from causalrep.core.neural import Training
from causalrep.methods.shift.icarl.blocks.alignment import Anchors, aligned, cells_of
from causalrep.methods.shift.icarl.blocks.balance import balancing, trace
from causalrep.methods.shift.icarl.blocks.effects import Split
from causalrep.methods.shift.icarl.invariance import Sample
from causalrep.nn.autoencoder import DECODING_STEPS, Decoding
from causalrep.nn.networks import Residual, tensor
from causalrep.nn.trainer import Schedule, held_out_mask, seeded, train

# Up to this share of an effect's noise, what the causes predict of it is no more than an inexact split leaves.
FAINT_TRACE = 0.03
UNITS = 128


class Encoder(NamedTuple):
    network: Residual
    sizes: np.ndarray  # (causes,) how far each moves the measurements, the largest being 1
    weights: np.ndarray  # of the sample's rows, for the predictor
    is_bent: bool  # the effects alter how the causes show, so the network is not linear and the weights are not 1
    finished: bool


def fit_encoder(
    sample: Sample, rows: np.ndarray, split: Split, anchors: Anchors, latents: int, training: Training
) -> Encoder:
    """The sample holds the principal coordinates of `rows`. The split may have used the first ones only."""
    x, count = sample.latents, latents - split.effects.shape[1]
    effects, rest = (x[:, : len(filters)] @ filters for filters in (split.effects, split.causes))
    effects, weights = (effects - effects.mean(0)) / effects.std(0), np.ones(len(x))
    causes, sizes = aligned(rest, rows, np.zeros(len(x)), weights, anchors, count)
    if not effects.size or trace(causes * sizes, sample._replace(latents=effects), training.seed) <= FAINT_TRACE:
        with seeded(training.seed):
            return Encoder(_linear(x, np.hstack([effects, causes])).requires_grad_(False), sizes, weights, False, True)
    cells, effects = cells_of(effects, split.levels, rest.shape[1], training.seed)
    weights, kept = balancing(sample._replace(latents=effects)), cells >= 0
    causes, sizes = aligned(rest[kept], rows[kept], cells[kept], weights[kept], anchors, count)
    # A network smooths the cells' own maps into one.
    examples = [part.astype(np.float32) for part in (x[kept], np.hstack([effects[kept], causes]))]
    schedule, held_out = (
        Schedule(steps=DECODING_STEPS, rate=5e-3, auxiliary=True),
        held_out_mask(len(causes), training.seed),
    )
    (run,) = train(lambda _: Decoding(_linear(*examples)), examples, held_out, schedule, training, "Parting the blocks")
    assert isinstance(run.objective, Decoding)
    return Encoder(run.objective.decoder, sizes, weights, True, run.finished)


def _linear(x: np.ndarray, latents: np.ndarray) -> Residual:
    line = np.linalg.lstsq(np.column_stack([np.ones(len(x)), x]), latents)[0]
    network = Residual(x.shape[1], latents.shape[1], UNITS, line[1:])
    network.linear.bias.data = tensor(line[0])
    return network
