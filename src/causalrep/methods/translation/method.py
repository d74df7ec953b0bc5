"""`translate` (Xie et al. 2023): one generator for all domains, which differ in as few of its components as can be.

The paper trains the generator against a discriminator. Here it is trained by likelihood, which also gives the encoder.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.core.neural import Training
from causalrep.graph import Graph, latent_names
from causalrep.methods.shift.imsda.checks import check_variability
from causalrep.methods.translation.checks import Trial, check_content, check_invariance, check_restarts, check_target
from causalrep.methods.translation.domains import Domains, read_domains
from causalrep.methods.translation.pictures import fit_pictures
from causalrep.methods.translation.sheets import sheets
from causalrep.methods.translation.tables import fit_table
from causalrep.methods.translation.translator import Translator
from causalrep.nn.checks import check_finished
from causalrep.pictures.codec.fidelity import check_pictures
from causalrep.result import Check, Identifiability
from causalrep.study import Study


def fit(study: Study, sparsity: float, training: Training) -> Estimate[Translator]:
    domains, rng = read_domains(study, training.seed), np.random.default_rng(training.seed)
    estimate = (_fit_table if study.pictures is None else _fit_pictures)(study, domains, sparsity, training, rng)
    names, changing = list(estimate.graph.latents), estimate.model.changing
    return replace(
        estimate,
        identifiability=claim(changing, len(domains.names)),
        # The theorem is about the whole pairing, so it says nothing once any of its conditions fails.
        checks=tuple(replace(check, essential=True, latents=None) for check in estimate.checks),
        blocks={"invariant": names[changing:], "changing": names[:changing]},
        notes=(*domains.notes, *estimate.notes),
        details=estimate.details | {"sparsity": sparsity},
    )


def _fit_table(
    study: Study, domains: Domains, sparsity: float, training: Training, rng: np.random.Generator
) -> Estimate:
    translator, named = fit_table(study, domains, sparsity, training)
    trial = Trial.of(translator, study, domains, rng)
    target = check_target(trial, translator.coordinates, domains.names, training)
    checks = [target, *_shared_checks(translator, trial, training, rng)]
    return named.estimate(Identifiability("none", ""), checks=checks, model=translator)


def _fit_pictures(
    study: Study, domains: Domains, sparsity: float, training: Training, rng: np.random.Generator
) -> Estimate:
    assert study.pictures is not None
    translators, finished = fit_pictures(study.pictures, domains, sparsity, training)
    translator = translators[0]
    trial, names = Trial.of(translator, study, domains, rng), latent_names(len(translator.shown), study.design.columns)
    checks = (
        *check_finished(finished),
        check_pictures(trial.given, translator.reconstruct(trial.given, trial.source), has_codec=False),
        check_target(trial, np.asarray, domains.names, training),
        *_shared_checks(translator, trial, training, rng),
        *([check_restarts(translators, trial, rng)] if len(translators) > 1 else []),
    )
    drawn = sheets(translator, trial, domains.names, names, rng)
    return Estimate(
        graph=Graph(tuple(names), (), ()),
        model=translator,
        checks=checks,
        arrays={panel.array: grid for panel, grid in drawn},
        panels=tuple(panel for panel, _ in drawn),
        details={"finished": finished},
    )


def _shared_checks(translator: Translator, trial: Trial, training: Training, rng: np.random.Generator) -> list[Check]:
    changing = translator.latents(trial.fitted, trial.groups, rng)[:, : translator.changing]
    variability = check_variability(changing, trial.groups)
    if not translator.changing:
        message = "No latent changes, so a translation changes nothing. If the domains differ, lower --sparsity."
        variability = replace(variability, message=message)
    elif variability.status == "warn" and len(translator.domains) > 2 * translator.changing:
        variability = replace(variability, status="fail")  # the domains are many enough, but too much alike
    return [check_invariance(translator, trial, training, rng), check_content(translator, trial), variability]


def claim(changing: int, domains: int) -> Identifiability:
    """Return what the theorem grants for so many changing latents and domains."""
    if domains > 2 * changing:
        up_to = "Which rows go together across domains is determined. The invariant latents are so only as a block."
        return Identifiability("partial", up_to, ["To tell the invariant latents apart, add domains that change them."])
    up_to = (
        "The translations are those that change fewest components, but the domains are too few for the theorem to rule "
        "out other pairings."
    )
    return Identifiability("none", up_to, [f"The theorem needs {2 * changing + 1} or more domains."])
