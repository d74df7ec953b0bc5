"""The assumptions about the sources, tried on the data."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from causalrep.errors import listing
from causalrep.methods.unpaired.matching import Match, Matcher
from causalrep.methods.unpaired.shapes import RATIOS, symmetry
from causalrep.methods.unpaired.sources import LEVEL, Domain, dependence
from causalrep.result import Check
from causalrep.result.verdict import Status

# Correlations between functions of two sources: Cohen's small effect, and half of it.
DEPENDENT, SLIGHTLY_DEPENDENT = 0.1, 0.05
# Gaps in L-skewness: the first parts a Gumbel from a Rayleigh law, the second a Gumbel from a Gaussian.
FINE, COARSE = 0.056, 0.17

SAME_POPULATION = Check(
    "same_population",
    "untestable",
    None,
    "Sources are taken as shared because their distributions agree. Unrelated sources with one distribution look the "
    "same, and a source whose distribution differs between the files' populations is missed.",
)
OWN_CAUSES = Check(
    "own_causes",
    "untestable",
    None,
    "A file's own latents are assumed not to cause shared ones. If one does, it seems to act on the columns directly, "
    "and the shared latents are reported less its part.",
)


def non_gaussian(matcher: Matcher) -> Check:
    counts = {domain.name: len(found) for domain, found in zip(matcher.domains, matcher.gaussian) if found}
    if not counts:
        return Check("non_gaussian", "pass", 0.0, "Every source is clearly not Gaussian.")
    # A shared source would be Gaussian in every domain, and a single Gaussian source is still separated.
    harmless = len(counts) < len(matcher.domains) and max(counts.values()) == 1
    where = listing(f"{count} in {name}" for name, count in counts.items())
    message = f"Some sources are near Gaussian ({where}), so they cannot be matched and are not counted as shared."
    return Check("non_gaussian", "warn" if harmless else "fail", float(sum(counts.values())), message)


def independent(domains: Sequence[Domain]) -> Check:
    size, name = max((dependence(domain), domain.name) for domain in domains)
    if size < SLIGHTLY_DEPENDENT:
        return Check("independent_sources", "pass", size, "In every domain the sources are independent.")
    return Check(
        "independent_sources",
        "fail" if size > DEPENDENT else "warn",
        size,
        f"The sources of {name} depend on each other (functions of two correlate at {size:.2f}), so its columns are "
        "no linear mixture of independent noises. Clusters of rows and curved relations do this.",
    )


def asymmetric(matcher: Matcher, matches: Sequence[Match], names: Sequence[str]) -> Check:
    chances = [max(symmetry(matcher.shape(member)).p_value for member in match.members) for match in matches]
    if symmetric := [name for name, chance in zip(names, chances) if chance > LEVEL]:
        message = (
            f"The noise of {listing(symmetric)} is near symmetric, so its sign in one domain against another is a "
            "guess, and predictions across domains may be reversed."
        )
        return Check("asymmetric", "fail", max(chances), message)
    return Check("asymmetric", "pass", max(chances), "Every shared source is skewed, which fixes its sign.")


def distinct(matcher: Matcher, matches: Sequence[Match], names: Sequence[str]) -> Check:
    doubts = [
        f"{name} (in {listing(found)})" for name, match in zip(names, matches) if (found := matcher.rivals(match))
    ]
    if doubts:
        message = f"Another source has nearly the distribution of the noise of {listing(doubts)}, and may be the match."
        return Check("distinct_sources", "fail", float(len(doubts)), message)
    return Check("distinct_sources", "pass", 0.0, "No other source has the distribution of a shared one.")


def resolution(matcher: Matcher, matches: Sequence[Match]) -> Check:
    """A match is only a difference that went unseen, so it means as much as the test could have seen."""
    variances = [
        sorted(1 / np.linalg.inv(shape.covariance[:2, :2])[0, 0] for shape in map(matcher.shape, match.members))[-2:]
        for match in matches
    ]
    gap = float(np.sqrt(np.sum(variances, 1).max() * chdtri(RATIOS, matcher.level)))
    status: Status = "pass" if gap < FINE else "warn" if gap < COARSE else "fail"
    advice = "" if status == "pass" else " That is coarse, so unrelated sources may have been matched: add rows."
    message = f"The matching tells apart sources whose L-skewness differs by {gap:.3f}.{advice}"
    return Check("matching_power", status, gap, message)
