"""A trial with a baseline: the later waves, less what each person's true baseline foretells of them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from causalrep.errors import InputError
from causalrep.measure.row_scores import RowScores
from causalrep.methods.table.scales.designs import one_occasion
from causalrep.methods.table.scales.designs.effects import describe
from causalrep.methods.table.scales.designs.regressions import Regressions
from causalrep.methods.table.scales.designs.related import Measured, Related
from causalrep.methods.table.scales.designs.repeated import Repeated
from causalrep.methods.table.scales.designs.roots import roots_of

# With fewer, a correlation between the waves has a standard error above 0.2.
FEWEST_WITH_BOTH = 25


def relate_trial(repeated: Repeated, arms: np.ndarray) -> Related:
    """Return the graph and the effects of the arms, which `arms` (people,) numbers, with the baseline held fixed."""
    people, waves = _two_waves(repeated, arms)
    baseline, roots = waves.names[len(people.scores.names) :], roots_of(people)
    assert people.environments
    groups = people.environments.groups
    scores = waves.beside([root.name for root in roots], np.column_stack([root.values for root in roots]))
    regressions = Regressions(scores.take(np.flatnonzero(groups >= 0)), roots, baseline)
    related = one_occasion.relate(_adjusted(people, waves, groups))
    note = "The arms are compared on the mean of the waves after the first, adjusted for that baseline."
    return replace(related, describe=partial(describe, regressions), notes=(*related.notes, note))


def _adjusted(people: Measured, waves: RowScores, groups: np.ndarray) -> Measured:
    """The follow-up less its regression on the true baseline. A missing one is average, as randomisation allows."""
    size, true = len(people.scores.names), waves.centred(groups + 1).moments().covariance
    slopes = np.linalg.solve(true[size:, size:], true[size:, :size])
    baseline = np.nan_to_num(waves.values - waves.mean())[:, size:]
    adjusted = replace(people.scores, values=people.scores.values - baseline @ slopes)
    error = adjusted.centred(groups + 1).scored_covariance() - (true[:size, :size] - true[:size, size:] @ slopes)
    study = people.study
    if study.roles.causes:  # they acted on the baseline too, so they are adjusted for it as the scores are
        terms = [] if study.covariate_values is None else [study.covariate_values]
        study = replace(study, covariate_values=np.hstack([*terms, baseline]))
    return replace(people, study=study, scores=replace(adjusted, error=error))


def _two_waves(repeated: Repeated, arms: np.ndarray) -> tuple[Measured, RowScores]:
    """Each person's mean of the later waves, and the same followed by the baseline of all that was measured again."""
    occasions, scores = repeated.occasions, repeated.scores
    size, is_first = len(scores.names), (occasions.wave == 0)[:, None]
    both = np.hstack([scores.values, repeated.residuals])
    before = occasions.means(np.where(is_first, both, np.nan))
    # People who miss different waves would otherwise differ by the course that all share.
    course = replace(scores, names=("",) * both.shape[1], values=both).centred(occasions.wave).values
    course[:, :size] = np.where(occasions.are_constant(scores.values), scores.values, course[:, :size])
    after = occasions.means(np.where(is_first, np.nan, course))
    is_followed, has_baseline = (~np.isnan(wave[:, :size]).all(1) for wave in (after, before))
    if (count := (complete := is_followed & has_baseline & (arms >= 0)).sum()) < FEWEST_WITH_BOTH:
        raise InputError(
            f"Only {count} people have both the first wave and a later one, and adjusting for a baseline needs "
            f"{FEWEST_WITH_BOTH}. Check --series, or keep only the rows after the treatment and leave --time out."
        )
    again = np.flatnonzero(np.ma.masked_invalid(after - before)[:, :size].std(0).filled(0) > 1e-6)
    after[:, :size] = np.where(np.isnan(after[:, :size]).all(0), before[:, :size], after[:, :size])
    people = repeated.of_people(after[:, :size], np.where(is_followed, arms, -1), repeated.measured.study.roles.causes)
    waves = replace(people.scores, names=("",) * 2 * both.shape[1], values=np.hstack([before, after]))
    waves = waves.take(np.flatnonzero(complete)).centred(arms[complete])
    first, second = np.hsplit(waves.values, 2)
    fleeting = float(np.mean(1 / np.maximum(occasions.counts - 1, 1)))
    errors = [
        repeated.error_between(a[:, size:], b[:, size:], waves.weights, share)
        for a, b, share in ((first, first, 1.0), (first, second, 0.0), (second, second, fleeting))
    ]
    error = np.block([[errors[2], errors[1][:, again]], [errors[1][again], errors[0][np.ix_(again, again)]]])
    scored = people.scores.beside([f"{scores.names[k]} at baseline" for k in again], before[:, again])
    return people, replace(scored, error=error)
