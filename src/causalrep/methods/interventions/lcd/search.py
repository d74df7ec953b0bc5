"""The penalised maximum likelihood: starts, then targets and order, then edges."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from causalrep.measure.mixing.moments import Moments
from causalrep.methods.interventions.lcd.algebra import iterative_difference_projection
from causalrep.methods.interventions.lcd.edges import greedy_search, prune, search_edges
from causalrep.methods.interventions.lcd.judging import Costs, dispersion, fits, goodness
from causalrep.methods.interventions.lcd.likelihood import Design, Fit, maximise, without_leftover
from causalrep.methods.interventions.lcd.peeling import peel_sources
from causalrep.methods.interventions.lcd.targets import as_noises, relabel
from causalrep.progress import report

MOST_ROUNDS, MOST_FORKS = 8, 6
# Second targets are doubted where they are the exception, and where one explains less than so many times its cost.
MOST_HITS_TO_DOUBT, DOUBTFUL = 8, 20
# Restarts while nothing fits: this, divided by the square of the number of latents.
RESTART_BUDGET, MOST_RESTARTS = 600, 20


class Start(NamedTuple):
    encoder: np.ndarray  # its rows in a guessed causal order
    hits: np.ndarray | None = None
    inflation: float = 1.0  # for the first guess at the hits, where none are given


def search(moments: Moments, active: np.ndarray, hard: bool, seed: int) -> Fit:
    """The best model found for the environments, of which the `active` are known to differ from the control."""
    report("Peeling off sources")
    best = _best([settle(moments, start, active, hard) for start in _single_target_starts(moments, active)])
    for number, start in enumerate(_several_target_starts(moments, active, seed), 1):
        is_plain = best.design.hits.sum(1).max() <= 1
        if fits(goodness(best)) and (is_plain or number > 2):
            break
        report(f"Trying start {number} with several targets at once")
        best = _best([best, settle(moments, start, active, hard)])
    report("Choosing edges")
    costs = Costs(moments, dispersion(best))
    return _with_edges_despite_noise(_with_needed_edges(search_edges(_without_needless_hits(best, costs), costs)))


def _with_edges_despite_noise(fit: Fit) -> Fit:
    """Where most of the misfit that made edges dear is leftover noise, they are chosen without it."""
    if fit.moments.leftover is None or fits(goodness(fit)):
        return fit
    clean = without_leftover(reread(fit, fit.design.hard))
    if dispersion(clean) > dispersion(fit) / 2:
        return fit
    return maximise(fit.moments, search_edges(clean, Costs(clean.moments, dispersion(clean))).design, clean.encoder)


def _with_needed_edges(fit: Fit) -> Fit:
    """Misfit makes edges dearer, and dropping them adds misfit. If edges cure it, they get their plain cost."""
    complete = _fitting_with_all_edges(fit)
    return fit if complete is None else search_edges(complete, Costs(fit.moments, fit.moments.tails))


def on_trial(fit: Fit) -> Fit:
    """The fit by which these targets are judged. Edges too weak to be kept one by one are no misfit, nor is noise."""
    fit = without_leftover(fit)
    return _fitting_with_all_edges(fit) or fit


def _fitting_with_all_edges(fit: Fit) -> Fit | None:
    """The fit with every edge allowed, if that fits and this one does not."""
    if fits(goodness(fit)):
        return None
    complete = reread(fit, fit.design.hard)
    test = goodness(complete)
    return complete if test.df > 0 and fits(test) else None


def _without_needless_hits(best: Fit, costs: Costs) -> Fit:
    """A second target can make up for an edge that is missing or reversed, and then neither can be mended alone."""
    hits, order = best.design.hits, best.design.order() or []
    further = np.argwhere(hits & (hits.sum(1) > 1)[:, None])
    for environment, latent in further if len(further) <= MOST_HITS_TO_DOUBT else []:
        fewer = best.design.hits.copy()
        fewer[environment, latent] = False
        if fewer[environment].any() and fewer[:, latent].any():
            trial = maximise(best.moments, Design.complete(best.design.hard, fewer, order), best.encoder)
            if trial.deviance < best.deviance + DOUBTFUL * costs.hit():
                best = min(best, greedy_search(trial, costs), key=costs.score)
    return best


def reread(fit: Fit, hard: bool) -> Fit:
    """The same targets and order under the other kind of intervention, with every edge allowed."""
    order = fit.design.order() or []
    design = Design.complete(hard, fit.design.hits, order)
    return maximise(fit.moments, design, as_noises(fit.moments.mapped(fit.encoder), design, order) @ fit.encoder)


def _best(candidates: list[Fit]) -> Fit:
    costs = Costs(candidates[0].moments, min(map(dispersion, candidates)))
    return min(candidates, key=lambda fit: round(costs.score(fit), 1))


def settle(moments: Moments, start: Start, active: np.ndarray, hard: bool) -> Fit:
    """Alternate between the encoder and the targets with their order, then prune.

    While the encoder is still wrong every environment seems to hit everything, so costs are scaled by the misfit.
    """
    encoder, hits, order = start.encoder, start.hits, list(range(moments.size))
    if hits is None:
        hits, order = relabel(moments.mapped(encoder), order, hard, active, Costs(moments, start.inflation))
    seen, rounds = set(), []
    for _ in range(MOST_ROUNDS):
        design = Design.complete(hard, hits, order)
        if (key := hits.tobytes() + design.parents.tobytes()) in seen:
            break
        seen.add(key)
        rounds.append(fit := maximise(moments, design, as_noises(moments.mapped(encoder), design, order) @ encoder))
        encoder = fit.encoder
        hits, order = relabel(
            moments.mapped(encoder), design.order() or [], hard, active, Costs(moments, dispersion(fit))
        )
    fit = _best(rounds[::-1])
    return prune(fit, Costs(moments, dispersion(fit)))


def _single_target_starts(moments: Moments, active: np.ndarray) -> Iterator[Start]:
    peeled = peel_sources(moments, active)
    yield Start(peeled.encoder, peeled.hits)
    if active.sum() == moments.size:
        solution = iterative_difference_projection(moments.covariances[0], moments.covariances[active])
        hits = np.zeros_like(peeled.hits)
        hits[np.flatnonzero(active)[solution.environments], np.arange(moments.size)] = True
        yield Start(solution.encoder, hits)
    for fork in range(min(peeled.forks, MOST_FORKS)):
        yield Start(*peel_sources(moments, active, other_way={fork})[:2])


def diagonalise(moments: Moments, members: np.ndarray) -> Fit:
    """Joint diagonalisation (Pham 2001): independent latents, whose means and variances these environments change."""
    hits = np.tile(members[:, None], moments.size)
    values, vectors = np.linalg.eigh(moments.covariances[members])
    logs = vectors * np.log(values)[:, None, :] @ vectors.transpose(0, 2, 1)
    start = np.linalg.eigh(np.tensordot(moments.rows[members], logs @ logs, 1))[1].T
    return maximise(moments, Design(True, hits, np.zeros((moments.size, moments.size), bool)), start)


def _several_target_starts(moments: Moments, active: np.ndarray, seed: int) -> Iterator[Start]:
    """Joint diagonalisation of all the environments, then of random few."""
    rng, candidates = np.random.default_rng(seed), np.flatnonzero(active)
    for number in range(min(RESTART_BUDGET // moments.size**2 + 1, MOST_RESTARTS) if len(candidates) else 0):
        chosen = candidates if not number else rng.permutation(candidates)[: rng.integers(1, len(candidates) // 2 + 2)]
        kept = np.isin(np.arange(len(active)), [0, *chosen])
        encoder = diagonalise(moments.subset(kept), np.arange(kept.sum()) > 0).encoder
        whole = Fit(
            moments, Design(True, np.tile(active[:, None], moments.size), np.zeros_like(encoder, bool)), encoder
        )
        yield Start(encoder[rng.permutation(moments.size)], None, np.sqrt(dispersion(whole)))
