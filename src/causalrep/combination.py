"""`combine`: the mean profile of perturbations applied together, from any model that can predict it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from causalrep.core.model import Combined, Combining
from causalrep.errors import InputError
from causalrep.result.integrity import blaming_edits
from causalrep.reuse import Fitted, opened

__all__ = ["Combined", "combine"]


@blaming_edits
def combine(result: Fitted, *requests: str | Sequence[str]) -> Combined:
    """Return the predicted mean profile of each combination, beside the sum of its single effects.

    Args:
        result: A result whose model is `Combining`, as that of `dvae` is, or its folder.
        *requests: Combinations such as "A+B" or ("A", "C", "D"). Default: every pair that has an effect.
    """
    fitted, model = opened(result)
    if not isinstance(model, Combining):
        raise InputError(f"The method {fitted.method} predicts no combinations. Use discover --method dvae.")
    found = model.combine(requests, fitted)
    if not fitted.data.pictures or "backbone" in fitted.details:
        return found
    from causalrep.pictures.codec.codec import Codec
    from causalrep.pictures.stage import drawn

    codec = Codec.of(fitted.arrays)
    pictures = [drawn(codec, table.to_numpy()) for table in (found.predicted, found.additive)]
    return found._replace(pictures=np.stack(pictures, axis=1))
