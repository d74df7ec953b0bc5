"""`vae`: the autoencoder (`--beta 0`) and β-VAE. They compress; nothing makes their latents the true ones."""

from __future__ import annotations

import numpy as np
import torch

from causalrep.core.estimate import Estimate
from causalrep.methods.declaration import Options
from causalrep.methods.declared_representation import measurements_after, transform
from causalrep.nn.autoencoder import Autoencoding, encoded, fit_autoencoder
from causalrep.nn.latents import name_latents
from causalrep.nn.learning import FittedFlow, Reduced, matched_to, principal_rows
from causalrep.nn.networks import Flow
from causalrep.nn.trainer import held_out_mask, seeded
from causalrep.result import Identifiability
from causalrep.study import Study
from causalrep.study.storage.disk.scratch import rows_of

__all__ = ["cannot_set", "fit", "measurements_after", "transform"]

ADVICE = "To identify latents, add domains or a side variable (ivae), interventions (lcd, gscale), time or pairs."


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    axes, x, complete, dimension = principal_rows(study, options)
    beta = 1.0 if options.beta is None else options.beta
    held_out = held_out_mask(int(complete.sum()), options.seed, units=study.units_of(complete))
    runs = fit_autoencoder(
        rows_of(x, complete), np.eye(x.shape[1])[:, :dimension], held_out, options, beta, options.restarts
    )
    encoders = [run.objective.encoder for run in runs if isinstance(run.objective, Autoencoding)]
    latents, *other_runs = (encoded(encoder, x).astype(float) for encoder in encoders)
    with seeded(options.seed):
        flow = Flow(dimension, blocks=0)
    flow.linear.data = torch.eye(dimension)
    kind = f"a variational autoencoder with beta {beta:g}" if beta else "an autoencoder"
    note = f"{dimension} dimensions, through {kind}."
    reduced = Reduced(axes, x, complete, encoders[0], latents, (note,), runs[0].finished, study.units)
    matched = [matched_to(latents, other_run, complete) for other_run in other_runs]
    shown = name_latents(
        FittedFlow(reduced, flow, None, latents, matched, runs[0].loss, None, runs[0].finished), study, options
    )
    up_to = "An autoencoder identifies nothing: any invertible mixture of its latents describes the data as well."
    return shown.estimate(
        Identifiability("none", up_to, [ADVICE], dict.fromkeys(shown.names, "none")), free=shown.names
    )


def cannot_set(estimate: Estimate, latent: str) -> None:
    """Setting one is a traversal of the decoder, which claims nothing about causes."""
