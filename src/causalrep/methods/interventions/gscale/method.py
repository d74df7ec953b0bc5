"""`gscale` from end to end: score differences, the coupling of the environments, the latents, and their graph."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.errors import InputError
from causalrep.graph import Edge, Graph
from causalrep.methods.declaration import Options
from causalrep.methods.interventions.gscale import verdict
from causalrep.methods.interventions.gscale.changes import marginal_changes
from causalrep.methods.interventions.gscale.coupling import Design
from causalrep.methods.interventions.gscale.likelihood import find_latents
from causalrep.methods.interventions.gscale.linear import check_order
from causalrep.methods.interventions.gscale.sample import Sample, by_change, large_enough, read_sample
from causalrep.methods.interventions.gscale.scores import Scores, estimate_scores, parent_shares, scored_rows
from causalrep.methods.interventions.gscale.supplied import ScoredStudy
from causalrep.methods.interventions.gscale.warps import Warps, fit_warps
from causalrep.nn import representation
from causalrep.nn.autoencoder import encoded, fit_decoder
from causalrep.nn.edges import ReadOut, edge_stability, read_edges
from causalrep.nn.latents import NamedLatents, name_latents
from causalrep.nn.learning import Reduced, principal_rows, reduce_study
from causalrep.nn.mechanisms import Mechanisms
from causalrep.result.panels import Heatmap
from causalrep.study import Study

# With supplied scores a parent has at least this share of its child's score difference, and others only rounding.
PARENT_SHARE = 0.02


def refuse_soft(options: Options) -> None:
    if options.interventions != "hard":
        raise InputError(
            "The method gscale needs hard interventions, which cut a latent loose from its causes. If yours are, say "
            "--interventions hard. Soft ones identify latents only under a linear mixing: use lscale or lcd."
        )


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    refuse_soft(options)
    sample = read_sample(study, options)
    _, _, complete, dimension = principal_rows(study, options)
    sample = large_enough(sample, complete)
    is_square = dimension == len(study.columns)
    warps = fit_warps(study.to_array()[sample.rows], sample.groups) if is_square else Warps({})
    warped = warps.applied(study)
    reduced = reduce_study(warped, options)
    sample = by_change(sample, reduced.coordinates[sample.rows], study.units_of(sample.rows))
    if len(sample.labels) == 1:
        return _nothing(study, sample)
    supplied = _supplied(study, reduced, warps, sample, options) if isinstance(study, ScoredStudy) else None
    scores = supplied or estimate_scores(
        reduced.coordinates[sample.rows], sample.groups, options, study.units_of(sample.rows)
    )
    learnt, design = find_latents(reduced, sample.rows, sample.groups, scores, sample.differ, options)
    shown = name_latents(
        learnt, warped, options, order=range(design.hits.shape[1]), taken=[*sample.labels, *sample.idle]
    )
    return _estimate(shown, sample, design, warps, supplied, options)


def _nothing(study: Study, sample: Sample) -> Estimate:
    return Estimate(
        graph=Graph((), tuple(study.names), ()),
        identifiability=verdict.NOTHING,
        checks=(verdict.check_interventions(0, len(sample.idle)),),
        targets={label: [] for label in sample.idle},
        notes=tuple(sample.notes),
    )


def _supplied(study: ScoredStudy, reduced: Reduced, warps: Warps, sample: Sample, options: Options) -> Scores:
    """The given differences in the reduced coordinates, by the chain rule through a decoder."""
    picked, x, axes = scored_rows(sample.groups, options.seed), reduced.coordinates[sample.rows], reduced.axes
    given = study.differences_at(sample.rows[picked], sample.labels)
    decoder, _ = fit_decoder(x, reduced.x[sample.rows], reduced.held_out(sample.rows, options.seed), options)

    def columns(step: np.ndarray) -> np.ndarray:
        moved = reduced.x[sample.rows[picked]] + encoded(decoder, x[picked] + step) - encoded(decoder, x[picked])
        return warps.undone(axes.centre + moved @ axes.axes.T * axes.scale)

    width = 0.05
    jacobian = np.stack([columns(step) - columns(-step) for step in width * np.eye(x.shape[1])], 2) / (2 * width)
    return Scores(x[picked].astype(float), sample.groups[picked], given @ jacobian, np.zeros(given.shape[:2]))


def _estimate(
    shown: NamedLatents, sample: Sample, design: Design, warps: Warps, supplied: Scores | None, options: Options
) -> Estimate:
    z, groups, names, labels = shown.learnt.latents[sample.rows], sample.groups, shown.names, sample.labels
    claim = verdict.claim(design, names)
    read, edges = _graph(shown, sample, design, supplied if len(design.pairs) == len(names) else None, options)
    if claim.level != "full":
        edges = _ancestry(z, groups, design, names)
    checks = [
        verdict.check_interventions(len(labels) - 1, len(labels) - 1 + len(sample.idle)),
        *verdict.checks(z, groups, design, read.mechanisms, names, labels),
    ]
    if design.is_linear and claim.level == "full":
        checks.append(check_order(z, groups, design, read.parents))
    if design.pairs and shown.finished:
        checks.append(verdict.check_scores(estimate_scores(z, groups, options), design, names, labels))
    targets = {label: [names[k] for k in np.flatnonzero(hit)] for label, hit in zip(labels[1:], design.hits[1:])}
    source = "supplied" if supplied else "estimated by a classifier of the environments"
    notes = [*sample.notes, f"Score differences were {source}.", *[verdict.LINEAR] * design.is_linear]
    gains = Heatmap(
        title="Evidence for each arrow",
        caption="What a cause (column) adds to the held-out log-likelihood of an effect (row), in nats a row.",
        rows=names,
        columns=names,
        array="gains",
    )
    return replace(shown, finished=shown.finished and read.finished).estimate(
        claim,
        checks,
        edges,
        arrays=read.mechanisms.arrays | warps.arrays | {"gains": read.gains, "gain_errors": read.errors},
        panels=[gains] * (claim.level == "full"),
        notes=notes + ["Each column was first straightened by a monotone map."] * bool(warps.arrays),
        free=[name for name in names if claim.latents[name] == "none"],
        targets=dict(sorted((targets | {label: [] for label in sample.idle}).items())),
        details={"route": "linear" if design.is_linear else "general", "scores": source.split()[0]},
    )


def _graph(
    shown: NamedLatents, sample: Sample, design: Design, supplied: Scores | None, options: Options
) -> tuple[ReadOut, list[Edge]]:
    z, *other_runs = (latents[sample.rows] for latents in (shown.learnt.latents, *shown.learnt.other_runs))
    allowed, counted = np.tri(z.shape[1], k=-1, dtype=bool), ~design.hits[sample.groups]
    if supplied:
        allowed &= parent_shares(supplied.differences, list(design.pairs.values())) > PARENT_SHARE
        read = read_edges(z, z, allowed, counted, options, floor=0)
        return read, read.edges(shown.names)
    read = read_edges(z, z, allowed, counted, options)
    if not other_runs or not shown.finished:
        return read, read.edges(shown.names)
    stability = edge_stability([(own, own) for own in (z, *other_runs)], allowed, counted, options)
    return read, read.edges(shown.names, stability)


def _ancestry(z: np.ndarray, groups: np.ndarray, design: Design, names: list[str]) -> list[Edge]:
    """An unidentified latent could fake or mediate any arrow. What stands is that an intervention moves a latent."""
    sizes, real = marginal_changes(z, groups)
    moves = design.hits.T @ (real & (sizes > verdict.MOVED[0])) & design.hits.any(0)
    return [Edge(names[a], names[b], kind="ancestral") for a, b in np.argwhere(np.triu(moves, 1))]


def transform(estimate: Estimate, study: Study) -> np.ndarray:
    return representation.transform(estimate, Warps.of(estimate.arrays).applied(study))


def cannot_set(estimate: Estimate, latent: str) -> str | None:
    claim = estimate.identifiability
    return None if claim.level == "full" else f"it takes every latent and arrow. {claim.up_to}"


def latents_after(estimate: Estimate, latents: np.ndarray, settings: dict[str, float]) -> np.ndarray:
    places = {estimate.graph.latents.index(name): value for name, value in settings.items()}
    return Mechanisms.of(estimate.arrays).after(latents, places)


def measurements_after(estimate: Estimate, study: Study, change: dict[str, np.ndarray]) -> np.ndarray:
    warps = Warps.of(estimate.arrays)
    return warps.undone(representation.measurements_after(estimate, warps.applied(study), change))
