"""The one path from data to a result: file → `Study` → method → `Result`."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

from threadpoolctl import threadpool_limits

from causalrep.methods import choose_method
from causalrep.methods.shift.labelled import has_unlabelled_domain
from causalrep.options import Options
from causalrep.pictures.sheets import with_sheets
from causalrep.pictures.stage import with_codec, with_fitted_codes
from causalrep.progress import report
from causalrep.provenance import provenance
from causalrep.result import Estimate, Reading, Result
from causalrep.result.cells import source_of
from causalrep.reuse import score_rows
from causalrep.study import Study, read_study
from causalrep.study.several import read_domains, tables_in
from causalrep.trust import with_stability


def discover(data: Any, **options: Any) -> Result:
    """Find the hidden variables behind `data`, and the causal graph among them.

    `data` is a file's path, a frame, an array, an AnnData or a `Study`; for unpaired domains, a list of tables or
    a mapping from names to them. The options are those of `causalrep discover`, and the fields of `Options`; an unknown
    one is an error.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> result = discover(rng.normal(size=(500, 1)) + rng.normal(size=(500, 4)), resamples=0)
    >>> sorted(result.graph.children("L1"))
    ['x1', 'x2', 'x3', 'x4']
    """
    settings = Options.of(options)
    tables = tables_in(data)
    several = len(tables) > 1
    if len(tables) == 1:
        (data,) = tables.values()
    method = choose_method(settings, several or (isinstance(data, Study) and data.domain_column is not None))
    is_default, settings = settings.method is None, replace(settings, method=method.name)
    report("Reading the data")
    study = (
        data if isinstance(data, Study) else read_domains(tables, settings) if several else read_study(data, settings)
    )
    if is_default and method.name == "icp" and not settings.nonlinear and has_unlabelled_domain(study, settings):
        method = choose_method(settings := replace(settings, method="imsda"))
    implementation = method.load()
    if study.pictures is not None and not study.columns:
        study = with_fitted_codes(study, settings)
    method.check_size(len(study.columns))
    # The matrices are small, so threads only cost; and sums then come out the same on any number of cores.
    with threadpool_limits(1):
        estimate = with_stability(implementation.fit(study, settings), method, study, settings)
        estimate = replace(estimate, identifiability=estimate.identifiability.given(estimate.checks))
        if study.codec is not None:
            estimate = with_codec(estimate, study)
        report("Scoring the rows")
        scores = score_rows(implementation, estimate, study, predict=bool(settings.target or settings.pair))
    settings = replace(settings, jobs=None)  # it changes nothing, so the result does not record it
    result = Result(
        **{field.name: getattr(estimate, field.name) for field in fields(Estimate) if field.name != "scores"},
        method=method.name,
        model_version=method.model_version,
        options=settings,
        data=Reading.of(study),
        provenance=provenance(list(tables.values()) or [data], settings),
        cells=source_of(data),
        latents=scores.latents,
        rows=scores.rows,
        predictions=scores.predictions,
    )
    return result if study.pictures is None else with_sheets(result, implementation, study)
