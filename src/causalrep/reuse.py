"""Using a fitted model on rows."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalrep.errors import InputError
from causalrep.folder import load
from causalrep.methods import METHODS
from causalrep.methods.declaration import Cautioning, Implementation, Predicting
from causalrep.options import Options
from causalrep.pictures.stage import with_codes_like
from causalrep.result import Estimate, Result, Scores
from causalrep.result.integrity import blaming_edits
from causalrep.study import Study, read_like
from causalrep.study.new_rows import present
from causalrep.study.picture_study import read_pictures_like
from causalrep.study.several import read_domain_like
from causalrep.study.spelling import one_spelling

Fitted = Result | str | os.PathLike[str]


@blaming_edits
def apply(result: Fitted, data: Any, **options: Any) -> Scores:
    """The latents of new rows, with columns matched by name.

    `result` is a `Result` or its folder. The options are `id`, `missing`, `array` and `encoding`, for the new
    data, and `domain`, where their columns fit more than one of several fitted files, and `backbone`, where its
    folder has moved.
    """
    fitted, implementation = opened(result)
    if not fitted.graph.latents and not isinstance(implementation, Predicting):
        raise InputError("This result has no latents and predicts nothing, so there is nothing to score.")
    return score_rows(implementation, fitted, read_new_rows(fitted, data, options))


def opened(result: Fitted) -> tuple[Result, Implementation]:
    fitted = result if isinstance(result, Result) else load(result, tables=False)
    method = METHODS.get(fitted.method)
    if method is None or fitted.model_version > method.model_version:
        raise InputError(f"This result of the method {fitted.method} comes from a later causalrep. Upgrade to use it.")
    return fitted, method.load()


def read_new_rows(fitted: Result, data: Any, options: dict[str, Any]) -> Study:
    study = _read_as_fitted(fitted, data, options)
    if not fitted.data.environments or not (found := present([fitted.options.env or ""], list(study.design.columns))):
        return study
    labels, notes = one_spelling(study.design[found[0]], dict.fromkeys(fitted.data.environments))
    return replace(study, design=study.design.assign(**{found[0]: labels}), notes=(*study.notes, *notes))


def _read_as_fitted(fitted: Result, data: Any, options: dict[str, Any]) -> Study:
    domain = options.get("domain")
    given = Options.of({name: value for name, value in options.items() if name != "domain"}).given()
    for name in sorted(given.keys() - {"id", "missing", "array", "encoding", *({"backbone"} & fitted.details.keys())}):
        raise InputError(f"New rows are read as the fitted ones were, so --{name} cannot be used.")
    by_name = {column.name: column for column in fitted.data.columns}
    settings = Options.of(fitted.options.given() | {"n": None, "array": None, "encoding": None} | given)
    if METHODS[fitted.method].several_files:
        return read_domain_like(data, fitted.data.columns, settings, domain)
    if domain is not None:
        raise InputError("--domain chooses among several fitted files, and this result comes from one. Leave it out.")
    if fitted.data.pictures is not None:
        study = read_pictures_like(data, fitted.data.pictures, settings)
        return study if METHODS[fitted.method].takes_pixels else with_codes_like(study, fitted, given.get("backbone"))
    return read_like(
        data, [by_name[name] for name in fitted.graph.columns if name in by_name], fitted.data.covariates, settings
    )


def score_rows(implementation: Implementation, estimate: Estimate, study: Study, predict: bool = True) -> Scores:
    if study.covariance is not None:
        return Scores(None, None)
    rows = study.design if len(study.design.columns) else pd.DataFrame({"row": np.arange(1, study.rows + 1)})
    measured, latents = measured_by(estimate, study), None
    if estimate.graph.latents:
        scores = implementation.transform(estimate, measured) if estimate.scores is None else estimate.scores
        latents = pd.DataFrame(scores, columns=list(estimate.graph.latents), copy=False)
    predictions = (
        implementation.predict(estimate, measured) if predict and isinstance(implementation, Predicting) else None
    )
    cautions = implementation.cautions(estimate, measured) if isinstance(implementation, Cautioning) else []
    if study.pictures is not None and predictions is not None and list(predictions.columns) == study.names:
        # A forecast of codes would pass for measurements, and means nothing to a reader.
        forecasts = implementation.transform(estimate, replace(measured, values=predictions.to_numpy()))
        predictions = pd.DataFrame(forecasts, columns=[f"forecast {name}" for name in estimate.graph.latents])
        cautions = [*cautions, "The predictions are each frame's latents, as forecast from the frames before it."]
    return Scores(latents, rows, predictions, (*study.notes, *cautions))


def measured_by(estimate: Estimate, study: Study) -> Study:
    """The study of the graph's columns. A target is a node of the graph, but a design column of the study."""
    if study.pictures is not None:  # their codes are no part of a result's graph
        return study
    present = set(study.names)
    return study.select([name for name in estimate.graph.columns if name in present])
