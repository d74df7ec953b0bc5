"""Step 1: each domain's number of sources, and its ICA."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from causalrep.errors import InputError
from causalrep.methods.interventions import reduction
from causalrep.stats.ica import Components, ica
from causalrep.study import Study

# With fewer rows, or fewer for each source, ICA finds shapes in Gaussian noise.
FEWEST_ROWS, ROWS_A_SOURCE = 100, 10
# A row that keeps less than this share of the information on some direction would blur the shapes of the sources.
WELL_MEASURED = 0.01


@dataclass(frozen=True, eq=False)
class Domain:
    name: str
    columns: list[str]
    reduced: reduction.Reduction
    components: Components
    sources: np.ndarray  # (fitted rows, sources)
    noise: np.ndarray  # (sources, sources): the covariance of their measurement error
    mixing: np.ndarray  # (columns, sources), in standard deviations of the columns

    @property
    def size(self) -> int:
        return self.sources.shape[1]


def separate(name: str, study: Study) -> Domain:
    if study.rows < FEWEST_ROWS:
        raise InputError(f"{name} has {study.rows} rows, and distributions cannot be compared on under {FEWEST_ROWS}.")
    reduced = reduction.reduce(study, np.zeros(study.rows, int), False, None)
    count = reduced.scores.shape[1]
    if not count:
        raise InputError(f"The columns of {name} share no factor, so it has no sources. Choose fewer with --columns.")
    fitted = reduced.scores[_well_measured(study, reduced)]
    if len(fitted) < (needed := max(FEWEST_ROWS, ROWS_A_SOURCE * count)):
        raise InputError(
            f"{name} has {len(fitted)} rows with enough values to separate its {count} sources, and needs {needed}. "
            "Give more rows, or leave out columns, the emptiest first, with --exclude."
        )
    components = ica(fitted, reduced.noise[0])
    noise = components.unmixing @ reduced.noise[0] @ components.unmixing.T
    mixing = reduced.loadings @ components.mixing
    return Domain(name, study.names, reduced, components, components.sources(fitted), noise, mixing)


def _well_measured(study: Study, reduced: reduction.Reduction) -> np.ndarray:
    """The rows whose seen cells determine every source."""
    basis = np.linalg.qr(reduced.loadings)[0]
    kept = ~np.isnan(reduced.scores).any(1)
    for chunk in study.chunks():
        gaps = np.isnan(chunk.values)
        # The leverage of the empty cells bounds what any direction loses, so most rows need no decomposition.
        for row in np.flatnonzero(gaps @ (basis**2).sum(1) > 1 - WELL_MEASURED):
            kept[chunk.rows.start + row] &= np.linalg.norm(basis[gaps[row]], 2) ** 2 < 1 - WELL_MEASURED
    return kept
