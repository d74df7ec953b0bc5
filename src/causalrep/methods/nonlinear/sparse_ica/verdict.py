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
from causalrep.result import Check, Identifiability, Level

SIDE_INFORMATION = "With domains or a side variable, ivae needs no sparsity."


def judge(moments: np.ndarray, names: list[str], seed: int) -> tuple[Identifiability, list[Check]]:
    """From the second moments (columns, latents, latents) of each column's gradient."""
    support = not_ruled_out(moments) & support_of(moments).any(0)
    if len(names) > 1 and zeros_beyond_chance(moments, np.random.default_rng(seed)) <= 0:
        return _dense(support_of(moments), names)
    if not singled_out(support).all():
        return _entangled(support, names)
    sparsity = Check("structural_sparsity", "pass", 1.0, "Each latent is the only one that all of its columns share.")
    firm = singled_out(support[spanning(moments)])
    if firm.all():
        message = "The slopes of the columns vary enough from row to row to fix the latents."
        up_to = "Every latent is determined up to an invertible map of itself. They are assumed to have no arrows."
        claim = Identifiability("full", up_to, [], dict.fromkeys(names, "full"))
        return claim, [sparsity, Check("variability", "pass", 1.0, message)]
    loose = listing(list(compress(names, ~firm)))
    message = f"The columns that single out {loose} are nearly functions of one weighted sum, which the theorem omits."
    up_to = "These are the sparsest latents found, but the mixing is too near to linear to rule out others."
    claim = Identifiability("partial", up_to, [_add_columns(compress(names, ~firm))], dict.fromkeys(names, "partial"))
    return claim, [sparsity, Check("variability", "warn", float(firm.mean()), message)]


def _dense(support: np.ndarray, names: list[str]) -> tuple[Identifiability, list[Check]]:
    message = (
        f"The Jacobian has {support.sum()} of {support.size} possible edges, and no more clear zeros than a change of "
        "latents could give to a dense mixing."
    )
    up_to = "The mixing is not clearly sparse, so other independent mixtures of these latents would do as well."
    claim = Identifiability("none", up_to, [_add_columns(names), SIDE_INFORMATION], dict.fromkeys(names, "none"))
    return claim, [Check("structural_sparsity", "fail", 0.0, message)]


def _entangled(support: np.ndarray, names: list[str]) -> tuple[Identifiability, list[Check]]:
    single, shared = singled_out(support), companions(support)
    mixed, first = list(compress(names, ~single)), int(single.argmin())
    why = (
        f"every column of {names[first]} also depends on {listing(list(compress(names, shared[first])))} to some degree"
        if support[:, first].any()
        else f"no column depends on {names[first]}, so try fewer --latents"
    )
    check = Check(
        "structural_sparsity", "fail", float(single.mean()), f"No columns single out {listing(mixed)}: {why}."
    )
    levels: dict[str, Level] = {name: "none" if name in mixed else "partial" for name in names}
    up_to = f"The support does not rule out that {listing(mixed)} may be mixed with other latents."
    advice = [_add_columns(mixed), SIDE_INFORMATION]
    return Identifiability("partial" if single.any() else "none", up_to, advice, levels), [check]


def _add_columns(latents: Iterable[str]) -> str:
    return f"Add columns that each measure one latent alone, for {listing(list(latents))}."
