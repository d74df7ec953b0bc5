"""The paper's route, for columns that few latents explain: a flow under domain-wise maps, then a predictor."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from causalrep.core.estimate import Estimate
from causalrep.methods.declaration import Options
from causalrep.methods.shift.comparison import compare
from causalrep.methods.shift.imsda.adaptation import one_hot
from causalrep.methods.shift.imsda.placing import whereabouts
from causalrep.methods.shift.imsda.prior import DomainMaps
from causalrep.methods.shift.imsda.verdict import CHANGES, dependence, judge
from causalrep.methods.shift.kernel import Ridge
from causalrep.methods.shift.labelled import Labelled
from causalrep.methods.shift.predictor import Predictor, fit_predictor
from causalrep.nn import Task, learn
from causalrep.nn.latents import name_latents
from causalrep.nn.learning import Reduced
from causalrep.nn.networks import arrays_of
from causalrep.nn.noise import UNSEEN, check_noise_in_domains
from causalrep.study import Study
from causalrep.study.design.environments import Environments

# A domain's map takes its quantiles to these normal scores, and is linear between and beyond them.
SCORES = np.linspace(-2, 2, 9)
# With this many rows, a domain's own quantiles count as much as those of a Gaussian with its mean and spread.
EVEN_ROWS = 100
MOST_ROWS_TO_CHOOSE = 3000


def knots_of(changing: np.ndarray) -> np.ndarray:
    """A domain's map (scores, changing latents), from its rows."""
    if not changing.size:
        return np.tile(SCORES[:, None], changing.shape[1])
    gaussian = changing.mean(0) + SCORES[:, None] * np.maximum(changing.std(0), 1e-6)
    return gaussian + (np.quantile(changing, ndtr(SCORES), 0) - gaussian) * len(changing) / (len(changing) + EVEN_ROWS)


def mapped(latents: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The leading latents, one for each column of `knots`, with their domain's change undone."""
    result = latents.copy()
    for k, own in enumerate(knots.T):
        beyond = (latents[:, k] - latents[:, k].clip(own[0], own[-1])) * np.ptp(SCORES) / np.ptp(own)
        result[:, k] = np.interp(latents[:, k], own, SCORES) + beyond
    return result


class FlowHead(NamedTuple):
    knots: np.ndarray  # (domains, scores, mapped latents)
    predictor: Predictor

    @classmethod
    def of(cls, model: dict[str, np.ndarray]) -> FlowHead:
        return cls(model["knots"], Predictor.of(model))

    def known_map(self, domain: int) -> np.ndarray:
        return self.knots[domain]

    def new_map(self, latents: np.ndarray) -> np.ndarray:
        return knots_of(latents[:, : self.knots.shape[2]])

    def expected(self, latents: np.ndarray, domain_map: np.ndarray) -> np.ndarray:
        return self.predictor.expected(mapped(latents, domain_map))


def fit(study: Study, reduced: Reduced, domains: Environments, labelled: Labelled | None, options: Options) -> Estimate:
    rows = np.flatnonzero(domains.groups >= 0)
    task = Task(prior=partial(DomainMaps, len(domains.names)), examples=rows[:, None], side=(domains.groups[rows],))
    learnt, rows = learn(reduced, options, task), rows[reduced.complete[rows]]
    groups = domains.groups[rows]
    change = np.array([dependence(latent, groups) for latent in learnt.latents[rows].T])
    shown = name_latents(learnt, study, options, np.argsort(-change, kind="stable").tolist(), domains.names)
    latents, changing = shown.learnt.latents, int((change > CHANGES).sum())
    verdict = judge(latents[rows], groups, shown.names, changing, domains.names, is_linear=False)
    checks = [*verdict.checks, check_noise_in_domains(shown, rows, groups, changing), UNSEEN]
    model, notes, details = verdict.model, [], dict[str, Any](route="flow")
    panels: list[Any] = [*verdict.panels]
    if labelled:
        knots = np.array([knots_of(latents[rows[groups == k], :changing]) for k in range(len(domains.names))])
        undone = latents.copy()
        for k, own in enumerate(knots):
            undone[domains.groups == k] = mapped(latents[domains.groups == k], own)

        def fit_head(given: Labelled) -> tuple[bool, Predictor]:
            helps = maps_help(latents, undone, given, options.seed)
            return helps, fit_predictor(
                undone if helps else latents, given.target, options, _usable(latents, given), given.units
            )

        def refit(without: Labelled, hidden: np.ndarray) -> np.ndarray:
            helps, predictor = fit_head(without)
            return predictor.expected((undone if helps else latents)[hidden])

        helps, predictor = fit_head(labelled)
        held_out = compare(study, labelled, refit, options, "The latents, which need no labels, were learnt once.")
        model |= arrays_of(predictor, "predictor") | {"knots": knots[:, :, : changing * helps]}
        model |= whereabouts(latents[rows, :changing], groups, labelled.sources, len(domains.names))
        checks, panels = [*checks, held_out.check], [*held_out.panels, *panels]
        details |= held_out.details | {"uses_maps": helps}
        if not helps:
            notes.append(
                f"The changing latents predict {labelled.target.name} in held-out domains better as they are than "
                "after the domains' maps, so the predictor does not use the maps."
            )
    free = verdict.blocks["invariant"] * (len(verdict.blocks["invariant"]) > 1)
    return shown.estimate(verdict.claim, checks, (), model, panels, notes, free, blocks=verdict.blocks, details=details)


def maps_help(latents: np.ndarray, undone: np.ndarray, labelled: Labelled, seed: int) -> bool:
    """The maps erase a real difference if the target's own distribution changes, so held-out domains decide."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(_usable(latents, labelled)))[:MOST_ROWS_TO_CHOOSE]
    y = (one_hot(labelled.target) if labelled.target.classes else labelled.target.values[:, None])[rows]
    y, errors = y - y.mean(0), np.zeros(2)
    for hidden in (mask[rows] for mask, _ in labelled.folds()):
        for k, z in enumerate((undone[rows], latents[rows])):
            ridge = Ridge(z, np.eye(z.shape[1]), ~hidden, seed)
            errors[k] += ((ridge.basis[hidden] @ ridge.from_known(y).weights - y[hidden]) ** 2).sum()
    return bool(errors[0] <= errors[1])


def _usable(latents: np.ndarray, labelled: Labelled) -> np.ndarray:
    return labelled.known & ~np.isnan(latents).any(1)
