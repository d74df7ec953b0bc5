"""`translate` (Xie et al. 2023): one generator for all domains, which differ in as few of its components as can be.

The paper trains the generator against a discriminator. Here it is trained by likelihood, which also gives the encoder.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalrep.core.estimate import Estimate
from causalrep.errors import listing
from causalrep.graph import Graph, latent_names
from causalrep.methods.declaration import Options
from causalrep.methods.shift.imsda.verdict import check_variability
from causalrep.methods.translation.checks import Trial, check_content, check_invariance, check_restarts, check_target
from causalrep.methods.translation.pictures import PictureTranslator, fit_pictures
from causalrep.methods.translation.sheets import sheets
from causalrep.methods.translation.tables import TableTranslator, fit_table
from causalrep.methods.translation.translator import Domains, Translator, batches, read_domains, rows_of, sparsity_of
from causalrep.nn.checks import check_finished
from causalrep.pictures.codec.fidelity import check_pictures
from causalrep.result import Check, Identifiability
from causalrep.study import Study


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    domains, rng = read_domains(study, options), np.random.default_rng(options.seed)
    return (_fit_table if study.pictures is None else _fit_pictures)(study, domains, options, rng)


def _fit_table(study: Study, domains: Domains, options: Options, rng: np.random.Generator) -> Estimate:
    translator, shown = fit_table(study, domains, options)
    trial = Trial.of(translator, study, domains, rng)
    target = check_target(trial, translator.coordinates, domains.names, options)
    checks = [target, *_shared_checks(translator, trial, options, rng)]
    estimate = shown.estimate(
        Identifiability("none", ""),
        checks,
        arrays=translator.arrays(),
        notes=domains.notes,
        **_blocks_and_details(translator, shown.names, domains, options),
    )
    return replace(estimate, identifiability=claim(estimate.blocks, estimate.checks))


def _fit_pictures(study: Study, domains: Domains, options: Options, rng: np.random.Generator) -> Estimate:
    assert study.pictures is not None
    translators, finished = fit_pictures(study.pictures, domains, options)
    translator = translators[0]
    trial, names = Trial.of(translator, study, domains, rng), latent_names(len(translator.shown), study.design.columns)
    checks = (
        *check_finished(finished),
        check_pictures(trial.given, translator.reconstruct(trial.given, trial.source), has_codec=False),
        check_target(trial, np.asarray, domains.names, options),
        *_shared_checks(translator, trial, options, rng),
        *([check_restarts(translators, trial, rng)] if len(translators) > 1 else []),
    )
    drawn, fields = (
        sheets(translator, trial, domains.names, names, rng),
        _blocks_and_details(translator, names, domains, options),
    )
    fields["details"]["finished"] = finished
    return Estimate(
        graph=Graph(tuple(names), (), ()),
        identifiability=claim(fields["blocks"], checks),
        checks=checks,
        arrays=translator.arrays() | {panel.array: grid for panel, grid in drawn},
        notes=tuple(domains.notes),
        panels=tuple(panel for panel, _ in drawn),
        **fields,
    )


def _shared_checks(translator: Translator, trial: Trial, options: Options, rng: np.random.Generator) -> list[Check]:
    changing = translator.latents(trial.fitted, trial.groups, rng)[:, : translator.changing]
    variability = check_variability(changing, trial.groups)
    if not translator.changing:
        message = "No latent changes, so a translation changes nothing. If the domains differ, lower --sparsity."
        variability = replace(variability, message=message)
    return [check_invariance(translator, trial, options, rng), check_content(translator, trial), variability]


def _blocks_and_details(translator: Translator, names: list[str], domains: Domains, options: Options) -> dict[str, Any]:
    return {
        "blocks": {"invariant": names[translator.changing :], "changing": names[: translator.changing]},
        "details": {"env": domains.column, "domains": domains.names, "sparsity": sparsity_of(options)},
    }


def claim(blocks: dict[str, list[str]], checks: tuple[Check, ...]) -> Identifiability:
    """The theorem is about the pairing of rows across domains. It says nothing once a condition is missed."""
    changing, names = blocks["changing"], [*blocks["changing"], *blocks["invariant"]]
    failed = [check.name.replace("_", " ") for check in checks if check.status == "fail"]
    if not changing:
        why, advice = "No latent changes with the domain, so any mixture would do.", "Use domains that differ."
    elif failed:
        why = f"The translations are not to be relied on: the model fails its check of {listing(failed)}."
        advice = "Follow the advice of the checks that failed."
    elif any(check.name == "variability" and check.status != "pass" for check in checks):
        why = (
            "The translations are those that change fewest components, but the domains vary too little for the "
            "theorem to rule out other pairings."
        )
        advice = f"The theorem needs {2 * len(changing) + 1} or more domains that differ in means and spreads."
    else:
        return Identifiability(
            "partial",
            "Which rows go together across domains is determined. The invariant latents are so only as a block.",
            ["To tell the invariant latents apart, add domains that change them."],
            dict.fromkeys(names, "partial"),
        )
    return Identifiability("none", why, [advice], dict.fromkeys(names, "none"))


def translator_of(estimate: Estimate) -> Translator:
    return (TableTranslator if "knots" in estimate.arrays else PictureTranslator).of(estimate.arrays)


def labelled_domains(estimate: Estimate, study: Study) -> np.ndarray:
    """Each row's place among the fitted domains, by its label; -1 without a label, or with a new one."""
    column = estimate.details["env"]
    labels = study.design[column] if column in study.design else [None] * study.rows
    return pd.Index(estimate.details["domains"]).get_indexer(labels)


def transform(estimate: Estimate, study: Study) -> np.ndarray:
    translator, known = translator_of(estimate), labelled_domains(estimate, study)
    parts = ((rows_of(study, rows), known[rows]) for rows in batches(study))
    return np.vstack([translator.latents(x, translator.sources(x, own)) for x, own in parts])
