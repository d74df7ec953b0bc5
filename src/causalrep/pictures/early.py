"""What a method would refuse anyway is refused before the minutes that a codec or a backbone takes."""

from __future__ import annotations

import numpy as np

from causalrep.errors import InputError
from causalrep.methods.environments import environments
from causalrep.options import Options
from causalrep.study import Study


def refuse_before_training(study: Study, options: Options) -> None:
    from causalrep.methods.nonlinear.side import read_side
    from causalrep.methods.pairs.pairing import read_pairs
    from causalrep.methods.shift.labelled import read_labelled
    from causalrep.methods.time.sample import read_sample
    from causalrep.neural.columns import FEWEST_ROWS
    from causalrep.neural.learning import MOST_LATENTS

    assert study.pictures is not None
    if study.rows < FEWEST_ROWS:
        raise InputError(f"A neural method needs at least {FEWEST_ROWS} pictures, and there are {study.rows}.")
    if (options.latents or 0) > MOST_LATENTS:
        raise InputError(f"--latents {options.latents} is too many: the limit is {MOST_LATENTS}.")
    first = study.pictures[0]
    if all(np.array_equal(picture, first) for batch in study.pictures.batches() for picture in batch):
        raise InputError("All the pictures are the same, so nothing can be learnt. Check their paths or their array.")
    if options.method in ("ivae", "gcl"):
        read_side(study, options)
    if options.method == "gscale":
        from causalrep.methods.interventions.gscale.method import refuse_soft

        refuse_soft(options)
    if options.method in ("gscale", "dvae"):
        environments(study, options)
    elif options.env and options.target:
        read_labelled(study, options)
    elif options.env:
        environments(study, options, with_control=False)
    if options.labels:
        from causalrep.methods.labels.concepts import read_concepts

        read_concepts(study, options)
    if options.pair:
        read_pairs(study, options)
    if options.time:
        read_sample(study, options)
