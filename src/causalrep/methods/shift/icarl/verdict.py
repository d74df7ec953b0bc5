"""What a choice of causes shows: its checks, its claim, and the table of alternatives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from causalrep.methods.shift.icarl.causes import ERRORS, NEGLIGIBLE_DRIFT, Choice, Members
from causalrep.methods.shift.icarl.invariance import Sample
from causalrep.nn.checks import check_independence
from causalrep.result import Check, Identifiability
from causalrep.result.panels import Listing
from causalrep.stats.variability import by_group, distinct_changes

MOST_LISTED = 8
# A continuous target is cut into so many bands; a domain's band or class needs so many rows for a mean and a spread.
BANDS, FEWEST_IN_A_GROUP = 3, 20


def _named(members: Members, names: Sequence[str]) -> str:
    return ", ".join(names[j] for j in members) or "no latent"


def check_invariance(choice: Choice, names: Sequence[str], target: str) -> Check:
    drift, given = choice.tried[choice.causes].drift, _named(choice.causes, names)
    figures = f"drift {drift:.2f}; up to {NEGLIGIBLE_DRIFT} counts as none"
    if not choice.is_invariant:
        message = (
            f"No set of latents makes {target} invariant. The nearest is {given} ({figures}). The domains may act on "
            f"{target} itself, or a cause may be unmeasured: do not trust the predictions in a new domain."
        )
        return Check("invariance", "fail", drift, message)
    if not choice.causes:
        message = f"No latent tells about {target} in the same way in every domain, so all rows get one prediction."
        return Check("invariance", "fail", drift, message)
    return Check("invariance", "pass", drift, f"Given {given}, {target} behaves alike in every domain ({figures}).")


def check_alternatives(choice: Choice, names: Sequence[str]) -> Check:
    if len(choice.candidates) < 2:
        return Check("alternatives", "untestable", None, "There is no other set of causes to compare with.")
    rival = (choice.close or choice.candidates[1:])[0]
    drifts = [choice.tried[members].drift for members in (rival, choice.causes)]
    figures = f"{_named(rival, names)} (drift {drifts[0]:.2f} against {drifts[1]:.2f})"
    if choice.close:
        message = f"The domains do not clearly rule out another set of causes: {figures}. Add more varied domains."
        return Check("alternatives", "warn", drifts[0] - drifts[1], message)
    message = f"Every other set of causes is clearly less invariant. The nearest is {figures}."
    return Check("alternatives", "pass", drifts[0] - drifts[1], message)


def check_variability(sample: Sample) -> Check:
    if len(np.unique(sample.domains)) < 3:
        message = "Two labelled domains differ in one way only, so a spurious feature can pass as a cause: add a third."
        return Check("variability", "warn", 2.0, message)
    y = sample.y if sample.has_classes else np.argsort(np.argsort(sample.y)) * BANDS // len(sample.y)
    _, groups, sizes = np.unique(sample.domains * (y.max() + 1) + y, return_inverse=True, return_counts=True)
    kept, needed = sizes[groups] >= FEWEST_IN_A_GROUP, 2 * sample.latents.shape[1]
    groups = np.unique(groups[kept], return_inverse=True)[1]
    rank = distinct_changes(by_group(sample.latents[kept], groups)) if groups.any() else 0
    seen = f"With domain and target the latents change in {rank} distinct ways, and the theorem asks for {needed}"
    if rank >= needed:
        return Check("variability", "pass", float(rank), f"{seen}.")
    return Check("variability", "warn", float(rank), f"{seen}: add more varied domains.")


def check_noises(sample: Sample, choice: Choice, names: Sequence[str]) -> Check:
    """The causes less their domain's mean, and the other latents less what domain and target explain."""
    noises, is_cause = np.zeros_like(sample.latents), np.isin(np.arange(len(names)), choice.causes)
    for domain in np.unique(sample.domains):
        z, y, _ = sample.take(rows := sample.domains == domain)
        marks = y[:, None] == np.unique(y) if sample.has_classes else np.column_stack([np.ones(len(y)), y])
        left = z - np.where(is_cause, z.mean(0), marks @ np.linalg.lstsq(marks.astype(float), z)[0])
        noises[rows] = left / (left.std(0) + 1e-9)
    return check_independence(noises, names, "within domains, but for the target")


def claim(checks: Sequence[Check], names: Sequence[str], target: str) -> Identifiability:
    doubts = {check.name for check in checks if check.status in ("warn", "fail")}
    if "invariance" in doubts:
        up_to = f"No causes of {target} were found: no informative set of latents is invariant."
        advice = [f"Use domains that leave the mechanism of {target} alone, and measure more of its causes."]
        return Identifiability("none", up_to, advice, dict.fromkeys(names, "none"))
    if doubts & {"variability", "alternatives"}:
        up_to = f"The domains vary too little to rule out other latents, or other causes of {target}."
        advice = ["Add labelled domains in which the causes, and the spurious features, differ in new ways."]
        return Identifiability("partial", up_to, advice, dict.fromkeys(names, "partial"))
    up_to = f"Every latent is determined up to an invertible map of itself, and so are the direct causes of {target}."
    return Identifiability("full", up_to, [], dict.fromkeys(names, "full"))


def alternatives(choice: Choice, names: Sequence[str], target: str) -> tuple[Listing, list[dict[str, Any]]]:
    listed: list[dict[str, Any]] = [
        {
            "causes": [names[j] for j in members],
            "drift": choice.tried[members].drift,
            "interval": [choice.tried[members].bound(errors) for errors in (-ERRORS, ERRORS)],
            "verdict": "chosen" if members == choice.causes else "close" if members in choice.close else "ruled out",
        }
        for members in choice.candidates[:MOST_LISTED]
    ]
    panel = Listing(
        title="Alternative sets of causes",
        caption=f"The drift is how far the mechanism of {target} differs between domains, given a set, in standard "
        f"deviations of its noise. Up to {NEGLIGIBLE_DRIFT} counts as none.",
        header=["Causes", "Drift", "Within sampling error", "Verdict"],
        rows=[
            [_named(own, names), f"{row['drift']:.2f}", "{:.2f} to {:.2f}".format(*row["interval"]), row["verdict"]]
            for own, row in zip(choice.candidates, listed)
        ],
    )
    return panel, listed
