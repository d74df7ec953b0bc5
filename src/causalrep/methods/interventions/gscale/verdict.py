"""The checks of `gscale`, and its claim."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from causalrep.errors import listing
from causalrep.methods.interventions.gscale.changes import marginal_changes
from causalrep.methods.interventions.gscale.coupling import Design
from causalrep.methods.interventions.gscale.scores import Scores
from causalrep.nn.checks import check_independence, graded
from causalrep.nn.edges import LEAKAGE
from causalrep.nn.mechanisms import Mechanisms
from causalrep.result import Check, Identifiability
from causalrep.result.verdict import Level
from causalrep.stats.independence import features

# (warn, fail) from here on. The share of a pair's score difference that is off its latent: the classifier's own error
# makes up to a quarter, and half would go to each of two different targets.
OFF_TARGET = (0.3, 0.45)
# The squared distance by which an untargeted noise moves: that of a shift by a quarter, and a half, of an s.d.
MOVED = (0.06, 0.25)
# The squared correlations left between a target and its causes, and the nats that curved mechanisms gain over lines.
ATTACHED, CURVED = (0.04, 0.12), (LEAKAGE, 3 * LEAKAGE)
LINEAR = "With one intervention a latent, the mechanisms are assumed linear and Gaussian (Buchholz et al. 2023)."


def checks(
    z: np.ndarray, groups: np.ndarray, design: Design, mechanisms: Mechanisms, names: list[str], labels: list[str]
) -> Iterator[Check]:
    """Latents that nothing hits are arbitrary, so nothing is asked of them."""
    hit, noises, known = design.hits[groups], mechanisms.noises(z, z), np.flatnonzero(design.hits.any(0))
    yield _check_single_targets(noises[:, known], groups, design.hits[:, known], [names[k] for k in known], labels)
    yield _check_hardness(z, groups, design, names, labels)
    if design.is_linear:
        yield _check_linearity(z, hit, mechanisms, known, names)
        yield Check("not_soft", "untestable", None, "One soft intervention a latent can look exactly like a hard one.")
    for group in range(1, len(labels)):
        own = np.ix_(groups == group, design.hits[group])
        noises[own] = (z[own] - z[own].mean()) / z[own].std()
    yield check_independence(noises[:, known], [names[k] for k in known], "given their parents")


def check_scores(scores: Scores, design: Design, names: Sequence[str], labels: Sequence[str]) -> Check:
    """`scores` are in the latents' coordinates, and owe nothing to the fitted mechanisms."""
    moments = {latent: scores.moment(*pair).diagonal() for latent, pair in design.pairs.items()}
    share, latent = max((float(1 - moment[k] / max(moment.sum(), 1e-300)), k) for k, moment in moments.items())
    status, (a, b) = graded(share, OFF_TARGET), design.pairs[latent]
    message = (
        f"Interventions on one latent differ in score along that latent (at most {share:.0%} lies elsewhere)."
        if status == "pass"
        else f"Of the score difference of {labels[a]} and {labels[b]}, {share:.0%} is not along {names[latent]}. "
        "They may hit different latents, or have too few rows."
    )
    doubted = tuple(names[k] for k, moment in moments.items() if moment[k] < (1 - OFF_TARGET[0]) * moment.sum())
    return Check("score_differences", status, share, message, latents=doubted)


def _check_single_targets(
    noises: np.ndarray, groups: np.ndarray, hits: np.ndarray, names: Sequence[str], labels: Sequence[str]
) -> Check:
    sizes, real = marginal_changes(noises, groups)
    moved = sizes * real * ~hits
    group, latent = divmod(int(moved.argmax()), len(names))
    status = graded(worst := float(moved.max()), MOVED)
    message = (
        "Each intervention changes the mechanism of one latent."
        if status == "pass"
        else f"{labels[group]} also changes the mechanism of {names[latent]}. If it has two targets, leave it out."
    )
    return Check("single_targets", status, worst, message)


def _check_hardness(z: np.ndarray, groups: np.ndarray, design: Design, names: list[str], labels: list[str]) -> Check:
    found, is_known = [(0.0, 0, 0, 0)], np.any(design.hits, axis=0)
    for group, latent in np.argwhere(design.hits).tolist():
        own = [features(column[:, None]) for column in z[groups == group, : latent + 1].T]
        for cause in np.flatnonzero(is_known[:latent]).tolist():
            # Each squared correlation is 1/rows by chance; allow for three times that.
            excess = (own[cause].T @ own[latent] / len(own[0])) ** 2 - 3 / len(own[0])
            found.append((float(excess.sum()), group, latent, cause))
    worst, group, latent, cause = max(found)
    status = graded(worst, ATTACHED)
    message = (
        "Each intervention cuts its target loose from the latents before it."
        if status == "pass"
        else f"In {labels[group]}, {names[latent]} still depends on {names[cause]}. If it is soft, try lscale or lcd."
    )
    attached = tuple(dict.fromkeys(names[k] for own, _, k, _ in found if own > ATTACHED[0]))
    return Check("hard_interventions", status, worst, message, latents=attached)


def _check_linearity(
    z: np.ndarray, hit: np.ndarray, mechanisms: Mechanisms, known: np.ndarray, names: Sequence[str]
) -> Check:
    mean, scale = mechanisms.evaluate(z)
    losses, gains = (((z - mean) / scale) ** 2 - 1) / 2 + np.log(scale), {}
    for k in known:
        usual = z[~hit[:, k]] - z[~hit[:, k]].mean(0)
        residual = usual[:, k] - usual[:, :k] @ np.linalg.lstsq(usual[:, :k], usual[:, k])[0]
        gains[names[k]] = float(np.log(residual.std()) - losses[~hit[:, k], k].mean())
    name = max(gains, key=gains.__getitem__)
    status = graded(gains[name], CURVED)
    message = (
        "Curved mechanisms fit no better than linear ones."
        if status == "pass"
        else f"The mechanism of {name} is not linear. Add a second hard intervention on each latent."
    )
    return Check("linear_mechanisms", status, gains[name], message)


def claim(design: Design, names: Sequence[str]) -> Identifiability:
    is_hit, pairs = np.any(design.hits, axis=0), design.pairs
    by_linearity = design.is_linear and is_hit.all()
    levels: dict[str, Level] = {
        name: "full" if k in pairs or by_linearity else "partial" if is_hit[k] else "none"
        for k, name in enumerate(names)
    }
    if by_linearity:
        advice = ["A second hard intervention on each latent would make the assumption of linearity needless."]
        return Identifiability("full", f"Every latent and arrow, up to order and scale. {LINEAR}", advice, levels)
    if len(pairs) == len(names):
        return Identifiability("full", "Every latent and arrow, up to order and an invertible map of each.", [], levels)
    full, once, never = ([name for name in names if levels[name] == level] for level in ("full", "partial", "none"))
    sentences = [
        (full, "Identified up to an invertible map of each: {}."),
        (once, "Hit by only one intervention, and so perhaps mixed with other latents: {}."),
        (never, "Unidentified, since no intervention hits them: {}."),
    ]
    up_to = " ".join(text.format(listing(which)) for which, text in sentences if which)
    remedies = [(never, "Add two hard interventions on each of {}."), (once, "Add a second one on each of {}.")]
    advice = [text.format(listing(which)) for which, text in remedies if which]
    return Identifiability("partial", f"{up_to} The arrows show only ancestry.", advice, levels)
