"""The one path from data to a result: file → `Study` → method → `Result`."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from causalrep.methods import choose_method
from causalrep.methods.declaration import Implementation
from causalrep.options import Options
from causalrep.progress import report
from causalrep.provenance import provenance
from causalrep.result import Estimate, Reading, Result
from causalrep.study import Study, read_study


def discover(data: Any, **options: Any) -> Result:
    """Find the hidden variables behind `data`, and the causal graph among them.

    `data` is a file's path, a frame, an array or a `Study`. The options are those of `causalrep discover`, and the
    fields of `Options`; an unknown one is an error.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> result = discover(rng.normal(size=(500, 1)) + rng.normal(size=(500, 4)))
    >>> sorted(result.graph.children("L1"))
    ['x1', 'x2', 'x3', 'x4']
    """
    settings = Options.of(options)
    method = choose_method(settings)
    settings = replace(settings, method=method.name)
    report("Reading the data")
    study = data if isinstance(data, Study) else read_study(data, settings)
    implementation = method.load()
    # The matrices are small, so threads only cost; and sums then come out the same on any number of cores.
    with threadpool_limits(1):
        estimate = implementation.fit(study, settings)
        estimate = replace(estimate, identifiability=estimate.identifiability.given(estimate.checks))
        report("Scoring the rows")
        latents = score_rows(implementation, estimate, study)
    return Result(
        **{field.name: getattr(estimate, field.name) for field in fields(Estimate)},
        method=method.name,
        model_version=method.model_version,
        options=settings,
        data=Reading.of(study),
        provenance=provenance(data, settings),
        latents=latents,
        rows=row_labels(study),
    )


def score_rows(implementation: Implementation, estimate: Estimate, study: Study) -> pd.DataFrame | None:
    if not estimate.graph.latents or study.covariance is not None:
        return None
    scores = implementation.transform(estimate, study.select(estimate.graph.columns))
    return pd.DataFrame(scores, columns=list(estimate.graph.latents), copy=False)


def row_labels(study: Study) -> pd.DataFrame | None:
    """The id and design columns or, where there are none, the rows' numbers."""
    if study.covariance is not None:
        return None
    return study.design if len(study.design.columns) else pd.DataFrame({"row": np.arange(1, study.rows + 1)})
