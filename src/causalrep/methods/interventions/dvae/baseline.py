"""The model beside the additive baseline: on combinations held out, or else on pairs that were never run."""

from __future__ import annotations

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from causalrep.methods.interventions.dvae.labels import Design
from causalrep.methods.interventions.dvae.prediction import Predictor
from causalrep.methods.interventions.dvae.profiles import Profiles
from causalrep.result import Check
from causalrep.result.panels import Listing
from causalrep.result.verdict import Status
from causalrep.result.wording import counted

# The model's error as a share of the baseline's: between these the two count as level.
BEATS, LOSES = 0.9, 1.1
PAIRED = 20  # the strongest perturbations, whose pairs are compared


class Comparison(NamedTuple):
    check: Check
    panel: Listing
    details: dict[str, Any]


def to_hold_out(design: Design, profiles: Profiles) -> np.ndarray:
    """Every other combination, as conditions. They are dealt by the size of their singles, not by spelling."""
    sizes = size(profiles.means[1:] - profiles.means[0], profiles)
    order = np.argsort([-sizes[list(own)].sum() for own in design.combinations], kind="stable")
    return 1 + len(design.perturbations) + np.sort(order[::2]).astype(int)


def size(differences: np.ndarray, profiles: Profiles) -> np.ndarray:
    """Each row's root mean square."""
    return np.sqrt(((differences / profiles.unit) ** 2).mean(1))


def on_held_out(predictor: Predictor, held_out: np.ndarray, design: Design, profiles: Profiles) -> Comparison:
    """`predictor` has seen no row of these conditions."""
    members, measured = [design.members[k] for k in held_out], profiles.means[held_out] - profiles.means[0]
    # The baseline for a combination of n adds n singles, and takes the control away n - 1 times.
    variances = [
        profiles.errors[[k, *(1 + j for j in own)]].sum(0) + (len(own) - 1) ** 2 * profiles.errors[0]
        for k, own in zip(held_out, members)
    ]
    parts = predictor.effects(members) - measured, predictor.additive(members) - measured, np.sqrt(variances)
    errors = np.column_stack([size(part, profiles) for part in parts])
    model, additive, sampling = np.sqrt((errors**2).mean(0)).tolist()
    ratio = model / additive if additive else 1.0
    status: Status = "pass" if ratio < BEATS else "warn" if ratio <= LOSES else "fail"
    message = (
        f"The model {'beats' if status == 'pass' else 'does not beat'} the additive baseline: on "
        f"{counted(len(members), 'combination')} held out of training its error is {model:.3g}, and that of adding the "
        f"single effects is {additive:.3g} (sampling alone would give {sampling:.3g})."
    )
    if sampling > BEATS * additive:
        message += " These combinations add up within sampling error, so they show no interaction."
    if status != "pass":
        message += " `combine` departs from adding only as far as these combinations support."
    panel = Listing(
        title="Combinations against the additive baseline",
        caption=f"{message} {_scale(profiles)} The saved model was then trained on these combinations too.",
        header=["Held out", "Model's error", "Additive error", "Ratio", "Additive error from sampling alone"],
        rows=[[design.name(own), a, b, a / b if b else None, c] for own, (a, b, c) in zip(members, errors.tolist())],
    )
    details = {"held_out": list(map(design.name, members)), "model_error": model, "additive_error": additive}
    return Comparison(Check("additive_baseline", status, ratio, message, latents=()), panel, details)


def strongest_pairs(predictor: Predictor, profiles: Profiles) -> list[tuple[int, int]]:
    order = np.lexsort((-size(predictor.seen, profiles), predictor.numbers < 0))
    return list(combinations(sorted(order[: np.clip((predictor.numbers >= 0).sum(), 2, PAIRED)].tolist()), 2))


def untested(predictor: Predictor, design: Design, profiles: Profiles) -> Comparison:
    message = "No combination was run, so whether the model beats the additive baseline cannot be tested."
    rows: list[list[str | float | None]] = []
    share = None
    if pairs := strongest_pairs(predictor, profiles):
        additive = predictor.additive(pairs)
        effects, gaps = size(additive, profiles), size(predictor.effects(pairs) - additive, profiles)
        share, order = float(np.linalg.norm(gaps) / (np.linalg.norm(effects) + 1e-300)), np.argsort(-gaps)
        rows = [[design.name(pairs[k]), float(effects[k]), float(gaps[k])] for k in order]
        message += (
            f" On {counted(len(pairs), 'pair')} of the strongest perturbations it differs from adding the single "
            f"effects by {share:.0%} of their sum. Run {rows[0][0]}, where they differ most, to tell them apart."
        )
    panel = Listing(
        title="Combinations against the additive baseline",
        caption=f"{message} {_scale(profiles)}",
        header=["Never run", "Size of the added single effects", "Model's difference from that"],
        rows=rows,
    )
    return Comparison(Check("additive_baseline", "untestable", share, message), panel, {"held_out": []})


def _scale(profiles: Profiles) -> str:
    unit = "standard deviations within conditions" if profiles.depth is None else "log(1 + normalised count)"
    return f"Figures are root mean squares over the columns of the mean profile, in {unit}."
