"""The report's panel for `multidomain`: what each shared latent rests on."""

from __future__ import annotations

from collections.abc import Mapping

from causalrep.errors import listing
from causalrep.methods.unpaired.matching import Match, Matcher
from causalrep.result.panels import Listing, Panel


def panels(matcher: Matcher, matches: Mapping[str, Match], children: Mapping[str, list[str]]) -> tuple[Panel, ...]:
    return (
        Listing(
            title="Shared sources",
            caption="Each latent's own noise has one distribution in all domains; a small p-value would speak against "
            "that. Its pure children are two columns that no other shared latent affects.",
            header=["Latent", *(f"L-skewness in {d.name}" for d in matcher.domains), "p-value", "Pure children"],
            rows=[
                [
                    name,
                    *(float(matcher.shape(member).ratios[0]) for member in match.members),
                    match.test.p_value,
                    listing(children.get(name, [])),
                ]
                for name, match in matches.items()
            ],
        ),
    )
