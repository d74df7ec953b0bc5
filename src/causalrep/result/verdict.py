"""Checks of a method's assumptions, and the claim that they leave standing."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

Level = Literal["full", "partial", "none"]
Status = Literal["pass", "warn", "fail", "untestable"]


@dataclass(frozen=True)
class Check:
    """One assumption, tried on the data. The message says what was seen and, if that is bad, what to do."""

    name: str
    status: Status
    statistic: float | None
    message: str


def held_out_check(status: Status, statistic: float, figures: str) -> Check:
    verdict = {"pass": "fits", "warn": "roughly fits", "fail": "does not fit"}[status]
    return Check(
        "held_out_fit", status, statistic, f"A graph found in half of the rows {verdict} the other half ({figures})."
    )


@dataclass(frozen=True)
class Identifiability:
    """`full` means every latent up to order and an invertible map of each, and every arrow."""

    level: Level
    up_to: str
    to_improve: list[str] = field(default_factory=list)
    latents: dict[str, Level] = field(default_factory=dict)

    def given(self, checks: Iterable[Check]) -> Identifiability:
        """A failed check rules out `full`, for the whole and for each latent."""
        failed = [check.name for check in checks if check.status == "fail"]
        if not failed:
            return self
        latents: dict[str, Level] = {name: "partial" if is_ == "full" else is_ for name, is_ in self.latents.items()}
        if self.level != "full":
            return replace(self, latents=latents)
        up_to = f"The model would be fully identified, but the data fail its check of {failed[0].replace('_', ' ')}."
        return replace(self, level="partial", up_to=up_to, latents=latents)
