"""`imsda` from end to end: the data choose a route, which splits the latents and, given a target, predicts it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from causalrep.core.estimate import Estimate
from causalrep.errors import InputError
from causalrep.methods.declaration import Options
from causalrep.methods.declared_representation import measurements_after
from causalrep.methods.shift.imsda import flow, linear
from causalrep.methods.shift.imsda.placing import Head, cautions, expected_in_place
from causalrep.methods.shift.imsda.views import View, views_of
from causalrep.methods.shift.labelled import read_domains, read_labelled
from causalrep.methods.shift.predictor import predictions_frame
from causalrep.nn import representation
from causalrep.nn.autoencoder import encoded, fit_decoder
from causalrep.nn.checks import check_reconstruction
from causalrep.nn.columns import FEWEST_ROWS, MOST_AXES
from causalrep.nn.learning import MOST_LATENTS, Reduced, reduce_study
from causalrep.nn.manifold import estimate_dimension
from causalrep.study import Study

__all__ = ["cannot_set", "cautions", "fit", "measurements_after", "predict", "transform"]

# The flow is chosen unasked up to this many dimensions. Beyond, it needs more rows and domains than studies have.
FEW_LATENTS = 16
MOST_LINEAR_LATENTS = 512
# A target may hang on faint directions, so a reduction may lose only this share of the variance beyond noise.
MOST_LOST = 0.01


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    if (options.latents or 0) > (most := min(len(study.columns), MOST_LINEAR_LATENTS)):
        raise InputError(f"--latents {options.latents} is too many: with these columns the limit is {most}.")
    labelled = read_labelled(study, options) if options.target else None
    domains, x = labelled.domains if labelled else read_domains(study, options), study.to_array()
    views = views_of(x, options.latents if (options.latents or 0) > MOST_LATENTS else None, options.seed)
    if reduced := _few_latents(study, x, views[0], options):
        estimate = flow.fit(study, reduced, domains, labelled, options)
    else:
        estimate = linear.fit(study, x, views, domains, labelled, options)
    details = {"env": study.roles.env, "domains": domains.names} | (labelled.details if labelled else {})
    estimate = replace(estimate, details=estimate.details | details)
    return replace(estimate, notes=(*(labelled or domains).notes, *estimate.notes, *cautions(estimate, study)))


def _few_latents(study: Study, x: np.ndarray, view: View, options: Options) -> Reduced | None:
    """The rows in a few coordinates, if those are asked for or leave only noise. No label has a say."""
    if options.latents:
        return reduce_study(study, options) if options.latents <= MOST_LATENTS else None
    if x.shape[1] <= FEW_LATENTS:
        return reduce_study(study, options)
    whole = view.coordinates(x)[~np.isnan(x).any(1), :MOST_AXES]
    if len(whole) < FEWEST_ROWS or estimate_dimension(whole, MOST_LATENTS, options.seed) > FEW_LATENTS:
        return None
    reduced = reduce_study(study, options)
    z, rows = reduced.coordinates[reduced.complete], reduced.x[reduced.complete]
    held_out = reduced.held_out(reduced.complete, options.seed)
    errors = encoded(fit_decoder(z, rows, held_out, options)[0], z[held_out]) - rows[held_out]
    lost = check_reconstruction(errors, reduced.axes.variances, z.shape[1]).statistic or 0
    return reduced if lost < MOST_LOST else None


def transform(estimate: Estimate, study: Study) -> np.ndarray:
    return (representation.transform if estimate.details["route"] == "flow" else linear.transform)(estimate, study)


def predict(estimate: Estimate, study: Study) -> pd.DataFrame | None:
    """Nothing, if the fit had no target."""
    if "target" not in estimate.details:
        return None
    is_flow = estimate.details["route"] == "flow"
    head: Head = flow.FlowHead.of(estimate.arrays) if is_flow else linear.LinearHead.of(estimate.arrays)
    return predictions_frame(estimate.details, expected_in_place(head, transform(estimate, study), estimate, study))


def cannot_set(estimate: Estimate, latent: str) -> str | None:
    invariant = estimate.blocks["invariant"]
    if estimate.details["route"] == "linear" or (latent in invariant and len(invariant) > 1):
        return f"the latent itself is not. {estimate.identifiability.up_to}"
    return representation.cannot_set(estimate, latent)
