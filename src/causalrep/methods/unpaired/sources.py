"""Step 1: each domain's number of sources, and its ICA."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri
from scipy.stats import rankdata

from causalrep.errors import InputError
from causalrep.measure.mixing import Measurement, measure_mixing
from causalrep.methods.unpaired.shapes import gaussian_shape, gaussianity, shape_of
from causalrep.stats.design_effect import nearly_independent
from causalrep.stats.ica import Components, ica
from causalrep.study import Study

# With fewer rows, or fewer for each source, ICA finds shapes in Gaussian noise.
FEWEST_ROWS, ROWS_A_SOURCE = 100, 10
# A row that keeps less than this share of the information on some direction would blur the shapes of the sources.
WELL_MEASURED = 0.01
# Up to this many columns, a mixture of as many sources can have the covariance of a factor model.
FEW_COLUMNS = 12
# Each of some ten sources is tested, so valid data are flagged about once in a hundred times.
LEVEL = 1e-3


@dataclass(frozen=True, eq=False)
class Domain:
    name: str
    columns: list[str]
    reduced: Measurement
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
    one_group, columns = np.zeros(study.rows, int), len(study.columns)
    reduced = measure_mixing(study, one_group)
    if columns <= FEW_COLUMNS and (reduced.noise.any() or not reduced.scores.size):
        # What passed for noise was none if every column yields a source of its own. Too few rows leave that untried.
        with suppress(InputError):
            whole = _separated(name, study, measure_mixing(study, one_group, dimensions=columns))
            if len(near_gaussian(whole)) <= 1 and not dependence(whole):
                return whole
    return _separated(name, study, reduced)


def _separated(name: str, study: Study, reduced: Measurement) -> Domain:
    count = reduced.scores.shape[1]
    if not count:
        raise InputError(f"The columns of {name} share no factor, so it has no sources. Choose fewer with --columns.")
    fitted = reduced.scores[measured := _well_measured(study, reduced)]
    # The tests of the sources' shapes need independent rows.
    fitted = fitted[nearly_independent(fitted, study.units_of(measured))]
    if len(fitted) < (needed := max(FEWEST_ROWS, ROWS_A_SOURCE * count)):
        raise InputError(
            f"{name} has {len(fitted)} independent rows with enough values to separate its {count} sources, and needs "
            f"{needed}. Give more rows, or leave out columns, the emptiest first, with --exclude."
        )
    components = ica(fitted, reduced.noise[0])
    noise = components.unmixing @ reduced.noise[0] @ components.unmixing.T
    mixing = reduced.loadings @ components.mixing
    return Domain(name, study.names, reduced, components, components.sources(fitted), noise, mixing)


def _well_measured(study: Study, reduced: Measurement) -> np.ndarray:
    """The rows whose seen cells determine every source."""
    basis = np.linalg.qr(reduced.loadings)[0]
    kept = ~np.isnan(reduced.scores).any(1)
    for chunk in study.chunks():
        gaps = np.isnan(chunk.values)
        # The leverage of the empty cells bounds what any direction loses, so most rows need no decomposition.
        for row in np.flatnonzero(gaps @ (basis**2).sum(1) > 1 - WELL_MEASURED):
            kept[chunk.rows.start + row] &= np.linalg.norm(basis[gaps[row]], 2) ** 2 < 1 - WELL_MEASURED
    return kept


def near_gaussian(domain: Domain) -> list[int]:
    normal = gaussian_shape(len(domain.sources))
    # The sources come least Gaussian first, so each was the choice among those after it.
    tests = (gaussianity(shape_of(values), normal, domain.size - 1 - k) for k, values in enumerate(domain.sources.T))
    return [source for source, test in enumerate(tests) if test.p_value > LEVEL]


def dependence(domain: Domain, seed: int = 0) -> float:
    """The largest significant correlation between curved functions of two sources' ranks.

    The functions are uncorrelated with their own source, so a small error of the unmixing does not show in them.
    """
    rows, size = domain.sources.shape
    features = []
    for source in _with_independent_errors(domain, seed).T:
        rank = rankdata(source) / rows - 0.5
        basis, triangle = np.linalg.qr(np.column_stack([np.ones(rows), source, rank**2, rank**3]))
        features.append(basis[:, 2:] * (np.abs(triangle.diagonal()[2:]) > 1e-8))
    stacked = np.hstack(features)
    squares = ((stacked.T @ stacked) ** 2).reshape(size, 2, size, 2).sum((1, 3))
    np.fill_diagonal(squares, 0)
    return float(np.sqrt(squares[squares > chdtri(4, LEVEL / size**2) / rows].max(initial=0)))


def _with_independent_errors(domain: Domain, seed: int) -> np.ndarray:
    """Correlated measurement errors would pass for dependent sources. Added noise makes their covariance diagonal."""
    scale = np.sqrt(domain.noise.diagonal())
    if not scale.all():
        return domain.sources
    variances, axes = np.linalg.eigh(domain.noise / np.outer(scale, scale))
    sources = domain.sources[np.lexsort(domain.sources.T)]  # sorted, so that the rows' order is immaterial
    added = np.random.default_rng(seed).standard_normal(sources.shape) @ axes * np.sqrt(variances[-1] - variances)
    return sources + added @ axes.T * scale
