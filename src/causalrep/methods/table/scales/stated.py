"""`--model` beside a design: its scales and paths are knowledge for the search."""

from __future__ import annotations

from causalrep.errors import listing
from causalrep.export.names import identifiers
from causalrep.graph.knowledge import Knowledge
from causalrep.graph.model_syntax import mistake
from causalrep.graph.specification import Specification
from causalrep.methods.table.confirmatory.inputs import match_columns
from causalrep.study import Study
from causalrep.study.design.arms import treatments
from causalrep.study.design.environments import environments


def columns_in(model: Specification, names: list[str]) -> list[str]:
    """Return those of the data's columns that the model names. Its other names may yet be arms."""
    return [name for name, legal in identifiers(names).items() if name in model.columns or legal in model.columns]


def as_knowledge(model: Specification, study: Study, given: Knowledge | None) -> tuple[Knowledge, list[str]]:
    """Return the model joined with the other knowledge, and notes on what is not imposed.

    A name that the study lacks, and a path into an arm or a cause, is an `InputError` with its line.
    """
    roles, given = study.roles, given or Knowledge()
    design = [roles.env] if roles.env else []
    if roles.env and roles.control is not None:
        design += treatments(environments(study)).names
    variables = [*study.names, *roles.causes]
    design = [name for name in design if name not in variables and name not in model.latents]
    columns = match_columns(model, list(dict.fromkeys([*variables, *design, *study.left_out, *study.design.columns])))
    for name, column in columns.items():
        if column not in (*variables, *design):
            why = study.left_out.get(column, "taken by another option, such as --covariates or --time")
            raise mistake(model.lines[name], f"The column {column!r} is {why}. Take it out of the model.")
    for path in model.stated.parameters:
        if path.arrow and path.value != 0 and columns.get(path.arrow[1]) in (*design, *roles.causes):
            raise mistake(path.line, f"{path} leads into {path.arrow[1]}, which by the design nothing causes.")
    stated = model.to_knowledge(columns)
    notes = ["The model's scales and paths were imposed, and further links sought. Its other constraints were not."]
    if paths := [path for path in (*stated.require, *stated.forbid) if _touches(path, design)]:
        notes.append(f"Not imposed, since every effect of {roles.env} is estimated anyway: {listing(paths)}.")
    joined = Knowledge(
        forbid=(*(path for path in stated.forbid if path not in paths), *given.forbid),
        require=(*(path for path in stated.require if path not in paths), *given.require),
        tiers=given.tiers,
        clusters={
            name: (*stated.clusters.get(name, ()), *given.clusters.get(name, ()))
            for name in stated.clusters | given.clusters
        },
    )
    return joined, notes


def _touches(path: str, names: list[str]) -> bool:
    return any(path.startswith(f"{name} -> ") or path.endswith(f" -> {name}") for name in names)
