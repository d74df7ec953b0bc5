"""A trial with a baseline: the later waves, less what each person's true baseline foretells of them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from causalrep.errors import InputError
from causalrep.measure.moments import positive_definite
from causalrep.methods.table.scales.designs.related import Measured
from causalrep.methods.table.scales.designs.repeated import Repeated

# With fewer, a correlation between the waves has a standard error above 0.2.
FEWEST_WITH_BOTH = 25


def given_baseline(repeated: Repeated, arms: np.ndarray) -> Measured:
    """Return one row a person: the mean of the later waves, adjusted by a regression on the baseline without its error.

    The scores keep their units. A person without a baseline is taken to have had the average one, which
    randomisation makes harmless. `arms` (people,) is each person's group.
    """
    occasions, scores = repeated.occasions, repeated.scores
    size, is_first = len(scores.names), (occasions.wave == 0)[:, None]
    both = np.hstack([scores.values, repeated.residuals])
    before = occasions.means(np.where(is_first, both, np.nan))
    # People who miss different waves would otherwise differ by the course that all share.
    course = replace(scores, names=("",) * both.shape[1], values=both)
    after = occasions.means(np.where(is_first, np.nan, course.centred(occasions.wave).values))
    is_followed, has_baseline = (~np.isnan(wave[:, :size]).all(1) for wave in (after, before))
    if (count := (complete := is_followed & has_baseline & (arms >= 0)).sum()) < FEWEST_WITH_BOTH:
        raise InputError(
            f"Only {count} people have both the first wave and a later one, and adjusting for a baseline needs "
            f"{FEWEST_WITH_BOTH}. Check --series, or keep only the rows after the treatment and leave --time out."
        )
    is_repeated = np.nansum((after - before)[:, :size] ** 2, 0) > 0
    is_repeated &= np.nan_to_num(occasions.centred(scores.values)).std(0) > 1e-6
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
    scored = replace(waves, values=np.hstack([first[:, :size], second[:, :size]])).scored_covariance()
    true = scored - np.block([errors[:2], errors[1:]])
    kept = np.r_[np.flatnonzero(is_repeated), size + np.arange(size)]
    true, k = positive_definite(true[np.ix_(kept, kept)], 0.02), int(is_repeated.sum())
    slopes = np.linalg.solve(true[:k, :k], true[:k, k:])
    baseline = np.nan_to_num(before[:, kept[:k]] - np.nanmean(before[:, kept[:k]], 0))
    adjusted = replace(people.scores, values=after[:, :size] - baseline @ slopes)
    error = adjusted.centred(arms + 1).scored_covariance() - (true[k:, k:] - true[k:, :k] @ slopes)
    study = people.study
    if study.roles.causes:  # they acted on the baseline too, so they are adjusted for it as the scores are
        terms = [] if study.covariate_values is None else [study.covariate_values]
        study = replace(study, covariate_values=np.hstack([*terms, baseline]))
    return replace(people, study=study, scores=replace(adjusted, error=error))
