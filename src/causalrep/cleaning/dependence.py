"""Which rows depend on each other: those of a unit or, where no option explains it, neighbours in the file."""

from __future__ import annotations

import pandas as pd

from causalrep.stats.serial import with_blocks
from causalrep.study import Study
from causalrep.study.design.units import with_units


def with_dependence(study: Study) -> Study:
    """The study with its `units`, and a note if it has any."""
    study = with_units(study)
    is_explained = (
        study.units is not None or study.roles.unit or study.roles.time or study.roles.aux or study.roles.pair
    )
    # Cells and pictures are stored by batch or class, and are no series.
    if is_explained or study.roles.counts or study.pictures is not None or study.domain_column:
        return study
    groups = pd.factorize(study.design[study.roles.env])[0] if study.roles.env else None
    return with_blocks(study, groups)
