"""`multidomain` from end to end: ICA in each domain, matching, the joint mixing matrix, and the shared graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from causalrep.core.estimate import Estimate
from causalrep.errors import InputError
from causalrep.graph import Edge, Graph, latent_names
from causalrep.measure import mixing as reduction
from causalrep.methods.declaration import Options
from causalrep.methods.unpaired import checks, pure_children, verdict
from causalrep.methods.unpaired.joint import JointMixing
from causalrep.methods.unpaired.matching import Matcher
from causalrep.methods.unpaired.panels import panels
from causalrep.methods.unpaired.shared_graph import SharedGraph, shared_graph
from causalrep.methods.unpaired.sources import Domain, separate
from causalrep.progress import report
from causalrep.result.strongest import strongest_columns
from causalrep.study import Study


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    report("Separating each domain's sources")
    domains = [separate(name, part) for name, _, part in study.domains()]
    report("Matching the sources")
    matcher = Matcher(domains, options.seed)
    matches = matcher.matches()
    general = [checks.independent(domains), checks.non_gaussian(matcher)]
    notes = tuple(_note(domain, len(matches)) for domain in domains)
    details = {"domains": {d.name: {"columns": d.columns, "sources": d.size} for d in domains}}
    if not matches:
        return Estimate(
            graph=Graph((), tuple(study.names), ()),
            identifiability=verdict.NOTHING,
            checks=(*general, checks.SAME_POPULATION),
            blocks={"shared": []},
            notes=notes,
            details=details,
        )
    joint, size = JointMixing(domains, matches), len(matches)
    names = latent_names(size, [*study.names, *study.left_out, *study.design.columns, *(d.name for d in domains)])
    choices = pure_children.choose(joint) if size > 1 else []
    if verdict.supports_graph(choices, size):
        shared = shared_graph(choices, joint.matrix)
        matches = [matches[choice.source] for choice in shared.choices]
        claim, on_graph = verdict.with_graph(shared.choices, names)
    else:
        shared, (claim, on_graph) = SharedGraph.of_sources(size), verdict.without_graph(names)
    model = _model(joint, shared.effects)
    children = {name: [study.names[j] for j in choice.columns] for name, choice in zip(names, shared.choices)}
    edges = (
        Edge(names[j], names[i], weight=float(shared.weights[i, j]), standard_error=float(shared.errors[i, j]))
        for i, j in np.argwhere(shared.weights)
    )
    on_matches = [
        checks.asymmetric(matcher, matches, names),
        checks.distinct(matcher, matches, names),
        power := checks.resolution(matcher, matches),
    ]
    return Estimate(
        graph=Graph(tuple(names), tuple(study.names), tuple(edges)),
        identifiability=verdict.given_power(claim, power),
        checks=(*general, *on_matches, *on_graph, checks.SAME_POPULATION, checks.OWN_CAUSES),
        arrays=model,
        blocks={"shared": names},
        strongest=dict(zip(names, strongest_columns(model["loadings"], np.ones(len(study.names)), study.names))),
        notes=notes,
        panels=panels(matcher, dict(zip(names, matches)), children),
        details=details,
    )


def _note(domain: Domain, shared: int) -> str:
    return (
        f"In {domain.name}: {domain.reduced.note} Of these sources, separated on {len(domain.sources):,} rows, "
        f"{shared} shared and {domain.size - shared} its own, which get no scores."
    )


def _model(joint: JointMixing, effects: np.ndarray) -> dict[str, np.ndarray]:
    model = {"mixing": joint.matrix, "loadings": joint.matrix @ np.linalg.inv(effects)}
    for number, (domain, pick) in enumerate(zip(joint.domains, joint.picks)):
        unmixing, reduced = domain.components.unmixing, domain.reduced.model
        own = {f"reduction.{name}": array for name, array in reduced.items()} | {
            "centre": domain.components.mean,
            "encoder": effects @ pick @ unmixing,
            # For a prediction, noisy sources are shrunk to their expectation.
            "predictor": pick @ np.linalg.solve(np.eye(domain.size) + domain.noise, unmixing),
        }
        model |= {f"domain{number}.{name}": array for name, array in own.items()}
    for name in ("centre", "scale"):
        model[name] = np.concatenate([_of_every_column(domain, name) for domain in joint.domains])
    return model


def _of_every_column(domain: Domain, name: str) -> np.ndarray:
    """A column that is constant among the fitted rows has no place in the reduction."""
    values = np.full(len(domain.columns), np.nan if name == "centre" else 0.0)
    values[domain.reduced.model["used"]] = domain.reduced.model[name]
    return values


def _mapped(estimate: Estimate, study: Study, by: str) -> np.ndarray:
    """Every row's coordinates in its own domain, times that domain's matrix called `by`."""
    result = np.empty((study.rows, len(estimate.graph.latents)))
    for name, rows, part in study.domains():
        prefix = f"domain{list(estimate.details['domains']).index(name)}."
        scores = reduction.project(dict(_under(estimate, f"{prefix}reduction.")), part)
        result[rows] = (scores - estimate.arrays[f"{prefix}centre"]) @ estimate.arrays[prefix + by].T
    return result


def _under(estimate: Estimate, prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    return ((name.removeprefix(prefix), array) for name, array in estimate.arrays.items() if name.startswith(prefix))


def _among(estimate: Estimate, names: Sequence[str]) -> np.ndarray:
    return np.isin(estimate.graph.columns, names)


def transform(estimate: Estimate, study: Study) -> np.ndarray:
    return _mapped(estimate, study, "encoder")


def predict(estimate: Estimate, study: Study) -> pd.DataFrame:
    """The expectation of the other domains' columns, in their own units."""
    if not estimate.graph.latents:
        raise InputError("The domains of this result share no latent, so there is nothing to score or predict.")
    model, others = estimate.arrays, ~_among(estimate, study.names)
    standard = _mapped(estimate, study, "predictor") @ model["mixing"][others].T
    values = model["centre"][others] + model["scale"][others] * standard
    return pd.DataFrame(values, columns=np.array(estimate.graph.columns, object)[others], copy=False)


def cannot_set(estimate: Estimate, latent: str) -> str | None:
    """The change reaches the columns through every latent downstream, so all must be identified."""
    claim = estimate.identifiability
    return None if claim.level == "full" else f"the shared graph is not. {claim.up_to}"


def measurements_after(estimate: Estimate, study: Study, change: dict[str, np.ndarray]) -> np.ndarray:
    moves, own = np.column_stack([change[name] for name in estimate.graph.latents]), _among(estimate, study.names)
    values = study.to_array()
    return values + moves @ estimate.arrays["loadings"][own].T * estimate.arrays["scale"][own]
