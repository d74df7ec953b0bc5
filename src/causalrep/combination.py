"""`combine`: the mean profile of perturbations applied together, beside the additive baseline."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from causalrep.errors import InputError, listing
from causalrep.methods.interventions.dvae.labels import asked_for
from causalrep.printing import with_visible_repr
from causalrep.result import Record
from causalrep.result.integrity import blaming_edits
from causalrep.reuse import Fitted, opened

# The values in each table: 400 MB.
MOST_VALUES = 50_000_000


@with_visible_repr
class Combined(NamedTuple):
    """Mean profiles, one row a combination. For counts they are means of log(1 + count) at a common library size."""

    predicted: pd.DataFrame
    additive: pd.DataFrame  # the control plus the single effects
    control: pd.Series
    notes: tuple[str, ...]
    # For pictures, the two mean codes drawn: bytes (combinations, predicted or additive, height, width, channels).
    pictures: np.ndarray | None = None


@blaming_edits
def combine(result: Fitted, *requests: str | Sequence[str]) -> Combined:
    """Predict combinations from a result of `dvae` or its folder: `combine(result, "A+B", ("A", "C", "D"))`.

    Without any, it predicts every pair of perturbations that have an effect.
    """
    fitted, _ = opened(result)
    if fitted.method != "dvae":
        raise InputError(
            f"Only dvae predicts combinations, and this result is from {fitted.method}. Use discover --method dvae."
        )
    from causalrep.methods.interventions.dvae.prediction import Predictor  # it needs torch

    details, predictor, columns = fitted.details, Predictor.of(fitted.arrays), [own.name for own in fitted.data.columns]
    known = {name: number for number, name in enumerate(details["perturbations"])}
    active = [name for name, number in known.items() if predictor.numbers[number] >= 0]
    asked = [asked_for(own, known, details["control"]) for own in requests] or list(map(list, combinations(active, 2)))
    if not asked:
        raise InputError(f"Fewer than two perturbations have an effect. Name a combination of {listing(known, 12)}.")
    if len(asked) * len(columns) > MOST_VALUES:
        raise InputError(f"{len(asked):,} combinations of {len(columns):,} columns are too many at once. Name fewer.")
    members = [[known[name] for name in own] for own in asked]
    index = pd.Index(["+".join(own) or details["control"] for own in asked], name="combination")
    predicted, additive = (
        pd.DataFrame(predictor.control + effects(members), index, columns)
        for effects in (predictor.effects, predictor.additive)
    )
    run = [label for label, own in zip(index, asked) if sorted(own) in details["combinations"]]
    idle = sorted({name for own in asked for name in own} - set(active))
    notes = [fitted.check("additive_baseline").message]
    notes += [f"Run in the screen, and so part of the training: {listing(run)}."] * bool(run)
    notes += [f"No latent is moved by {listing(idle)}, so no interaction with it is predicted."] * bool(idle)
    if details["depth"]:
        notes.append(f"Values are means of log(1 + count), with every cell scaled to {details['depth']:,.0f} counts.")
    control = pd.Series(predictor.control, columns, name=details["control"])
    return Combined(predicted, additive, control, tuple(notes), _drawn(fitted, predicted, additive))


def _drawn(fitted: Record, *tables: pd.DataFrame) -> np.ndarray | None:
    if not fitted.data.pictures or "backbone" in fitted.details:
        return None
    from causalrep.pictures.codec.codec import Codec
    from causalrep.pictures.stage import drawn

    codec = Codec.of(fitted.arrays)
    return np.stack([drawn(codec, table.to_numpy()) for table in tables], axis=1)
