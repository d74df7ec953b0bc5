"""`combine`: the mean profile of perturbations applied together, for any result with a control."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.core.method import Method
from causalrep.core.model import Combined, Combining, Model
from causalrep.errors import InputError
from causalrep.relate.combinations.model import Combiner
from causalrep.result.integrity import blaming_edits
from causalrep.reuse import Fitted, method_of, opened
from causalrep.study import Study

__all__ = ["Combined", "combine", "with_combiner"]


class _Beside(Model):
    """What is saved beside a model that predicts no combinations itself."""

    combiner: Combiner | None = None


def with_combiner(estimate: Estimate[Any], method: Method, study: Study) -> Estimate[Any]:
    """Return the estimate with what `combine` needs, if its method compares perturbations with a control."""
    if "control" not in method.requires or study.domain_column or isinstance(estimate.model, Combining):
        return estimate
    arrays, details = _Beside(combiner=Combiner.fit(study)).saved()
    return replace(estimate, arrays=estimate.arrays | arrays, details=estimate.details | details)


@blaming_edits
def combine(result: Fitted, *requests: str | Sequence[str]) -> Combined:
    """Return the predicted mean profile of each combination, with intervals, beside the sum of its single effects.

    The prediction departs from that sum only as far as combinations that were held out support.

    Args:
        result: A result of a control and perturbations, or one whose model is `Combining`, or its folder.
        *requests: Combinations such as "A+B" or ("A", "C", "D"). Default: every pair that has an effect.
    """
    fitted, model = opened(result)
    if not isinstance(model, Combining):
        model = _Beside.restored(fitted.arrays, fitted.details).combiner
    if model is None:
        is_older = "control" in method_of(fitted).requires
        remedy = (
            "Fit it again with this release, from one file" if is_older else "Use discover with --env and --control"
        )
        raise InputError(f"This result of {fitted.method} predicts no combinations. {remedy}.")
    found = model.combine(requests, fitted)
    if not fitted.data.pictures or "backbone" in fitted.details:
        return found
    from causalrep.pictures.codec.codec import Codec
    from causalrep.pictures.stage import drawn

    codec = Codec.of(fitted.arrays)
    pictures = [drawn(codec, table.to_numpy()) for table in (found.predicted, found.additive)]
    return found._replace(pictures=np.stack(pictures, axis=1))
