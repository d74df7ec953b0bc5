"""Waves and diaries: the graph within a person, and apart from it the graph between people."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from causalrep.errors import InputError, listing
from causalrep.graph import Edge
from causalrep.methods.table.scales.designs import one_occasion
from causalrep.methods.table.scales.designs.baseline import relate_trial
from causalrep.methods.table.scales.designs.lagged_graph import CLEAR, find_within
from causalrep.methods.table.scales.designs.related import Measured, Related
from causalrep.methods.table.scales.designs.repeated import Repeated
from causalrep.methods.table.scales.designs.roots import Root, roots_of
from causalrep.methods.table.scales.designs.time_checks import check_attrition, check_sampling_rate, check_stationarity
from causalrep.relate.within_people import Process, centred_moments, centring_weights, pairs_at, solve_process
from causalrep.result.panels import Heatmap, Listing, Panel
from causalrep.study.design.occasions import Occasions, read_occasions

# With fewer pairs of occasions, or people, a correlation's standard error is about 0.2 or more.
FEWEST = 30
# The jackknife's errors are good to about an eighth with so many folds. Under ten people are cut into blocks.
FOLDS = 30
# A variable stays as it is if less than this share of its variance lies within people, or of that part is no error.
STABLE, ALL_ERROR = 0.01, 0.1


def relate(measured: Measured, lags: int) -> Related:
    """Return the effects within a person over up to `lags` steps, the graph between people, and a trial's targets."""
    occasions = read_occasions(measured.study, ~np.isnan(measured.scores.values).all(1))
    repeated, groups = Repeated.of(measured, occasions), _groups_of_people(measured, occasions)
    found, shortfall, trial = measured.environments, _shortfall(occasions, lags), None
    if found and found.control and groups is not None:
        trial = relate_trial(repeated, groups)
    if trial and shortfall:
        note = "The links are among the changes since the baseline. The waves are too few for lagged effects."
        related = replace(trial, notes=(*trial.notes, note))
    elif shortfall:
        raise InputError(shortfall)
    else:
        related = _within_and_between(repeated, groups, trial, lags)
    attrition = [check_attrition(repeated)] if len(occasions.counts) > 1 else []
    return replace(related, checks=(*related.checks, *attrition), notes=(*occasions.notes, *related.notes))


def _groups_of_people(measured: Measured, occasions: Occasions) -> np.ndarray | None:
    """Each person's group, unless it changes over time. At a trial's baseline, all may still count as controls."""
    if not (found := measured.environments):
        return None
    labels = found.groups[occasions.rows]
    groups = np.maximum.reduceat(labels, occasions.starts)
    is_untreated = bool(found.control) & (occasions.wave == 0) & (labels == 0)
    return groups if ((labels == groups[occasions.person]) | (labels < 0) | is_untreated).all() else None


def _shortfall(occasions: Occasions, lags: int) -> str | None:
    """Why the occasions are too few, if they are."""
    has_enough = occasions.counts[occasions.person] >= lags + 2
    pairs = min(
        has_enough[pairs_at(occasions, lag)[0]].sum() if lag < occasions.horizon else 0 for lag in range(1, lags + 1)
    )
    if pairs >= FEWEST:
        return None
    return (
        f"Telling effects over {lags} step{'s' * (lags > 1)} from stable differences needs people with {lags + 2} "
        f"or more occasions, and {FEWEST} pairs of occasions that far apart among them. These data have {pairs}, and "
        f"at most {occasions.counts.max()} occasions a person. {'Lower --max-lag' if lags > 1 else 'Add waves'}, "
        "or leave --time out and give the person as --unit. Two waves are enough for a trial, with --env and --control."
    )


