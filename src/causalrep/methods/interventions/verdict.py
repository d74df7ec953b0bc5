"""What the methods for interventions say alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from causalrep.core.estimate import Estimate
from causalrep.graph import Graph
from causalrep.result import Check, Identifiability
from causalrep.study import Study

IF_HARD = "If the interventions cut their targets off from all causes, say so with --interventions hard."
UP_TO_SCALE = "Given hard interventions, every arrow is determined, and every latent up to its sign and scale."
UP_TO_ANCESTORS = (
    "Each targeted latent is known up to a mixture with its ancestors. Edges are ancestor relations, and a missing one "
    "was only not detected."
)


def check_interventions(changed: int, environments: int, remark: str = "") -> Check:
    message = f"{changed} of {environments} environments differ from the control"
    if changed:
        return Check("interventions", "pass", float(changed), f"{message}{remark}.")
    remedy = remark or ": check the labels, or collect more rows"
    return Check("interventions", "fail", 0.0, f"{message}{remedy}.", essential=True)


def no_latents(
    study: Study, labels: Sequence[str], notes: Sequence[str], remedy: str = "", **details: Any
) -> Estimate[None]:
    """Return the estimate where none of the environments with these labels differs from the control."""
    return Estimate(
        graph=Graph((), tuple(study.names), ()),
        identifiability=Identifiability(
            "none", "No environment differs from the control in a way that singles out a latent."
        ),
        checks=(check_interventions(0, len(labels), remedy),),
        targets={label: [] for label in labels},
        notes=tuple(notes),
        details=details,
    )
