"""What the methods for non-Gaussian noise share: their rows, and their checks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from causalrep.errors import InputError, listing
from causalrep.measure.linear_scores import Standardisation
from causalrep.measure.screening import Screened
from causalrep.result import Check
from causalrep.stats import Test

LEVEL = 0.002
FEWEST_COMPLETE_ROWS = 20
# A dependence must also be this strong (χ² beyond its df, for each row) to fail the check: estimated stand-ins and
# orders leave traces that enough rows would always find.
NOTICEABLE = 0.01
# A column is clearly not Gaussian from here on: skewness, and excess kurtosis.
SKEWED, HEAVY_OR_LIGHT = 0.4, 0.8


def complete_rows(screened: Screened, weights: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Sums (columns, sums) of the standardised, adjusted columns, in the rows that have all they need; and a note."""
    study, used = screened.study, weights.any(1)
    scale, place = Standardisation.of(study, screened.pairs), [*map(study.names.index, screened.correlations.names)]
    sums = np.vstack([scale.standardise(chunk)[:, place][:, used] @ weights[used] for chunk in study.chunks()])
    sums = sums[~np.isnan(sums).any(1)]
    if len(sums) < min(FEWEST_COMPLETE_ROWS, study.rows):
        emptiest = study.names[int(screened.pairs.together.diagonal()[: len(place)].argmin())]
        raise InputError(
            f"Only {len(sums)} rows have no gap, and tests of independence need whole rows. Leave out columns with "
            f"many gaps, such as {emptiest!r}, or use --method rlcd."
        )
    return sums, [f"Directions rest on the {len(sums):,} rows without a gap."] if len(sums) < study.rows else []


def is_coarse(screened: Screened) -> bool:
    return 2 * sum(column.kind != "continuous" for column in screened.study.columns) > len(screened.study.columns)


def check_non_gaussianity(p_values: Mapping[str, float], coarse: bool) -> Check:
    """From each variable's test of normality. One Gaussian noise among them does no harm."""
    if coarse:
        message = (
            "Most columns are coarse answers, whose shape says nothing of the noise behind them: use --method rlcd."
        )
        return Check("non_gaussianity", "fail", 0.0, message)
    gaussian = [name for name, p_value in p_values.items() if p_value > LEVEL / len(p_values)]
    share = 1 - len(gaussian) / max(len(p_values), 1)
    if len(gaussian) == len(p_values):
        return Check(
            "non_gaussianity", "fail", share, "The data are too near Gaussian to show directions: use --method rlcd."
        )
    if len(gaussian) > 1:
        return Check(
            "non_gaussianity", "warn", share, f"{listing(gaussian)} are near Gaussian: edges there may stay undirected."
        )
    return Check("non_gaussianity", "pass", share, "The noise is clearly not Gaussian.")


def check_independence(name: str, tests: Mapping[tuple[str, str], Test], rows: int) -> Check:
    """From the tests of each variable's noise against variables before it. Arrows that fail them are named."""
    if not tests:
        return Check(name, "untestable", None, "There is no pair of variables to test.")
    strengths = {
        pair: (test.statistic - test.df) / rows for pair, test in tests.items() if test.p_value < LEVEL / len(tests)
    }
    broken = sorted((pair for pair in strengths if strengths[pair] > NOTICEABLE), key=lambda pair: -strengths[pair])
    if not broken:
        return Check(
            name, "pass", max(strengths.values(), default=0.0), "Each variable's noise is independent of its causes."
        )
    pairs = listing((f"{a} with {b}" for a, b in broken), 3)
    message = f"The noise is not independent ({pairs}): a hidden common cause or a curved relation may be at work."
    return Check(name, "fail", strengths[broken[0]], message, arrows=tuple(pair[::-1] for pair in broken))


def pointer(screened: Screened, method: str) -> Sequence[str]:
    """Advice to try a method for non-Gaussian noise, if most columns are continuous and clearly not Gaussian."""
    sums = screened.pairs.sums
    if sums is None or not len(sums.continuous):
        return []
    rows = np.maximum(sums.shape.own_powers[0], 1)
    _, mean, second, third, fourth = sums.shape.own_powers[:5] / rows
    variance = np.maximum(second - mean**2, 1e-300)
    skewness = np.abs(third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = np.abs((fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3)
    clear = (skewness > np.maximum(SKEWED, 4 * np.sqrt(6 / rows))) | (
        kurtosis > np.maximum(HEAVY_OR_LIGHT, 4 * np.sqrt(24 / rows))
    )
    if 3 * clear[sums.continuous < len(screened.study.columns)].sum() < len(screened.study.columns):
        return []
    return [f"The data are clearly not Gaussian, so --method {method} may direct the open edges."]
