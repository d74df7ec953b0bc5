"""`lcd` from end to end: reduce the columns, take each environment's moments, find the model, and judge it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from causalrep.core.estimate import Estimate
from causalrep.errors import InputError, listing
from causalrep.graph import Graph, latent_names
from causalrep.measure import mixing as reduction
from causalrep.methods.declaration import Options
from causalrep.methods.interventions.lcd import confounding, linearity, naming, verdict
from causalrep.methods.interventions.lcd.judging import goodness
from causalrep.methods.interventions.lcd.likelihood import Design, maximise
from causalrep.methods.interventions.lcd.moments import Moments, measure
from causalrep.methods.interventions.lcd.panels import panels
from causalrep.methods.interventions.lcd.routes import find_model
from causalrep.progress import report
from causalrep.result import Check
from causalrep.result.strongest import strongest_columns
from causalrep.result.verdict import held_out_check
from causalrep.study import Study
from causalrep.study.design.environments import Environments, environments

# A Newton step takes the sixth power of this.
MOST_LATENTS = 40
ROUTES = {
    "hard": "Route: a linear causal model with hard interventions.",
    "soft": "Route: a linear causal model with soft interventions.",
    "shifts": "Route: directions of shifts. The environments differ mainly in their means, which show no graph.",
    "diagonal": "Route: joint diagonalisation, since no linear causal model fits. It shows no graph.",
}


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    if (options.latents or 0) > min(MOST_LATENTS, len(study.columns)):
        raise InputError(
            f"--latents {options.latents} is too many: lcd takes up to {MOST_LATENTS}, and at most one a column."
        )
    groups, hard = environments(study), options.interventions == "hard"
    report("Reducing the columns")
    reduced = reduction.reduce(study, groups.groups, options.counts, options.latents)
    if not reduced.scores.shape[1]:
        return _nothing(study, groups)
    moments, whitener, centre, order = _canonical_moments(reduced, groups, study)
    labels = [groups.names[k] for k in order]
    found = find_model(moments, hard, options.seed, like.details["route"] if like else None)
    on_white = reduced.loadings @ np.linalg.inv(whitener)
    found, decoder = naming.present(found, moments, np.sqrt(reduced.precision)[:, None] * on_white)
    names = latent_names(len(found.encoder), [*study.names, *study.left_out, *study.design.columns, *labels])
    model = {f"reduction.{name}": array for name, array in reduced.model.items()} | {
        "centre": centre,
        "encoder": found.encoder @ whitener,
        "decoder": np.linalg.solve(whitener, decoder),
        "loadings": on_white @ decoder,
    }
    edges, claim = [], verdict.without_graph(found, names)
    checks = list(verdict.checks(found, moments, labels, hard))
    if reduced.before_narrowing and names and not like:
        scores, noise = reduced.before_narrowing
        checks.append(verdict.check_count(moments, _measure(scores, groups, noise, study.units)[0]))
    if found.fit is not None:
        identified = naming.theory(found.fit.design, names)
        edges = naming.edges(found.fit, identified, names)
        blind = naming.mean_only(found.fit) & (found.route == "soft")
        claim = verdict.of_graph(found, identified, [names[i] for i in np.flatnonzero(blind)])
        if not like:
            control = (_control_sample(reduced.scores, groups) - centre) @ (found.fit.encoder @ whitener).T
            checks += linearity.check_linearity(control, found.fit.design, names)
        if found.route == "hard" and not like:
            checks += [
                *verdict.check_absent_edges(found.fit, names),
                *confounding.check_hidden_causes(found.fit, names),
            ]
        checks += [confounding.UNDER_SOFT] * (found.route == "soft")
        model |= {
            "parents": found.fit.design.parents,
            "fitted_encoder": found.fit.encoder @ whitener,
            "noise": reduced.noise[0],
        }
    strongest = dict(zip(names, strongest_columns(model["loadings"], reduced.precision, study.names)))
    arrays, parts = panels(
        moments.unshrunk().mapped(found.encoder).subset(np.argsort(order)), groups.names, strongest, options.counts
    )
    hits = {label: [names[i] for i in np.flatnonzero(hit)] for label, hit in zip(labels[1:], found.hits[1:])}
    return Estimate(
        graph=Graph(tuple(names), tuple(study.names), tuple(edges)),
        identifiability=claim,
        checks=tuple(checks),
        arrays=model | arrays,
        targets=dict(sorted(hits.items())),
        strongest=strongest,
        panels=parts if names else (),
        notes=(
            *groups.notes,
            *_unused(study, reduced, options),
            reduced.note,
            *([ROUTES[found.route]] if names else []),
        ),
        details={"route": found.route, "set_aside": groups.set_aside},
        scores=(reduced.scores - centre) @ model["encoder"].T,
    )


def _control_sample(scores: np.ndarray, groups: Environments) -> np.ndarray:
    rows = np.flatnonzero(groups.groups == 0)
    sample = scores[rows[:: -(-len(rows) // linearity.MOST_ROWS)]]
    return sample[~np.isnan(sample).any(1)]


def _unused(study: Study, reduced: reduction.Reduction, options: Options) -> list[str]:
    unused = [name for name, used in zip(study.names, reduced.model["used"]) if not used]
    why = "too rare, or constant" if options.counts else "constant"
    return [f"Not used, as {why} within every environment: {listing(unused)}."] if unused else []


def _nothing(study: Study, groups: Environments) -> Estimate:
    message = "The columns share no factor, and no environment moves them: check the labels, or collect more rows."
    return Estimate(
        graph=Graph((), tuple(study.names), ()),
        identifiability=verdict.NOTHING,
        checks=(Check("interventions", "fail", 0.0, message),),
        targets={name: [] for name in groups.names[1:]},
        notes=tuple(groups.notes),
        details={"route": "shifts", "set_aside": groups.set_aside},
    )


def _canonical_moments(
    reduced: reduction.Reduction, groups: Environments, study: Study
) -> tuple[Moments, np.ndarray, np.ndarray, np.ndarray]:
    """The moments, their whitener and centre, and the order of their environments: none depends on presentation."""
    moments, whitener, centre = _measure(
        reduced.scores, groups, reduced.noise, study.units, _with_units_offsets(reduced, study)
    )
    order = np.append(0, 1 + np.argsort(-np.add(*moments.changes)[1:], kind="stable"))
    departures = moments.second - np.eye(moments.size)
    axes = np.linalg.eigh(np.tensordot(moments.rows, departures @ departures, 1))[1].T
    axes *= np.sign(((reduced.loadings @ np.linalg.inv(axes @ whitener)) ** 3).sum(0) + 1e-300)[:, None]
    return moments.mapped(axes).subset(order), axes @ whitener, centre, order


def _with_units_offsets(reduced: reduction.Reduction, study: Study) -> np.ndarray | None:
    """The scores without adjustment for a covariate that names the units, which would hide how much they differ."""
    if study.units is None or study.covariate_values is None:
        return None
    terms = pd.DataFrame(study.covariate_values).groupby(study.units)
    sources = np.array([term.indicates[0] if term.indicates else "" for term in study.covariates])
    names_one = (terms.max().sum() == 1).to_numpy() & (sources != "")
    if not names_one.any():
        return None
    unknown = np.where(np.isin(sources, sources[names_one]), np.nan, study.covariate_values)
    return reduction.project(reduced.model, replace(study, covariate_values=unknown))


def _measure(
    scores: np.ndarray,
    groups: Environments,
    noise: np.ndarray,
    units: np.ndarray | None,
    unadjusted: np.ndarray | None = None,
) -> tuple[Moments, np.ndarray, np.ndarray]:
    members = np.where(np.isnan(scores).any(1), -1, groups.groups)
    for group in np.flatnonzero(np.bincount(members + 1, minlength=len(noise) + 1)[1:] < 2):
        raise InputError(f"The environment {groups.names[group]!r} has next to no measurements. Take its rows out.")
    moments, whitener, centre = measure(scores, members, noise)
    if units is not None:
        white = ((scores if unadjusted is None else unadjusted) - centre) @ whitener.T
        moments = moments.counting_units(white, members, units)
    return moments, whitener, centre


def _reduction_model(estimate: Estimate) -> dict[str, np.ndarray]:
    return {
        name.removeprefix("reduction."): array
        for name, array in estimate.arrays.items()
        if name.startswith("reduction.")
    }


def transform(estimate: Estimate, study: Study) -> np.ndarray:
    return (reduction.project(_reduction_model(estimate), study) - estimate.arrays["centre"]) @ estimate.arrays[
        "encoder"
    ].T


def cannot_set(estimate: Estimate, latent: str) -> str | None:
    claim = estimate.identifiability
    return None if claim.latents[latent] == "full" else f"the latent itself is not. {claim.up_to}"


def measurements_after(estimate: Estimate, study: Study, change: dict[str, np.ndarray]) -> np.ndarray:
    moves = np.column_stack([change[latent] for latent in estimate.graph.latents])
    return reduction.shifted(_reduction_model(estimate), study, moves @ estimate.arrays["decoder"].T)


def validate(estimate: Estimate, study: Study, options: Options) -> Check | None:
    """The same targets and edges on other rows, their weights estimated afresh."""
    if "parents" not in estimate.arrays:
        return None
    groups, model = environments(study), _reduction_model(estimate)
    scores = reduction.project(model, study.select(estimate.graph.columns))
    try:
        noise = np.tile(estimate.arrays["noise"], (len(groups.names), 1, 1))
        moments, whitener, _ = _measure(scores, groups, noise, study.units)
    except InputError:  # a column's few values all lie in the other rows
        return None
    hits = np.array([np.isin(estimate.graph.latents, estimate.targets.get(name, [])) for name in groups.names])
    design = Design(estimate.details["route"] == "hard", hits, estimate.arrays["parents"])
    test = goodness(maximise(moments, design, estimate.arrays["fitted_encoder"] @ np.linalg.inv(whitener)))
    if test.df <= 0:
        return None
    status, ratio = verdict.fit_status(test), test.statistic / test.df
    return held_out_check(status, ratio, f"deviance/df {ratio:.2f}")
