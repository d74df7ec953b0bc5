"""Which rows depend on each other: those of a unit or, where no option explains it, neighbours in the file."""

from __future__ import annotations

import pandas as pd

from causalrep.methods.environments import env_column
from causalrep.options import Options
from causalrep.stats.serial import with_blocks
from causalrep.study import Study
from causalrep.study.units import with_units


def with_dependence(study: Study, options: Options) -> Study:
    """The study with its `units`, and a note if it has any."""
    study = with_units(study, options)
    is_explained = study.units is not None or options.unit or options.time or options.aux or options.pair
    # Cells and pictures are stored by batch or class, and are no series.
    if is_explained or options.counts or study.pictures is not None or study.domain_column:
        return study
    groups = pd.factorize(study.design[env_column(study, options)])[0] if options.env else None
    return with_blocks(study, groups)
