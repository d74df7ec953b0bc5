"""`icarl` from end to end: latents given domain and target, then the target's causes, then a predictor from those."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from causalrep.core.estimate import Estimate
from causalrep.errors import InputError
from causalrep.methods.declaration import Options
from causalrep.methods.declared_representation import cannot_set, measurements_after, transform
from causalrep.methods.rich_pictures import are_rich_pictures
from causalrep.methods.shift.icarl.blocks import method as by_blocks
from causalrep.methods.shift.icarl.from_causes import expected, sample_of, with_causes
from causalrep.methods.shift.icarl.latents import identify
from causalrep.methods.shift.labelled import Labelled, read_labelled
from causalrep.methods.shift.predictor import predictions_frame
from causalrep.nn.latents import name_latents
from causalrep.nn.learning import principal_rows, reduce_study
from causalrep.result import Identifiability
from causalrep.study import Study

__all__ = ["cannot_set", "fit", "latents_after", "measurements_after", "predict", "transform"]

# The search for causes costs the square of the classes, and the fourth power of the latents. More go by blocks.
MOST_CLASSES, MOST_SEARCHED = 20, 16


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    labelled = read_labelled(study, options, fewest_sources=2)
    if (classes := len(labelled.target.classes)) > MOST_CLASSES:
        raise InputError(f"icarl takes at most {MOST_CLASSES} classes, not {classes}. Merge some, or try --method irm.")
    axes, x, complete, dimension = principal_rows(study, options)
    _, y, domains = sample_of(x, labelled, complete)
    _refuse_uniform(labelled, y, domains)
    if dimension > MOST_SEARCHED or are_rich_pictures(study, dimension):
        return by_blocks.fit(study, labelled, axes, x, complete, dimension, options)
    reduced = reduce_study(study, options)
    y = y if classes else (y - y.mean()) / y.std()
    learnt = identify(reduced, np.flatnonzero(labelled.known & reduced.complete), y, domains, options)
    shown = name_latents(learnt, study, options, taken=labelled.domains.names)
    unjudged = shown.estimate(Identifiability("none", "The latents' roles are open."), notes=labelled.notes)
    return with_causes(unjudged, shown.learnt.other_runs, study, labelled, reduced.complete, options)


def _refuse_uniform(labelled: Labelled, y: np.ndarray, domains: np.ndarray) -> None:
    if min(len(np.unique(y)), len(np.unique(domains))) < 2:
        raise InputError(
            f"The labelled rows without a gap come from one domain, or have one value of {labelled.target.name!r}. "
            "Leave out columns with many gaps."
        )


def predict(estimate: Estimate, study: Study) -> pd.DataFrame:
    expect = by_blocks.expected if by_blocks.is_by_blocks(estimate) else expected
    return predictions_frame(estimate.details, expect(estimate, transform(estimate, study)))


def latents_after(estimate: Estimate, before: np.ndarray, settings: Mapping[str, float]) -> np.ndarray:
    """The target is held as it was, since its hold on its effects depends on the domain. So nothing else moves."""
    after = before.copy()
    for latent, value in settings.items():
        after[:, estimate.graph.latents.index(latent)] = value
    return after
