"""What the shared sources and their pure children identify."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from causalrep.errors import listing
from causalrep.methods.unpaired.pure_children import Choice
from causalrep.result import Check, Identifiability

# Posterior probabilities of a latent's pure children: below the first they are more likely chance than real.
LIKELY, SURE = 0.5, 0.8
MORE_CHILDREN = "Measure, for each shared latent, two columns (in any domains) that no other shared latent affects."
MORE_ROWS = "Collect more rows: they part distributions that are alike, and pure children from columns that seem so."

NOTHING = Identifiability(
    "none",
    "No non-Gaussian source clearly has the same distribution in every domain, so nothing links the files.",
    ["Check that the files sample one population, and that their columns are on scales where effects add.", MORE_ROWS],
)


def given_power(claim: Identifiability, power: Check) -> Identifiability:
    """Nothing is fully identified while the matches themselves may be chance."""
    if power.status == "pass" or claim.level != "full":
        return claim
    up_to = "The model would be fully identified, but with these rows the matches between domains may be chance."
    return replace(
        claim, level="partial", up_to=up_to, to_improve=[MORE_ROWS], latents=dict.fromkeys(claim.latents, "partial")
    )


def supports_graph(choices: Sequence[Choice], size: int) -> bool:
    return len(choices) == size and min(choice.certainty for choice in choices) >= LIKELY


def without_graph(names: Sequence[str]) -> tuple[Identifiability, list[Check]]:
    if len(names) == 1:
        claim = "The one shared latent is identified up to sign and scale."
        return Identifiability("full", claim, [], {names[0]: "full"}), []
    claim = (
        "The shared latents' independent noises are identified, and with them the joint distribution of the domains. "
        "The graph is not: the scores are those noises, and the absence of links says nothing."
    )
    message = "Some shared latent has no two columns that clearly depend on it alone among the shared latents."
    return (
        Identifiability("partial", claim, [MORE_CHILDREN, MORE_ROWS], dict.fromkeys(names, "partial")),
        [Check("pure_children", "fail", None, message)],
    )


def with_graph(choices: Sequence[Choice], names: Sequence[str]) -> tuple[Identifiability, list[Check]]:
    least = min(choice.certainty for choice in choices)
    doubtful = [name for name, choice in zip(names, choices) if choice.certainty < SURE]
    if not doubtful:
        claim = "The shared latents are identified up to sign and scale, and so is every arrow among them."
        check = Check("pure_children", "pass", least, "Every shared latent has two partial pure children.")
        return Identifiability("full", claim, [], dict.fromkeys(names, "full")), [check]
    message = f"The pure children of {listing(doubtful)} may be a coincidence (probability {1 - least:.2f})."
    claim = f"The shared noises are identified, but {listing(doubtful)} and the arrows there rest on doubtful columns."
    return (
        Identifiability(
            "partial", claim, [MORE_ROWS, MORE_CHILDREN], {n: "partial" if n in doubtful else "full" for n in names}
        ),
        [Check("pure_children", "warn", least, message)],
    )