def _within_and_between(repeated: Repeated, groups: np.ndarray | None, trial: Related | None, lags: int) -> Related:
    measured, occasions = repeated.measured, repeated.occasions
    found, size = measured.environments, len(measured.scores.names)
    roots = _changing_roots(measured, occasions, groups is None)
    contexts = np.empty((len(occasions.rows), 0))
    if found and not found.control and groups is None:
        contexts = (found.groups[occasions.rows, None] == np.arange(len(found.names))).astype(float)
    terms = np.column_stack([contexts[:, :0], *(root.values[occasions.rows] for root in roots)])
    repeated = replace(repeated, scores=repeated.scores.beside([root.name for root in roots], terms))
    repeated = repeated.without_trends(np.zeros_like(occasions.counts) if groups is None else groups, contexts)
    process, changing = _process(repeated, lags)
    names, roots = [repeated.scores.names[k] for k in changing], [roots[k - size] for k in changing if k >= size]
    within = find_within(measured, process, names, reasons := [root.reason for root in roots])
    free = find_within(replace(measured, rules=None), process, names, reasons) if measured.rules else within
    causes = tuple(dict.fromkeys(root.name for root in roots if root.reason == "declared cause"))
    arms = [root.name for root in roots if root.reason == "randomisation"]
    signless = {root.name for root in roots if root.is_contrast}
    edges = {
        (edge.source, edge.target, edge.lag): replace(edge, weight=None, standard_error=None)
        if edge.source in signless
        else edge
        for edge in within.edges
        if edge.source not in arms
    }
    notes = ["The edges are effects within a person, after taking out the course over time that people share."]
    if stable := [name for name in (*measured.scores.names, *measured.study.roles.causes) if name not in names]:
        notes.append(f"Hardly changing within a person, and so related only between people: {listing(stable)}.")
    if trial is None and len(occasions.counts) < FEWEST:
        notes.append(f"A graph between people needs {FEWEST} of them, so there is none.")
    between = trial or _between(repeated, process, changing, groups, causes)
    latents, n = measured.levels.latents, len(names)
    matrix = process.correlations()[0]
    moved = {arm: [e.target for e in within.edges if e.source == arm and e.target in latents] for arm in arms}
    return Related(
        edges=list(edges.values()),
        columns=causes,
        between=between.edges,
        targets=between.targets | {arm: list(dict.fromkeys(hit)) for arm, hit in moved.items()},
        blocks=between.blocks,
        checks=(
            *between.checks,
            check_sampling_rate(within.edges, latents),
            check_stationarity(process.persistence),
        ),
        notes=(*notes, *between.notes),
        arrays={"lagged": np.linalg.solve(matrix[n:, n:], matrix[n:, :n])},
        details={"people": len(occasions.counts), "lags": lags},
        diagnostics=trial.diagnostics if trial else None,
        describe=partial(_described, process, names, between, bool(trial)),
        against_knowledge=within.deviance - free.deviance,
    )


def _changing_roots(measured: Measured, occasions: Occasions, with_arms: bool) -> list[Root]:
    study = measured.study
    labels = study.design.iloc[occasions.rows].groupby(occasions.person)
    causes = tuple(name for name in study.roles.causes if labels[name].nunique().max() > 1)
    study = replace(study, roles=replace(study.roles, causes=causes))
    return roots_of(replace(measured, study=study, environments=measured.environments if with_arms else None))


def _process(repeated: Repeated, lags: int) -> tuple[Process, list[int]]:
    """The process of the variables that change within a person, and their places."""
    occasions, scores = repeated.occasions, repeated.scores
    units = pd.factorize(occasions.person if scores.units is None else scores.units)[0]
    folds = units % FOLDS if units.max() >= FOLDS // 3 else np.arange(len(units)) * (FOLDS // 2) // len(units)
    moments = centred_moments(occasions, scores.values, scores.weights, folds, lags)
    held, scored = centring_weights(occasions, scores.weights, lags), moments[0, 0].diagonal().copy()
    residuals = occasions.centred(repeated.residuals)
    for lag in range(lags + 1):
        a, b = pairs_at(occasions, lag)
        fleeting = held[lag, occasions.horizon]
        moments[:, lag] -= repeated.error_between(residuals[a], residuals[b], scores.weights[b], fleeting)
    total = np.maximum(scores.scored_covariance().diagonal(), 0.01)
    changing = np.flatnonzero((scored > STABLE * total) & (moments[0, 0].diagonal() > ALL_ERROR * scored))
    if not len(changing) or changing[0] >= len(repeated.measured.scores.names):
        raise InputError(
            "No scale changes within a person by more than its error, so there are no effects over time to find. "
            "Leave --time out, and give the person as --unit."
        )
    return solve_process(moments[:, :, changing][:, :, :, changing], held), changing.tolist()


