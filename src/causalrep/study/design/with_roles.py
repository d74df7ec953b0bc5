"""Giving a study the roles that the options name."""

from __future__ import annotations

from dataclasses import fields, replace

from causalrep.data_options import DataOptions
from causalrep.errors import InputError
from causalrep.settings import flag
from causalrep.study.design.roles import Roles
from causalrep.study.selection import match, match_one
from causalrep.study.study import Study


def with_roles(study: Study, options: DataOptions) -> Study:
    """Return the study with its `roles`, in which patterns have become the names of its columns."""
    names, given = list(study.design.columns), {own.name: getattr(options, own.name) for own in fields(Roles)}
    for role in ("env", "target", "aux", "weights"):
        if given[role] is not None:
            given[role] = match_one(given[role], names, flag(role))
    if given["env"] is not None and given["env"] == given["target"]:
        raise InputError(f"The column {given['env']!r} is both --env and --target. Give them different columns.")
    for role in ("labels", "causes"):
        given[role] = tuple(match(given[role], names, flag(role)))
    for name in set(given["causes"]) & {given["env"], *match(options.covariates, names, "--covariates")}:
        raise InputError(f"The column {name!r} is in --causes, and also in --env or --covariates. Give it one role.")
    if given["weights"] and study.weights is None:
        raise InputError("This Study was read without weights. Give them to read_study as well.")
    return replace(study, roles=Roles(**given), weights=study.weights if given["weights"] else None)
