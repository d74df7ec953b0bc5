"""`pooled`: one predictor for all labelled rows, whatever their domain. The other methods are shown beside it."""

from __future__ import annotations

from causalrep.core.estimate import Estimate
from causalrep.core.neural import Training
from causalrep.graph import Graph
from causalrep.methods.shift.comparison import by_domain, pooled_losses
from causalrep.methods.shift.labelled import Labelled
from causalrep.methods.shift.predictor import FromColumns, fit_predictor
from causalrep.result import Identifiability
from causalrep.study import Study


def fit(study: Study, labelled: Labelled, training: Training) -> Estimate[FromColumns]:
    x, target = study.to_array(), labelled.target
    predictor = fit_predictor(x, target, training, units=labelled.units)
    panel, details = by_domain(labelled, {"pooled": pooled_losses(x, labelled, training)})
    return Estimate(
        graph=Graph((), tuple(study.names), ()),
        identifiability=Identifiability(
            "none",
            "Pooled training uses whatever predicts the target here, and may fail in a new domain.",
            ["To predict from the target's causes, try icarl; to adapt to an unlabelled domain, imsda."],
        ),
        model=FromColumns(predictor=predictor, target=target.name, classes=target.classes),
        notes=tuple(labelled.notes),
        panels=(panel,) if panel.rows else (),
        details=details,
    )