def _between(
    repeated: Repeated, process: Process, changing: list[int], groups: np.ndarray | None, passing: tuple[str, ...]
) -> Related:
    """The graph of the stable parts. A person's mean measures them, with the mean of the process as a further error."""
    measured, scores = repeated.measured, repeated.scores
    if len(repeated.occasions.counts) < FEWEST:
        return Related(edges=[])
    size, stable = len(measured.scores.names), scores.scored_covariance() - scores.error
    stable[np.ix_(changing, changing)] -= process.covariances[0, : len(changing), : len(changing)]
    causes = tuple(name for name in measured.study.roles.causes if name not in passing)
    people = repeated.of_people(repeated.occasions.means(scores.values[:, :size]), groups, causes)
    means = replace(people.scores, error=people.scores.scored_covariance() - stable[:size, :size])
    # The process that was taken out is an estimate too, and with few occasions a rough one.
    moments, own = means.moments(), [k for k in changing if k < size]
    std, folds = np.sqrt(moments.covariance.diagonal()[own]), process.covariances[1:, : len(own), : len(own)]
    variances = (len(folds) - 1) * (folds / np.outer(std, std)).var(0)[np.triu_indices(len(own), len(own) > 1)]
    share = means.share / (1 + moments.effective_rows * np.median(variances) / means.stands_for)
    related = one_occasion.relate(replace(people, scores=replace(means, share=float(share)), rules=None))
    # No resample confirms these links, so each must stand clear of its own error.
    clear = [e for e in related.edges if e.weight is None or abs(e.weight) > CLEAR * (e.standard_error or 0)]
    return replace(related, edges=clear)


def _described(
    process: Process, names: list[str], between: Related, is_trial: bool, edges: list[Edge]
) -> tuple[list[Edge], list[Panel]]:
    past = list(range(len(names), process.covariances.shape[1]))
    sources = [(names[k % len(names)], k // len(names)) for k in past]
    every: list[list[str | float | None]] = [
        [source, target, lag, float(weight), float(error)]
        for child, target in enumerate(names)
        for (source, lag), weight, error in zip(sources, *process.regression(child, past))
    ]
    units = "in standard deviations within a person"
    panels: list[Panel] = [
        Heatmap(
            title="Within a person: from one occasion to the next",
            caption=f"The effect of each row on each column, {units}, whether or not it is drawn as an edge.",
            rows=[f"{source} (lag {lag})" for source, lag in sources],
            columns=names,
            array="lagged",
        ),
        Listing(
            title="Within a person: all lagged effects",
            caption=f"Each variable regressed on all earlier ones, {units}.",
            header=["from", "to", "lag", "effect", "standard error"],
            rows=every,
            name="lagged",
            decimals=2,
            folded=True,
        ),
    ]
    if between.edges:
        subject = "changes since the baseline" if is_trial else "stable parts"
        rows: list[list[str | float | None]] = [
            [e.source, "->" if e.directed else "--", e.target, e.weight, e.standard_error, e.oriented_by]
            for e in between.edges
        ]
        caption = f"Links among people's {subject}. They say nothing of what follows when one person changes."
        header = ["from", "link", "to", "weight", "standard error", "oriented by"]
        panels.append(
            Listing(title="Between people", caption=caption, header=header, rows=rows, name="between", decimals=2)
        )
    return edges, [*(between.describe(between.edges)[1] if is_trial else []), *panels]
