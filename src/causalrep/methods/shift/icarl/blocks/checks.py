"""What a split into two blocks shows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from causalrep.methods.shift.comparison import CLEAR
from causalrep.methods.shift.icarl.blocks.effects import Split, chosen, noises_of, splits
from causalrep.methods.shift.icarl.blocks.encoder import FAINT_TRACE
from causalrep.methods.shift.icarl.causes import NEGLIGIBLE_DRIFT, is_invariant
from causalrep.methods.shift.icarl.checks import not_invariant
from causalrep.methods.shift.icarl.invariance import Invariance, Sample
from causalrep.result import Check
from causalrep.result.panels import Listing

# An effect is found again if a half of the rows gives effects whose noise holds this share of its own.
FOUND_AGAIN = 0.5


def check_invariance(figures: Invariance, predicts: bool, names: Sequence[str], target: str) -> Check:
    seen = f"drift {figures.drift:.2f}; up to {NEGLIGIBLE_DRIFT} counts as none"
    if not is_invariant(figures):
        message = (
            f"No block of latents makes {target} invariant ({seen}). The domains may act on {target} itself, or the "
            "mixing may be too far from linear: do not trust the predictions in a new domain."
        )
    elif not predicts:
        message = f"Without its effects, the latents predict {target} no better than a constant on held-out domains."
    else:
        return Check(
            "invariance", "pass", figures.drift, f"Given the causes, {target} behaves alike in every domain ({seen})."
        )
    return not_invariant(figures.drift, message, names, target)


def check_trace(share: float, is_weighted: bool, target: str) -> Check:
    seen = f"The causes predict {share:.0%} of an effect's own noise"
    if share <= FAINT_TRACE:
        return Check("trace", "pass", share, f"{seen}.")
    guard = f"the predictor's rows are weighted so that it tells nothing about {target}"
    return Check("trace", "warn", share, f"{seen}, so the blocks are not fully apart{f'; {guard}' * is_weighted}.")


def stabilities(sample: Sample, effects: np.ndarray, seed: int) -> np.ndarray:
    """For each effect (rows, effects), the share of two halves of the rows whose own search finds it."""
    noises, own = noises_of(sample), noises_of(sample._replace(latents=effects))
    shares = np.zeros(effects.shape[1])
    for half in np.array_split(np.random.default_rng(seed).permutation(len(own)), 2):
        theirs = noises @ chosen(splits(sample.take(half), seed)).effects
        explained = theirs @ np.linalg.lstsq(theirs, own)[0]
        shares += (explained.var(0) > FOUND_AGAIN * own.var(0)) / 2
    return shares


def panel(found: list[Split], split: Split, target: str) -> Listing:
    return Listing(
        title="Effects set aside",
        caption=f"The drift is how far the mechanism of {target} differs between domains, given all other latents, in "
        "standard deviations of its noise.",
        header=["Effects", "Drift", "Within sampling error", "Verdict"],
        rows=[
            [
                str(len(own.levels)),
                f"{own.figures.drift:.2f}",
                f"{own.figures.bound(-CLEAR):.2f} to {own.figures.bound(CLEAR):.2f}",
                "chosen" if own is split else "",
            ]
            for own in found
        ],
    )
