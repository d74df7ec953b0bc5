"""`icarl` for many latents: set the target's effects aside, and predict from the block that is left."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.graph import Edge, Graph
from causalrep.methods.declaration import Options
from causalrep.methods.rich_pictures import without_flow
from causalrep.methods.shift.comparison import CLEAR, compare
from causalrep.methods.shift.icarl.blocks import verdict
from causalrep.methods.shift.icarl.blocks.alignment import shades_of
from causalrep.methods.shift.icarl.blocks.balance import fit_kernel, trace
from causalrep.methods.shift.icarl.blocks.effects import chosen, splits
from causalrep.methods.shift.icarl.blocks.encoder import Encoder, fit_encoder
from causalrep.methods.shift.icarl.causes import searched
from causalrep.methods.shift.icarl.from_causes import sample_of
from causalrep.methods.shift.icarl.invariance import Sample, invariance
from causalrep.methods.shift.icarl.verdict import check_variability
from causalrep.methods.shift.kernel import Kernel
from causalrep.methods.shift.labelled import Labelled
from causalrep.nn.autoencoder import encoded
from causalrep.nn.columns import Axes
from causalrep.nn.latents import name_latents
from causalrep.nn.learning import FittedFlow, Reduced
from causalrep.progress import report
from causalrep.study import Study

REFITTED = "The predictor was refitted without that domain. The blocks were found once, with every domain's labels."
LEAST_CHANCE = 1e-3  # a ridge fit can go below zero


def fit(
    study: Study, labelled: Labelled, axes: Axes, x: np.ndarray, complete: np.ndarray, dimension: int, options: Options
) -> Estimate:
    """`x` are the rows on the principal `axes`."""
    report("Setting the target's effects aside")
    seed, target, usable = options.seed, labelled.target.name, labelled.known & complete
    # A table's further axes are noise, and those of a picture's codes are not.
    viewed = x[:, : dimension if study.pictures is None else None].astype(float)
    found = splits(sample_of(viewed, labelled, complete), seed)
    split = chosen(found)
    anchors = x.__getitem__ if study.pictures is None or options.backbone else shades_of(study.pictures)
    encoder = fit_encoder(sample_of(x, labelled, complete), np.flatnonzero(usable), split, anchors, dimension, options)
    count = len(split.levels)
    learnt = _learnt(encoder, axes, x, complete)
    shown = name_latents(learnt, study, options, range(count + len(encoder.sizes)), labelled.domains.names)
    names, latents = shown.names, shown.learnt.latents
    effects, causes = (sample_of(part, labelled, complete) for part in np.hsplit(latents, [count]))

    def kernel_from(known: Labelled) -> Kernel:
        own = sample_of(latents[:, count:] * encoder.sizes, known, complete)
        return fit_kernel(own, len(labelled.target.classes), encoder.weights[known.known[usable]], seed)

    def refit(without: Labelled, rows: np.ndarray) -> np.ndarray:
        held_out[rows] = _expected(kernel_from(without), latents[rows, count:] * encoder.sizes)
        return held_out[rows]

    held_out = np.full((len(x), max(len(labelled.target.classes), 1)), np.nan)
    comparison = compare(study, labelled, refit, options, REFITTED)
    figures = invariance(searched(causes, seed), tuple(range(len(encoder.sizes))))
    checks = [verdict.check_invariance(figures, _predicts(held_out[usable], causes), target), check_variability(causes)]
    if count:
        checks.append(
            verdict.check_trace(trace(causes.latents * encoder.sizes, effects, seed), encoder.is_bent, target)
        )
    shares: list[float | None] = [None] * count
    if count and options.resamples != 0:
        shares = verdict.stabilities(sample_of(viewed, labelled, complete), effects.latents, seed).tolist()
    estimate = shown.estimate(
        verdict.claim(checks[0], names, target),
        [*checks, comparison.check],
        arrays={f"kernel.{name}": array for name, array in kernel_from(labelled)._asdict().items()},
        panels=[verdict.panel(found, split, target), *comparison.panels],
        notes=labelled.notes,
        blocks={"causes": names[count:], "effects": names[:count]},
        details=labelled.details | comparison.details,
    )
    edges = [Edge(target, name, stability=share) for name, share in zip(names, shares)]
    graph = Graph(tuple(names), (*study.names, target), (*(Edge(name, target) for name in names[count:]), *edges))
    loadings = np.pad(estimate.arrays["loadings"], ((0, 1), (0, 0)))  # none on the target
    return replace(
        estimate, graph=graph, arrays=estimate.arrays | {"loadings": loadings, "kernel.sizes": encoder.sizes}
    )


def _learnt(encoder: Encoder, axes: Axes, x: np.ndarray, complete: np.ndarray) -> FittedFlow:
    latents = encoded(encoder.network, x)
    how = "a network, since the effects alter how the causes show" if encoder.is_bent else "a linear view"
    note = f"{latents.shape[1]} latents are too many to tell apart, so they form two blocks, through {how}."
    reduced = Reduced(axes, x, complete, encoder.network, latents, (note,), encoder.finished)
    return without_flow(reduced, np.eye(latents.shape[1]))


def _predicts(held_out: np.ndarray, sample: Sample) -> bool:
    """Whether, within domains, the predictions made without a domain's labels go with its target beyond chance."""
    marks = np.eye(held_out.shape[1])[sample.y] if sample.has_classes else sample.y[:, None]
    own = (sample.domains == domain for domain in np.unique(sample.domains))
    products = np.hstack([((held_out[r] - held_out[r].mean(0)) * (marks[r] - marks[r].mean(0))).sum(1) for r in own])
    products = products[~np.isnan(products)]
    return not len(products) or bool(products.mean() > CLEAR * products.std() / np.sqrt(len(products)))


def is_by_blocks(estimate: Estimate) -> bool:
    return "kernel.sizes" in estimate.arrays


def expected(estimate: Estimate, latents: np.ndarray) -> np.ndarray:
    kernel = Kernel(*(estimate.arrays[f"kernel.{name}"] for name in Kernel._fields))
    return _expected(kernel, latents[:, len(estimate.blocks["effects"]) :] * estimate.arrays["kernel.sizes"])


def _expected(kernel: Kernel, causes: np.ndarray) -> np.ndarray:
    """A row without latents gets no prediction."""
    outputs = kernel.outputs(np.nan_to_num(causes))
    if outputs.shape[1] > 1:
        outputs = np.maximum(outputs, LEAST_CHANCE)
        outputs /= outputs.sum(1, keepdims=True)
    return np.where(np.isnan(causes).any(1, keepdims=True), np.nan, outputs)
