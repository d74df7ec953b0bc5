"""`dvae` from end to end: reduce the columns, train without some combinations, judge on them, and train on all."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.errors import InputError
from causalrep.graph import Graph
from causalrep.measure import mixing as reduction
from causalrep.measure.mixing.sample import Model, group_means
from causalrep.methods.declaration import Options
from causalrep.methods.interventions.dvae import baseline, training, verdict
from causalrep.methods.interventions.dvae.coordinates import changed, coordinates, fit_axes
from causalrep.methods.interventions.dvae.labels import Design, padded, read_design
from causalrep.methods.interventions.dvae.prediction import Predictor, Restart, restored
from causalrep.methods.interventions.dvae.presenting import with_latents
from causalrep.methods.interventions.dvae.profiles import Profiles
from causalrep.methods.interventions.dvae.start import MOST_LATENTS
from causalrep.methods.interventions.dvae.structure import encode
from causalrep.nn.trainer import Run
from causalrep.progress import report
from causalrep.study import Study
from causalrep.study.design.environments import environments

AS_SOFT = "dvae treats hard interventions as soft ones. To identify more from them, use gscale or lcd."


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    if (options.latents or 0) > min(MOST_LATENTS, len(study.columns)):
        raise InputError(
            f"--latents {options.latents} is too many: dvae takes up to {MOST_LATENTS}, and at most one a column."
        )
    given = environments(study)
    reduced = _reduce(study, read_design(given).conditions, options)
    measured = ~np.isnan(reduced.scores).any(1)
    design = read_design(given, measured)
    profiles = Profiles(study, design.conditions, reduced.model)
    axes = fit_axes(reduced, design.conditions >= 0) if reduced.scores.shape[1] else {}
    x = coordinates(axes, reduced.scores) if axes else reduced.scores
    numbers = _numbered(x, design, study)
    examples = training.Examples(
        x, design.conditions, axes.get("noise", np.empty(0)), padded(design.members, numbers), study.units
    )
    runs, predictor, comparison = _learn(examples, numbers, design, profiles, options)
    finished = all(run.finished for run in runs)
    bare = Estimate(
        graph=Graph((), tuple(study.names), ()),
        identifiability=verdict.NOTHING,
        checks=(comparison.check, verdict.check_interventions(0, len(numbers)), *verdict.check_finished(finished)),
        arrays=_prefixed(reduced.model, "reduction.") | _prefixed(axes, "axes.") | predictor.arrays(),
        targets={label: [] for label, condition in design.labels.items() if condition},
        notes=(*design.notes, reduced.note, *[AS_SOFT] * (options.interventions == "hard")),
        panels=(comparison.panel,),
        details={
            "control": given.names[0],
            "perturbations": design.perturbations,
            "combinations": [[design.perturbations[k] for k in own] for own in design.combinations],
            "additive_baseline": comparison.details,
            "depth": profiles.depth,
            "finished": finished,
        },
    )
    if not runs:
        return bare
    taken = [*study.names, *study.left_out, *study.design.columns, *given.names]
    found = with_latents(
        bare, training.networks(runs), predictor, examples, design, profiles, taken, keep_all=bool(options.latents)
    )
    return replace(found, notes=(*found.notes, "Predict a combination with: causalrep combine DIR A+B --out DIR2"))


def _reduce(study: Study, conditions: np.ndarray, options: Options) -> reduction.Reduction:
    """A nonlinear mixing fills more dimensions than it has latents, so --latents only ever adds some."""
    report("Reducing the columns")
    reduced = reduction.reduce(study, conditions, options.counts, None)
    if reduced.scores.shape[1] < (options.latents or 0):
        return reduction.reduce(study, conditions, options.counts, options.latents)
    return reduced


def _numbered(x: np.ndarray, design: Design, study: Study) -> np.ndarray:
    """The perturbations' numbers in the networks: by their size, so that spelling does not matter; -1 if idle."""
    count = len(design.perturbations)
    numbers, rows = np.full(count, -1), (design.conditions >= 0) & (design.conditions <= count)
    if x.shape[1]:
        means = group_means(x[rows], design.conditions[rows])
        active = changed(x[rows], design.conditions[rows], study.units_of(rows))[1:]
        order = np.argsort(-np.linalg.norm(means[1:] - means[0], axis=1), kind="stable")
        numbers[order[active[order]]] = np.arange(active.sum())
    return numbers


def _learn(
    examples: training.Examples, numbers: np.ndarray, design: Design, profiles: Profiles, options: Options
) -> tuple[list[Run], Predictor, baseline.Comparison]:
    def predictor_of(runs: list[Run], seen: training.Examples) -> Predictor:
        restarts = [Restart(own, training.readout(own, seen, profiles, options.seed)) for own in training.as_good(runs)]
        return Predictor.fit(restarts, numbers, profiles)

    held_out = baseline.to_hold_out(design, profiles)
    some = examples.without(held_out)
    runs = training.train_afresh(some, options) if (numbers >= 0).any() else []
    predictor = predictor_of(runs, some)
    if not len(held_out):
        return runs, predictor, baseline.untested(predictor, design, profiles)
    comparison = baseline.on_held_out(predictor, held_out, design, profiles)
    if runs and all(run.finished for run in runs):
        runs = training.train_further(runs, examples, options)
        predictor = predictor_of(runs, examples)
    return runs, predictor, comparison


def _prefixed(arrays: Model, prefix: str) -> Model:
    return {prefix + name: np.ascontiguousarray(array) for name, array in arrays.items()}


def _part(arrays: Model, prefix: str) -> Model:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def transform(estimate: Estimate, study: Study) -> np.ndarray:
    model = estimate.arrays
    x = coordinates(_part(model, "axes."), reduction.project(_part(model, "reduction."), study))
    return (encode(restored(model, 0), x) - model["centre"]) @ model["weights"]
