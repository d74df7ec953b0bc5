"""What a method would refuse anyway is refused before the minutes that a codec or a backbone takes."""

from __future__ import annotations

import numpy as np

from causalrep.core.neural import Training
from causalrep.errors import InputError
from causalrep.study import Study


def refuse_before_training(study: Study, training: Training) -> None:
    from causalrep.nn.columns import FEWEST_ROWS
    from causalrep.nn.learning import MOST_LATENTS

    assert study.pictures is not None
    if study.rows < FEWEST_ROWS:
        raise InputError(f"A neural method needs at least {FEWEST_ROWS} pictures, and there are {study.rows}.")
    if (training.latents or 0) > MOST_LATENTS:
        raise InputError(f"--latents {training.latents} is too many: the limit is {MOST_LATENTS}.")
    first = study.pictures[0]
    if all(np.array_equal(picture, first) for batch in study.pictures.batches() for picture in batch):
        raise InputError("All the pictures are the same, so nothing can be learnt. Check their paths or their array.")
