"""A model's columns in a study."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from causalrep.errors import suggestion
from causalrep.export.names import identifiers
from causalrep.graph.model_syntax import Parameter, mistake
from causalrep.graph.specification import Specification, renamed
from causalrep.measure.linear_scores import Standardisation
from causalrep.measure.screening import Screened, screen
from causalrep.study import Study


def match_columns(model: Specification, names: list[str]) -> dict[str, str]:
    """Return the data's name for each of the model's columns, or raise `InputError` with the line."""
    spelt = _spellings(names)
    for name, line in model.lines.items():
        if name in model.latents and name in names:
            raise mistake(line, f"The latent {name} has the name of a column. Rename it.")
        if name not in model.latents and name not in spelt:
            hint = suggestion(name, [*identifiers(names).values(), *model.latents])
            raise mistake(line, f"{name!r} is no column of the data, and no latent that =~ defines. {hint}")
    matched = {name: spelt[name] for name in model.columns}
    first = {column: name for name, column in reversed(matched.items())}
    for name, column in matched.items():
        if first[column] != name:
            raise mistake(model.lines[name], f"{name} and {first[column]} are the same column. Spell it one way.")
    return matched


def _spellings(names: list[str]) -> dict[str, str]:
    """A name that lavaan's syntax cannot hold goes by the spelling of the export."""
    return {legal: name for name, legal in identifiers(names).items()} | {name: name for name in names}


def screened_for(model: Specification, study: Study) -> tuple[Screened, tuple[Parameter, ...]]:
    """Return the correlations of the model's columns, and its parameters in their names."""
    spelt = _spellings([*study.names, *study.left_out])
    for name in model.columns:
        if (column := spelt.get(name, name)) not in study.names:
            why = study.left_out.get(column, "taken by another option, such as --covariates or --exclude")
            raise mistake(model.lines[name], f"The column {column!r} is not measured: it is {why}.")
    matched = {name: spelt[name] for name in model.columns}
    parameters, lines = renamed(model.parameters, matched), {matched[name]: model.lines[name] for name in matched}
    screened = screen(_with_causes_as_amounts(study.select([n for n in study.names if n in lines]), parameters))
    for name, why in screened.copies.items():
        raise mistake(lines[name], f"The column {name!r} is {why}. Take one of them out.")
    return screened, parameters


def _with_causes_as_amounts(study: Study, parameters: tuple[Parameter, ...]) -> Study:
    """As in lavaan, a column that is only a predictor, such as sex, is what it is and no cut of a normal variable."""
    stated = [p for p in parameters if p.line]
    modelled = {name for p in stated for name in (p.left, p.right)[: 1 + (p.operator != "~")]}
    columns = tuple(c if c.name in modelled else replace(c, kind="continuous", levels=()) for c in study.columns)
    return study if columns == study.columns else replace(study, columns=columns, summed=None)


def column_units(screened: Screened) -> np.ndarray:
    """Return the standard deviations, in the order of the correlations. The variable behind an item has one."""
    study = screened.study
    if study.covariance is not None:  # maximum likelihood divides by the rows, where a given matrix has one fewer
        std = np.sqrt(study.covariance.diagonal() * (1 - 1 / study.rows))
    else:
        own = Standardisation.of(study, screened.pairs)
        is_amount = [column.kind == "continuous" for column in study.columns]
        std = np.where(is_amount, own.scale[: len(is_amount)] * own.adjusted_scale, 1)
    return std[[study.names.index(name) for name in screened.correlations.names]]
