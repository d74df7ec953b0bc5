"""Do the data show the concepts, do the labels fit a causal model, and what follows?"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from causalrep.errors import listing
from causalrep.graph import Edge
from causalrep.methods.labels.causalvae.structure import Structure
from causalrep.neural.checks import AGREEMENT, check_independence, graded
from causalrep.result import Check, Identifiability, Level

# (warn, fail): the share of a label's variance that is read from held-out rows. Below UNSEEN, nothing is.
READABLE, UNSEEN = (0.8, 0.5), 0.1
# (warn, fail): the same, of the variance that the label's causes leave.
BEYOND_CAUSES = (0.5, 0.2)
# (warn, fail): the share of a label's variance that its causes leave. The splines' own error is about this large.
OWN_NOISE = (0.02, 0.005)

NO_HIDDEN_CAUSE = Check(
    "no_hidden_cause",
    "untestable",
    None,
    "An unlabelled cause of two concepts looks like a link, and whatever else goes with a concept, like its effect.",
)


def check_readable(shares: np.ndarray, names: Sequence[str]) -> Check:
    lowest = float(shares.min())
    seen = f"On held-out rows the data give back {max(lowest, 0):.1%} of a label's variance, or more"
    if (status := graded(lowest, READABLE)) == "pass":
        return Check("readable", status, lowest, f"{seen}.")
    poor = listing(f"{name} ({max(share, 0):.0%})" for name, share in zip(names, shares) if share < READABLE[0])
    message = f"On held-out rows the data give back little of {poor}: label more rows, or check that they show it."
    return Check("readable", status, lowest, message)


def beyond_causes(shares: np.ndarray, structure: Structure) -> np.ndarray:
    """A concept that the data do not show can still be guessed from its causes."""
    return 1 - (1 - shares) / np.maximum(structure.own_share, OWN_NOISE[0])


def check_beyond_causes(shares: np.ndarray, structure: Structure, names: Sequence[str]) -> Check:
    own = {names[k]: float(beyond_causes(shares, structure)[k]) for k in sorted({b for _, b in structure.links})}
    if not own:
        return Check("beyond_causes", "untestable", None, "No concept has a cause.")
    if (status := graded(lowest := min(own.values()), BEYOND_CAUSES)) == "pass":
        return Check("beyond_causes", status, lowest, "The data show each effect itself, beyond what its causes tell.")
    guessed = listing(name for name, share in own.items() if share < BEYOND_CAUSES[0])
    return Check("beyond_causes", status, lowest, f"The data show little more of {guessed} than linked concepts tell.")


def check_own_noise(structure: Structure, names: Sequence[str]) -> Check:
    if (status := graded(lowest := float(structure.own_share.min()), OWN_NOISE)) == "pass":
        return Check("own_noise", status, lowest, "Every concept has noise of its own.")
    fixed = listing(name for name, share in zip(names, structure.own_share) if share < OWN_NOISE[0])
    message = f"Other labels all but determine {fixed}, so links may be spurious and no row shows it changing alone."
    return Check("own_noise", status, lowest, message)


def check_additive(structure: Structure, is_continuous: np.ndarray, names: Sequence[str]) -> Check:
    tested = structure.parents.any(1) & is_continuous
    if not tested.any():
        return Check("additive_noise", "untestable", None, "No continuous concept has a cause.")
    if not (odd := [names[k] for k in np.flatnonzero(tested & ~structure.is_additive)]):
        return Check("additive_noise", "pass", 0.0, "Each effect's noise is the same whatever its causes.")
    message = f"The noise of {listing(odd)} varies with its causes, which can add links. If skewed, try logarithms."
    return Check("additive_noise", "warn", float(len(odd)), message)


def check_noises(noises: np.ndarray, is_continuous: np.ndarray, names: Sequence[str]) -> Check:
    if is_continuous.sum() < 2:
        return Check("independent_noises", "untestable", None, "It takes two continuous concepts to compare noises.")
    tested = [name for name, is_tested in zip(names, is_continuous) if is_tested]
    return check_independence(noises[:, is_continuous], tested, "given their causes", "independent_noises")


def check_restarts(agreement: np.ndarray) -> Check:
    status = graded(lowest := float(agreement.min()), AGREEMENT)
    verb = "the same" if status == "pass" else "different"
    return Check("restarts", status, lowest, f"Restarts read {verb} concepts (lowest correlation {lowest:.2f}).")


def claim(names: Sequence[str], shares: np.ndarray, own: np.ndarray, edges: Sequence[Edge]) -> Identifiability:
    """`shares` of each label are read, and `own` of what its causes leave."""
    is_shown = (shares >= READABLE[1]) & (own >= BEYOND_CAUSES[1])
    levels: dict[str, Level] = {
        name: "full" if shown else "partial" if share >= UNSEEN else "none"
        for name, share, shown in zip(names, shares, is_shown)
    }
    limits, advice = [], []
    if poor := listing((name for name in names if levels[name] != "full"), len(names)):
        limits.append(f"the data show too little of {poor}")
        advice.append(f"Label more rows, or add measurements that show {poor}.")
    if undirected := listing(edge for edge in edges if not edge.directed):
        limits.append(f"the labels leave the direction of {undirected} open")
        advice.append("If you know which way an open link runs, state it with --knowledge.")
    if not limits:
        up_to = "Every concept is determined, in its label's units, and every arrow, if no unlabelled cause links two."
        return Identifiability("full", up_to, [], levels)
    level: Level = "none" if set(levels.values()) == {"none"} else "partial"
    return Identifiability(level, f"The labels name the concepts, but {', and '.join(limits)}.", advice, levels)
