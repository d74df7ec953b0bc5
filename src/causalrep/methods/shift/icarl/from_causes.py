"""From latents, however they were learnt, to a predictor that sees only the target's causes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.graph import Edge, Graph
from causalrep.methods.declaration import Options
from causalrep.methods.shift.comparison import compare
from causalrep.methods.shift.icarl import verdict
from causalrep.methods.shift.icarl.causes import MOST_ROWS, Choice, choose_causes
from causalrep.methods.shift.icarl.invariance import Sample
from causalrep.methods.shift.labelled import Labelled
from causalrep.methods.shift.predictor import Predictor, fit_predictor
from causalrep.nn.networks import arrays_of
from causalrep.progress import report
from causalrep.study import Study

REFITTED = (
    "The causes were chosen again and the predictor refitted without that domain. The latents were learnt once, with "
    "every domain's labels, which favours icarl."
)
ONE_LEFT = "With one other domain left, the causes too are those chosen with both."


def sample_of(latents: np.ndarray, labelled: Labelled, usable: np.ndarray) -> Sample:
    rows, target = labelled.known & usable, labelled.target
    y = target.values[rows].astype(np.int64) if target.classes else target.values[rows].astype(float)
    return Sample(latents[rows], y, labelled.domains.groups[rows])


def only(causes: Sequence[int], latents: np.ndarray) -> np.ndarray:
    """The latents with all others at zero, which lets a predictor have no cause at all."""
    return np.where(np.isin(np.arange(latents.shape[1]), causes), latents, 0.0)


def with_causes(
    estimate: Estimate,
    other_runs: Sequence[np.ndarray],
    study: Study,
    labelled: Labelled,
    usable: np.ndarray,
    options: Options,
) -> Estimate:
    """Adds the roles, the predictor and the verdict to an estimate whose `scores` are standardised latents.

    `other_runs` are other restarts' versions of those. Only `usable` rows (a mask) are fitted.
    """
    assert estimate.scores is not None
    latents, names, target = estimate.scores, estimate.graph.latents, labelled.target.name
    report("Choosing the causes")
    sample = sample_of(latents, labelled, usable)
    choice, has_two = choose_causes(sample, options.seed), len(np.unique(sample.domains)) == 2

    def predictor_from(own: Choice, known: Labelled) -> Predictor:
        return fit_predictor(only(own.causes, latents), known.target, options, usable & known.known, known.units)

    def refit(without: Labelled, rows: np.ndarray) -> np.ndarray:
        own = choice if has_two else choose_causes(sample_of(latents, without, usable), options.seed, MOST_ROWS // 2)
        return predictor_from(own, without).expected(only(own.causes, latents[rows]))

    comparison = compare(study, labelled, refit, options, f"{REFITTED} {ONE_LEFT * has_two}".strip())
    checks = (
        verdict.check_invariance(choice, names, target),
        verdict.check_alternatives(choice, names),
        verdict.check_variability(sample),
        verdict.check_noises(sample, choice, names),
    )
    causes, effects = ([names[j] for j in members] for members in (choice.causes, choice.effects))
    unrelated = [name for name in names if name not in causes + effects]
    standardised = ((other_run - other_run[usable].mean(0)) / other_run[usable].std(0) for other_run in other_runs)
    choices = [choice, *(choose_causes(sample_of(own, labelled, usable), options.seed) for own in standardised)]
    edges = _edges(choices, names, target)
    panel, alternatives = verdict.alternatives(choice, names, target)
    # The target is a node of the graph, but no latent loads on it as on a measurement.
    loadings = np.pad(estimate.arrays["loadings"], ((0, 1), (0, 0)))
    return replace(
        estimate,
        graph=Graph(names, (*estimate.graph.columns, target), edges),
        identifiability=verdict.claim(checks, names, target),
        checks=(*estimate.checks, *checks, comparison.check),
        arrays=estimate.arrays | {"loadings": loadings} | arrays_of(predictor_from(choice, labelled), "predictor"),
        blocks={"causes": causes, "effects": effects} | ({"unrelated": unrelated} if unrelated else {}),
        panels=(panel, *comparison.panels, *estimate.panels),
        details=estimate.details | labelled.details | comparison.details | {"alternatives": alternatives},
    )


def _edges(choices: Sequence[Choice], names: Sequence[str], target: str) -> tuple[Edge, ...]:
    """Those of the first choice. An edge's stability is the share of restarts in which its latent has that role."""

    def share(j: int, role: str) -> float | None:
        return float(np.mean([j in getattr(own, role) for own in choices])) if len(choices) > 1 else None

    return (
        *(Edge(names[j], target, stability=share(j, "causes")) for j in choices[0].causes),
        *(Edge(target, names[j], stability=share(j, "effects")) for j in choices[0].effects),
    )


def expected(estimate: Estimate, latents: np.ndarray) -> np.ndarray:
    """A row without latents gets no prediction."""
    causes = [estimate.graph.latents.index(name) for name in estimate.blocks["causes"]]
    values = Predictor.of(estimate.arrays).expected(only(causes, latents))
    return np.where(np.isnan(latents).any(1, keepdims=True), np.nan, values)
