"""The one resampling scheme: random halves of the independent units.

A half drawn without replacement varies about the whole as a bootstrap sample does (McCarthy 1969). Unlike one, it
repeats no row, so the tests inside a method keep their level, and the other half is there to be held out.
"""

from __future__ import annotations

import numpy as np
import pandas as pd


def half(
    rows: int, seed: int, number: int, strata: np.ndarray | None = None, units: np.ndarray | None = None
) -> np.ndarray:
    """A mask (rows,) that splits no unit. Halves 2k and 2k + 1 complement each other, within every stratum.

    >>> first, second = (half(6, 0, number, np.array([0, 0, 0, 0, 1, 1])) for number in (4, 5))
    >>> bool((first ^ second).all()), int(first[:4].sum()), int(first[4:].sum())
    (True, 2, 1)
    """
    if units is not None:
        units = pd.factorize(units)[0]
        return half(units.max() + 1, seed, number, None if strata is None else _strata_of(units, strata))[units]
    dealt = np.random.default_rng([seed, number // 2]).permutation(rows)
    if strata is not None:
        dealt = dealt[np.argsort(strata[dealt], kind="stable")]
    mask = np.zeros(rows, bool)
    mask[dealt[number % 2 :: 2]] = True
    return mask


def _strata_of(units: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Each unit's smallest stratum, which has the greatest need to be in both halves."""
    order = np.argsort(np.bincount(strata + 1)[strata + 1] * (strata.max() + 2) + strata, kind="stable")
    return strata[order][np.unique(units[order], return_index=True)[1]]
