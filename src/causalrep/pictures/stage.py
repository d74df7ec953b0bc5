"""Pictures become columns of codes before a method sees them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from causalrep.options import Options
from causalrep.result import Estimate, Result
from causalrep.study import Column, Study

if TYPE_CHECKING:
    from causalrep.neural.pictures.codec import Codec


def with_fitted_codes(study: Study, options: Options) -> Study:
    from causalrep.neural.pictures.codec import fit_codec

    assert study.pictures is not None
    return with_codes(study, fit_codec(study.pictures, options))


def with_codes_like(study: Study, fitted: Result) -> Study:
    from causalrep.neural.pictures.codec import Codec

    return with_codes(study, Codec.of(fitted.model), fitted.data.columns)


def with_codes(study: Study, codec: Codec, columns: tuple[Column, ...] = ()) -> Study:
    assert study.pictures is not None
    codes = np.vstack([codec.encode(batch) for batch in study.pictures.batches()])
    stem = "code"
    while any(str(name).startswith(stem) and str(name)[len(stem) :].isdigit() for name in study.design.columns):
        stem += "_"
    columns = columns or tuple(Column(f"{stem}{j + 1}") for j in range(codes.shape[1]))
    return replace(study, columns=columns, values=codes.astype(float), codec=codec)


def with_codec(estimate: Estimate, study: Study) -> Estimate:
    assert study.codec is not None
    return replace(estimate, model=estimate.model | study.codec.arrays())
