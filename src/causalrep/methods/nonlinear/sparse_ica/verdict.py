"""Whether the support that was found identifies the latents."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import compress

import numpy as np

from causalrep.errors import listing
from causalrep.methods.nonlinear.sparse_ica.support import (
    companions,
    not_ruled_out,
    singled_out,
    spanning,
    support_of,
    zeros_beyond_chance,
)
from causalrep.result import Check

SIDE = "With domains or a side variable, ivae needs no sparsity."


def check_support(moments: np.ndarray, names: list[str], seed: int, of_columns: bool = True) -> list[Check]:
    """Return the checks of the theorem, from the second moments (columns, latents, latents) of each column's gradient.

    Pictures have pixels in place of columns, so the advice to add some is for `of_columns` alone.
    """

    def advice(latents: Iterable[str]) -> str:
        return f"Add columns that each measure one latent alone, for {listing(list(latents))}. " * of_columns + SIDE

    clear = support_of(moments)
    if len(names) > 1 and zeros_beyond_chance(moments, np.random.default_rng(seed)) <= 0:
        message = (
            f"The Jacobian has {clear.sum()} of {clear.size} possible edges, and no more clear zeros than a change of "
            "latents could give to a dense mixing."
        )
        return [Check("structural_sparsity", "fail", 0.0, message, essential=True, advice=advice(names))]
    support = not_ruled_out(moments) & clear.any(0)
    firm = singled_out(support[spanning(moments)])
    sparsity, loose = _check_sparsity(support, names), list(compress(names, ~firm))
    if not loose:
        message = "The slopes of the columns vary enough from row to row to fix the latents."
        return [sparsity, Check("variability", "pass", 1.0, message)]
    message = (
        f"No columns whose slopes vary from row to row single out {listing(loose)}, and the theorem asks that of every "
        "latent. Nearly linear columns, and functions of one weighted sum, do not count."
    )
    return [sparsity, Check("variability", "warn", float(firm.mean()), message, advice=advice(loose))]


def _check_sparsity(support: np.ndarray, names: list[str]) -> Check:
    single, shared = singled_out(support), companions(support)
    if single.all():
        return Check("structural_sparsity", "pass", 1.0, "Each latent is the only one that all of its columns share.")
    mixed, first = tuple(compress(names, ~single)), int(single.argmin())
    why = (
        f"every column of {names[first]} also depends on {listing(list(compress(names, shared[first])))} to some degree"
        if support[:, first].any()
        else f"no column depends on {names[first]}, so try fewer --latents"
    )
    message = f"No columns single out {listing(mixed)}: {why}."
    return Check("structural_sparsity", "fail", float(single.mean()), message, latents=mixed, essential=True)
