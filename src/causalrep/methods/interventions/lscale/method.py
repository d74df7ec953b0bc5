"""`lscale` from end to end: reduce the columns, order the latents by score differences, unmix, and read the edges."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import networkx as nx
import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.errors import import_extra
from causalrep.graph import Edge, Graph, latent_names
from causalrep.measure import mixing as reduction
from causalrep.methods.declaration import Options
from causalrep.methods.interventions.lcd import method as lcd
from causalrep.methods.interventions.lcd.moments import Moments
from causalrep.methods.interventions.lcd.panels import panels
from causalrep.methods.interventions.lcd.verdict import NOTHING
from causalrep.methods.interventions.lscale import verdict
from causalrep.methods.interventions.lscale.encoder import ancestors, causal_order, unmix
from causalrep.methods.interventions.lscale.sample import Sample, changed_environments, check_latents, whitened_sample
from causalrep.progress import report
from causalrep.result import Check
from causalrep.result.strongest import strongest_columns
from causalrep.study import Study
from causalrep.study.design.environments import Environments, environments

# An error in the encoder fakes a gain for an edge. In simulations it rarely passed this many nats a row, times the
# encoder's sampling variance. Past the cap, more edges would be lost than false ones kept out.
LEAKAGE, HIGHEST_FLOOR = 20.0, 0.05

# The model is `lcd`'s: a reduction, then a linear encoder.
transform, measurements_after = lcd.transform, lcd.measurements_after


class Found(NamedTuple):
    """The latents come in a causal order."""

    encoder: np.ndarray  # (latents, m)
    hits: np.ndarray  # (environments, latents)
    above: np.ndarray  # [descendant, ancestor]
    hard: bool
    checks: list[Check]

    @property
    def targeted(self) -> np.ndarray:
        return self.hits.sum(0) > 0


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    hard = like.details["route"] == "hard" if like else options.interventions == "hard"
    if hard:
        import_extra("torch", "neural")
    check_latents(options.latents or 0)
    groups = environments(study)
    report("Reducing the columns")
    reduced = reduction.reduce(study, groups.groups, False, options.latents)
    if not reduced.scores.shape[1]:
        return _nothing(study, groups)
    sample = whitened_sample(reduced, groups, study.units)
    parts = [sample.values[sample.groups.groups == k] for k in range(len(sample.groups.names))]
    if not (active := changed_environments(parts, sample.moments)):
        return _nothing(study, sample.groups)
    report("Ordering the latents")
    found = _find(parts, active, hard, sample.design_effect)
    rows = {sample.groups.names[k]: round(len(parts[k]) / sample.design_effect) for k in (0, *active)}
    checks = [verdict.check_interventions(len(active), len(parts) - 1), *found.checks]
    found = found._replace(checks=[*checks, verdict.check_rows(rows, len(found.encoder))])
    return _estimate(study, options, reduced, sample, _presented(found, sample, reduced))


def _find(parts: list[np.ndarray], active: list[int], hard: bool, design_effect: float) -> Found:
    ordered = causal_order(parts, active, design_effect)
    hits = np.array([[k in sink.environments for sink in ordered.sinks] for k in range(len(parts))])
    checks = [verdict.check_fit(ordered)]
    if hard and checks[0].status != "fail":
        checks.append(verdict.check_hardness(ordered, unmix(ordered)))
    hard = hard and all(check.status != "fail" for check in checks)
    above, encoder, agreement = ancestors(ordered, hard)
    if hard:
        checks.append(verdict.check_order(float(agreement.min())))
    return Found(encoder, hits, above, hard, checks)


def _presented(found: Found, sample: Sample, reduced: reduction.Reduction) -> Found:
    """Causes first, then by how much they change; each with the sign of its largest effects."""
    change = np.add(*sample.moments.changes) @ found.hits
    order = list(nx.lexicographical_topological_sort(nx.DiGraph(found.above.T), key=lambda i: (-change[i], i)))
    effects = np.sqrt(reduced.precision)[:, None] * reduced.loadings @ np.linalg.inv(found.encoder @ sample.whitener)
    encoder = np.where((effects**3).sum(0) < 0, -1, 1)[:, None] * found.encoder
    return found._replace(encoder=encoder[order], hits=found.hits[:, order], above=found.above[np.ix_(order, order)])


def _estimate(study: Study, options: Options, reduced: reduction.Reduction, sample: Sample, found: Found) -> Estimate:
    groups, targeted, latents = sample.groups, found.targeted, sample.values @ found.encoder.T
    names = latent_names(len(targeted), [*study.names, *study.left_out, *study.design.columns, *groups.names])
    decoder = np.linalg.inv(encoder := found.encoder @ sample.whitener)
    model = {f"reduction.{name}": array for name, array in reduced.model.items()}
    model |= {"centre": sample.centre, "encoder": encoder, "decoder": decoder, "loadings": reduced.loadings @ decoder}
    fits = all(check.status != "fail" for check in found.checks if check.name == "model_fit")
    claim = verdict.claim(names, targeted, found.above, found.hard)
    if not fits:
        claim = replace(verdict.MISFIT, latents=dict.fromkeys(names, "none"))
    known = np.array([claim.latents[name] != "none" for name in names])
    arrows = found.above & known[:, None]
    if found.hard and known.any():
        arrows, mechanisms = _parents(latents, sample, found, arrows, options)
        model |= mechanisms
    edges = [Edge(names[j], names[i], kind="direct" if found.hard else "ancestral") for j, i in np.argwhere(arrows.T)]
    strongest = dict(zip(names, strongest_columns(model["loadings"], reduced.precision, study.names)))
    arrays, parts = panels(sample.moments.unshrunk().mapped(found.encoder), groups.names, strongest, counts=False)
    coverage = verdict.check_coverage([name for name, hit in zip(names, targeted) if not hit], len(names))
    return Estimate(
        graph=Graph(tuple(names), tuple(study.names), tuple(edges)),
        identifiability=claim,
        checks=(*found.checks, coverage),
        arrays=model | arrays,
        targets={
            label: [names[i] for i in np.flatnonzero(hit)] for label, hit in zip(groups.names[1:], found.hits[1:])
        },
        strongest=strongest,
        panels=parts,
        notes=(*groups.notes, reduced.note),
        details={"route": "hard" if found.hard else "soft", "set_aside": groups.set_aside},
        scores=latents,
    )


def _parents(
    latents: np.ndarray, sample: Sample, found: Found, allowed: np.ndarray, options: Options
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Those of each latent's ancestors that its mechanism needs, and the mechanisms."""
    from causalrep.nn.edges import read_edges

    members = sample.groups.groups
    counted = ~found.hits[members] & (members >= 0)[:, None]
    read = read_edges(latents, latents, allowed, counted, replace(options, jobs=1), _floor(sample.moments, found))
    if not read.finished:
        raise KeyboardInterrupt
    return read.parents, read.mechanisms.arrays


