"""The one path from data to a result: file → `Study` → method → `Result`."""

from __future__ import annotations

from dataclasses import fields, replace
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from causalrep.cleaning import clean
from causalrep.errors import InputError
from causalrep.methods import choose_method
from causalrep.methods.declaration import Declaration
from causalrep.methods.environments import env_column
from causalrep.methods.shift.labelled import has_unlabelled_domain
from causalrep.options import Options
from causalrep.parallel import cluster_in_force, spreading_over
from causalrep.picture_output.presenting import in_pictures, with_codec_checks
from causalrep.pictures.stage import encode
from causalrep.progress import report
from causalrep.provenance import files_among, provenance
from causalrep.result import Estimate, Reading, Result
from causalrep.result.cells import source_of
from causalrep.reuse import score_rows
from causalrep.stats.pair_sums import PairSums, sum_pairs
from causalrep.study import Study
from causalrep.study.build import study_of, table_of
from causalrep.study.categories import Handling
from causalrep.study.limits import refuse_holding
from causalrep.study.picture_study import has_pictures
from causalrep.study.several import read_domains, tables_in
from causalrep.trust import with_stability


def discover(data: Any, **options: Any) -> Result:
    """Find the hidden variables behind `data`, and the causal graph among them.

    `data` is a file's path, a frame (pandas, polars or Dask), an array, an AnnData or a `Study`; for unpaired
    domains, a list of tables or a mapping from names to them. The options are those of `causalrep discover`, and the
    fields of `Options`; an unknown one is an error. Pictures are an array of 3 to 5 dimensions, alone or in a mapping
    beside the design's arrays, or a table with a column of paths.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> result = discover(rng.normal(size=(500, 1)) + rng.normal(size=(500, 4)), resamples=0)
    >>> sorted(result.graph.children("L1"))
    ['x1', 'x2', 'x3', 'x4']
    """
    settings = Options.of(options)
    with spreading_over(settings.jobs, settings.scheduler):
        return _discover(data, replace(settings, scheduler=None))  # it changes nothing, so no result records it


def _discover(data: Any, settings: Options) -> Result:
    tables = tables_in(data)
    if len(tables) == 1:
        (data,) = tables.values()
    method, study = _method_and_study(data, tables, settings)
    settings = replace(settings, method=method.name)
    implementation = method.load()
    if method.is_neural and (cluster := cluster_in_force()):
        cluster.require("torch")
    encoded = encode(study, settings, method.takes_pixels)
    study = encoded.study
    method.check_size(len(study.columns))
    if study.is_on_disk and not method.streams:
        refuse_holding(method.name, study.rows, len(study.columns))
    if study.is_on_disk and not cluster_in_force():
        settings = replace(settings, jobs=settings.jobs or 1)  # each further process takes as much memory again
    # The matrices are small, so threads only cost; and sums then come out the same on any number of cores.
    with threadpool_limits(1):
        cleaned = clean(study, method, settings)
        study, kept = cleaned.whole, cleaned.kept
        estimate = with_stability(implementation.fit(kept, settings), method, kept, settings)
        if cleaned.set_aside:
            estimate = replace(estimate, scores=None)  # they are of the kept rows alone
        estimate = with_codec_checks(encoded.kept_in(estimate), study, settings.seed)
        estimate = replace(estimate, identifiability=estimate.identifiability.given(estimate.checks))
        report("Scoring the rows")
        scores = score_rows(implementation, estimate, study, predict=bool(settings.target or settings.pair))
    settings = replace(settings, jobs=None)  # it changes nothing, so the result does not record it
    if "backbone" in estimate.details:
        settings = replace(settings, backbone=estimate.details["backbone"]["name"])
    result = Result(
        **{field.name: getattr(estimate, field.name) for field in fields(Estimate) if field.name != "scores"},
        method=method.name,
        model_version=method.model_version,
        options=settings,
        data=Reading.of(study, env_column(study, settings) if settings.env else None),
        provenance=provenance(list(tables.values()) or [data], settings),
        cells=source_of(data),
        inputs=files_among(tables.values() or [data]),
        latents=scores.latents,
        rows=cleaned.marked(scores.rows),
        predictions=scores.predictions,
    )
    return result if study.pictures is None or method.takes_pixels else in_pictures(result, implementation, study)


def _method_and_study(data: Any, tables: dict[str, Any], settings: Options) -> tuple[Declaration, Study]:
    """The method is settled as early as can be, so that a wrong option is refused before pictures are decoded."""
    several = len(tables) > 1 or (isinstance(data, Study) and data.domain_column is not None)
    if several or settings.method:
        choose_method(settings, several)
    report("Reading the data")
    source = (
        data if isinstance(data, Study) else read_domains(tables, settings) if several else table_of(data, settings)
    )
    pictures = source.pictures is not None if isinstance(source, Study) else has_pictures(source, settings)
    if settings.backbone and not pictures:
        raise InputError("--backbone is for pictures, and these data are columns of measurements. Leave it out.")
    # Whether a target's default method has latents is known only once the domains' labels are read.
    may_adapt = bool(settings.target) and settings.method is None and not settings.nonlinear
    method = choose_method(replace(settings, latents=None) if may_adapt else settings, several, pictures)
    is_linear = not (method.is_neural or settings.nonlinear)
    nominal: Handling = "adjust" if "covariates" in method.accepts else "refuse" if is_linear else "keep"
    first_pass = partial(_pairs_for, method) if method.starts_from_pairs else None
    study = source if isinstance(source, Study) else study_of(source, settings, first_pass, nominal)
    if may_adapt and method.name in ("icp", "icarl") and has_unlabelled_domain(study, settings):
        settings = replace(settings, method="imsda")
    return choose_method(settings, several, pictures), study


def _pairs_for(method: Declaration, study: Study) -> PairSums:
    method.check_size(len(study.columns))
    return sum_pairs(study)
