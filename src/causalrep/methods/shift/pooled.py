"""`pooled`: one predictor for all labelled rows, whatever their domain. The other methods are shown beside it."""

from __future__ import annotations

import numpy as np
import pandas as pd

from causalrep.core.estimate import Estimate
from causalrep.graph import Graph
from causalrep.methods.declaration import Options
from causalrep.methods.shift.comparison import by_domain, pooled_losses
from causalrep.methods.shift.labelled import read_labelled
from causalrep.methods.shift.predictor import Predictor, fit_predictor, predictions_frame
from causalrep.nn.networks import arrays_of
from causalrep.result import Identifiability
from causalrep.study import Study


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    labelled, x = read_labelled(study, options), study.to_array()
    panel, details = by_domain(labelled, {"pooled": pooled_losses(x, labelled, options)})
    return Estimate(
        graph=Graph((), tuple(study.names), ()),
        identifiability=Identifiability(
            "none",
            "Pooled training uses whatever predicts the target here, and may fail in a new domain.",
            ["To predict from the target's causes, try icarl; to adapt to an unlabelled domain, imsda."],
        ),
        checks=(),
        arrays=arrays_of(fit_predictor(x, labelled.target, options, units=labelled.units), "predictor"),
        notes=tuple(labelled.notes),
        panels=(panel,) if panel.rows else (),
        details=labelled.details | details,
    )


def predict(estimate: Estimate, study: Study) -> pd.DataFrame:
    """A row without any measurement gets no prediction."""
    predictor = Predictor.of(estimate.arrays)
    parts = (
        np.where(np.isnan(chunk.values).all(1, keepdims=True), np.nan, predictor.expected(chunk.values))
        for chunk in study.chunks()
    )
    return predictions_frame(estimate.details, np.vstack(list(parts)))