def _floor(moments: Moments, found: Found) -> float:
    """Unmixing is a regression in a latent's own environments, and errs more where they widen its noise."""
    covariances, targeted = moments.mapped(found.encoder).covariances, found.targeted
    noises = np.linalg.cholesky(covariances[0]).diagonal() ** 2
    widened = covariances.diagonal(0, 1, 2) / noises
    precision = (found.hits * moments.rows[:, None] / (moments.rows[:, None] / moments.rows[0] + widened)).sum(0)
    return float(min(LEAKAGE / precision[targeted].min(), HIGHEST_FLOOR))


def _nothing(study: Study, groups: Environments) -> Estimate:
    return Estimate(
        graph=Graph((), tuple(study.names), ()),
        identifiability=NOTHING,
        checks=(verdict.check_interventions(0, len(groups.names) - 1),),
        targets={name: [] for name in groups.names[1:]},
        notes=tuple(groups.notes),
        details={"route": "soft", "set_aside": groups.set_aside},
    )


def cannot_set(estimate: Estimate, latent: str) -> str | None:
    """An unidentified latent may lie downstream unseen, so all must be identified."""
    claim = estimate.identifiability
    return None if claim.level == "full" else f"that takes a hard intervention on every latent. {claim.up_to}"


def latents_after(estimate: Estimate, latents: np.ndarray, settings: dict[str, float]) -> np.ndarray:
    import_extra("torch", "neural")
    from causalrep.nn.mechanisms import Mechanisms

    numbers = {estimate.graph.latents.index(name): value for name, value in settings.items()}
    return Mechanisms.of(estimate.arrays).after(latents, numbers)
