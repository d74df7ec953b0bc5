"""`rlcd` from end to end: correlations, a structure, its equivalence class, and the verdict."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from causalrep.errors import InputError
from causalrep.graph import Graph
from causalrep.graph.rules import Rules
from causalrep.methods.knowledge_check import check_knowledge
from causalrep.methods.table.checks import check_fit, check_sample_size
from causalrep.methods.table.held_out import validate
from causalrep.methods.table.linearity import check_linearity
from causalrep.methods.table.panels import fit_panels
from causalrep.methods.table.rlcd.conditions import identifiability
from causalrep.methods.table.rlcd.constraints import Constraints
from causalrep.methods.table.rlcd.informed import obeying
from causalrep.methods.table.rlcd.naming import Named, equivalence_class, name_graph
from causalrep.methods.table.rlcd.routes import Found, find_structure
from causalrep.methods.table.rlcd.simple_structure import SMALLEST_LOADING
from causalrep.methods.table.scores import cannot_set, measurements_after, scoring_model, transform
from causalrep.methods.table.screening import Screened, screen
from causalrep.options import Options
from causalrep.progress import report
from causalrep.result import Check, Estimate
from causalrep.stats.fit_indices import dispersion, fit_indices
from causalrep.study import Study

__all__ = ["cannot_set", "fit", "measurements_after", "transform", "validate"]

ROUTES = {
    "exact": "Route: exact. Rank tests and a likelihood search over graphs of latents and columns.",
    "approximate": "Route: approximate. No sparse graph fits exactly, as is usual for questionnaires, so each column "
    "was given to its main factor and only the links among factors were searched.",
    "counted": "Route: approximate. To reach the number of latents asked for, each column was given to its main factor "
    "and only the links among factors were searched.",
}


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    report("Correlating the columns")
    screened = screen(study)
    columns = screened.study.names
    if options.latents is not None and 2 * options.latents > len(columns):
        raise InputError(
            f"--latents {options.latents} needs at least {2 * options.latents} columns; there are {len(columns)}."
        )
    constraints = Constraints(Rules(options.knowledge, screened.correlations.names)) if options.knowledge else None
    found = find_structure(screened.correlations, options.latents, like.details["route"] if like else None)
    checks = []
    if constraints:
        free, found = found, obeying(found, constraints)
    found = found._replace(scored=found.scored.polished())
    named = _named(found, study, columns, constraints)
    if constraints:
        checks.append(_check_knowledge(free, found, named.graph, study, constraints))
    structure, fitted, _ = found.scored
    blocks = [named.names[node] for node, size in structure.sizes.items() if size > 1]
    approximate = found.route == "approximate"
    residuals, panels = fit_panels(screened, named.graph, named.joint, fit_indices(fitted))
    return Estimate(
        graph=named.graph,
        identifiability=identifiability(structure, named, approximate),
        checks=(
            check_fit(fitted),
            check_linearity(screened, named.graph, named.joint),
            check_sample_size(fitted.data.rows, fitted.model.free_parameters()),
            *checks,
        ),
        model=scoring_model(screened.study, screened.pairs, named.joint) | {"residuals": residuals},
        panels=panels,
        blocks={f"rotation{k + 1}": block for k, block in enumerate(sorted(blocks))},
        unplaced=screened.copies | _unplaced(found, columns),
        notes=(
            _treatment(screened),
            *screened.notes,
            ROUTES["counted" if approximate and options.latents else found.route],
        ),
        details={"route": found.route, "fit": fit_indices(fitted)},
    )


def _named(found: Found, study: Study, columns: Sequence[str], constraints: Constraints | None) -> Named:
    structure, fitted, _ = found.scored
    pattern = equivalence_class(structure, found.orientable, constraints.known_arrows(structure) if constraints else ())
    taken = [*study.names, *study.left_out, *study.design.columns]
    return name_graph(structure, fitted, pattern, columns, taken, constraints.named if constraints else {})


def _check_knowledge(free: Found, found: Found, graph: Graph, study: Study, constraints: Constraints) -> Check:
    unbound = _named(free, study, graph.columns, None)
    origins = constraints.relabelled(free.scored.structure)[1]
    names = {unbound.names[origins[node]][0]: name for node, name in constraints.named.items() if node in origins}
    free_graph, before, after = unbound.graph.renamed(names), free.scored.fit, found.scored.fit
    # BIC, except that an edge which the knowledge asks for costs nothing.
    asked = len(constraints.rules.missing_from(free_graph))
    added = before.df - after.df
    evidence = (after.deviance - before.deviance) / dispersion(before)
    evidence += np.log(before.data.rows) * (max(added - asked, 0) if added > 0 else added)
    return check_knowledge(constraints.rules, free_graph, graph, float(evidence))


def _unplaced(found: Found, columns: list[str]) -> dict[str, str]:
    structure, fitted, _ = found.scored
    reason = (
        f"no clear loading (of {SMALLEST_LOADING} or more) on a factor that other columns share"
        if found.route == "approximate"
        else "unrelated to all other columns"
    )
    return {name: reason for name in columns if not structure.neighbours(fitted.data.names.index(name))}


def _treatment(screened: Screened) -> str:
    study = screened.study
    if study.covariance is not None:
        return "Correlations: from the given matrix."
    ordinal = {column.kind != "continuous" for column in study.columns}
    kind = "Pearson, polyserial and polychoric" if len(ordinal) > 1 else "polychoric" if True in ordinal else "Pearson"
    skipped = 1 - screened.pairs.together.diagonal()[: len(study.columns)].mean() / study.rows
    share = f"{skipped:.1%}" if skipped >= 0.001 else "under 0.1%"
    return f"Correlations: {kind}" + (
        f", each from the rows that have both values ({share} are missing)." if skipped else "."
    )
