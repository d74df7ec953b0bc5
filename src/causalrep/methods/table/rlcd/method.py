"""`rlcd` from end to end: correlations, a structure, its equivalence class, and the verdict."""

from __future__ import annotations

from dataclasses import replace

from causalrep.core.estimate import Estimate
from causalrep.errors import InputError, listing
from causalrep.measure.linear_scores import cannot_set, measurements_after, transform
from causalrep.measure.screening import Screened, screen
from causalrep.methods.declaration import Options
from causalrep.methods.table.held_out import validate
from causalrep.methods.table.latent_graph.constraints import Constraints
from causalrep.methods.table.latent_graph.informed import check_obeying, obeying
from causalrep.methods.table.latent_graph.naming import equivalence_class
from causalrep.methods.table.latent_graph.routes import Found, find_structure
from causalrep.methods.table.latent_graph.simple_structure import SMALLEST_LOADING
from causalrep.methods.table.linear_estimate import constraints_of, linear_estimate, name_structure
from causalrep.methods.table.non_gaussian import pointer
from causalrep.methods.table.rlcd import doubts
from causalrep.methods.table.rlcd.conditions import identifiability
from causalrep.progress import report
from causalrep.study import Study

__all__ = ["cannot_set", "fit", "measurements_after", "transform", "validate"]

ROUTES = {
    "exact": "Route: exact. Rank tests and a likelihood search over graphs of latents and columns.",
    "approximate": "Route: approximate. No sparse graph fits exactly, as is usual for questionnaires, so each column "
    "was given to its main factor and only the links among factors were searched.",
    "counted": "Route: approximate. To reach the number of latents asked for, each column was given to its main factor "
    "and only the links among factors were searched.",
}
UNPLACED = {
    "exact": "unrelated to all other columns",
    "approximate": f"no clear loading (of {SMALLEST_LOADING} or more) on a factor that other columns share",
}


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    report("Correlating the columns")
    screened = screen(study)
    if 2 * (options.latents or 0) > (columns := len(screened.study.columns)):
        raise InputError(f"--latents {options.latents} needs two columns for each latent; there are {columns}.")
    constraints = constraints_of(options, screened)
    if constraints and options.latents and options.latents < len(constraints.named):
        raise InputError(
            f"--latents {options.latents} is fewer than the {len(constraints.named)} clusters that the knowledge names "
            f"({listing(constraints.named.values())}). Raise it, or leave it out."
        )
    free = find_structure(screened.correlations, options.latents, like.details["route"] if like else None)
    estimate = _estimate(free, screened, study, options, None, is_resample=like is not None)
    if constraints is None:
        return estimate
    found = obeying(free, constraints)
    informed = _estimate(found, screened, study, options, constraints, is_resample=like is not None)
    if options.latents not in (None, count := len(informed.graph.latents)):
        note = f"--latents asked for {options.latents}, but the best graph that obeys the knowledge has {count}."
        informed = replace(informed, notes=(*informed.notes, note))
    return informed.with_check(check_obeying(free.scored, estimate.graph, found.scored, informed.graph, constraints))


def _estimate(
    found: Found, screened: Screened, study: Study, options: Options, known: Constraints | None, is_resample: bool
) -> Estimate:
    scored, approximate = found.scored.polished(), found.route == "approximate"
    pattern = equivalence_class(
        scored.structure, found.orientable, known.known_arrows(scored.structure) if known else ()
    )
    named = name_structure(scored, pattern, study, screened, known)
    claim = identifiability(scored.structure, named, approximate)
    if not all(edge.directed for edge in named.graph):
        advice = pointer(screened, "gin" if named.graph.latents else "lingam")
        claim = replace(claim, to_improve=[*claim.to_improve, *advice])
    route = ROUTES["counted" if approximate and options.latents else found.route]
    details = {"route": found.route}
    estimate = linear_estimate(screened, scored, named, claim, [], [route], details, UNPLACED[found.route])
    return estimate if is_resample else doubts.with_doubts(estimate, scored, named, screened.study)
