"""From coordinates and some labels to a predictor: split, undo each domain's shift, and self-train."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from scipy.stats import rankdata

from causalrep.methods.shift.imsda.placing import FEWEST_ROWS
from causalrep.methods.shift.imsda.selftraining import Unlabelled, label_jointly, label_linearly, surest
from causalrep.methods.shift.imsda.split import Classes, Split, fit_classes, split_by
from causalrep.methods.shift.kernel import RIDGES, Kernel, Ridge
from causalrep.methods.shift.labelled import MOST_FOLDS
from causalrep.study.design.target import Target

# Turns regression outputs for classes, which lie around 0 and 1, into logits.
SHARPNESS = 10.0
# For the split, a continuous target is cut into bands.
BANDS = 8


class Adapted(NamedTuple):
    classes: Classes
    split: Split
    kernel: Kernel


def one_hot(target: Target) -> np.ndarray:
    """(rows, classes or bands), zero in a row without a label."""
    known, count = ~np.isnan(target.values), len(target.classes) or BANDS
    y, given = target.values[known], np.zeros((len(known), count))
    given[known, (y if target.classes else (rankdata(y) - 0.5) / len(y) * BANDS).astype(int)] = 1
    return given


def transfer(z: np.ndarray, target: Target, groups: np.ndarray) -> float:
    """How well a linear fit predicts a labelled domain from the others, or with one domain half of its rows."""
    known = ~np.isnan(target.values)
    z, given, groups = z[known], one_hot(target)[known], np.unique(groups[known], return_inverse=True)[1]
    folds, scores = groups % MOST_FOLDS if groups.any() else np.arange(len(z)) % 2, []
    for hidden in folds == np.unique(folds)[:, None]:
        classes = fit_classes(z[~hidden], given[~hidden], groups[~hidden], groups.max() + 1)[0]
        scores.append((classes.evidence(z[hidden]).argmax(1) == given[hidden].argmax(1)).mean())
    return float(np.mean(scores))


def adapt(
    z: np.ndarray,
    target: Target,
    groups: np.ndarray,
    domains: int,
    seed: int,
    with_split: bool = True,
    with_self_training: bool = True,
) -> Adapted:
    """`groups` (rows,) are the domains of `z` (rows, axes). The two switches are for ablations."""
    given, known = one_hot(target), ~np.isnan(target.values)
    others = (np.flatnonzero(groups == k) for k in np.setdiff1d(groups, groups[known]))
    unlabelled = [Unlabelled(rows, z) for rows in others if len(rows) >= FEWEST_ROWS]
    used = known.copy()
    for domain in unlabelled:
        used[domain.rows] = True
    shifted = groups if with_split else np.zeros_like(groups)
    classes, shifts = fit_classes(z, given, shifted, domains)
    self_trains = bool(with_self_training and unlabelled and target.classes)
    if with_split:
        for domain in unlabelled:
            shifts[groups[domain.rows[0]]] = classes.shift_of(z[domain.rows])
        if self_trains:
            # Self-training has local optima, so it also starts from no shift. The tighter classes are the likelier.
            starts = (shifts, fit_classes(z, given, groups, domains)[1])
            labellings = (label_linearly(z, given, groups, start, unlabelled) for start in starts)
            ends = (fit_classes(z, surest(chances, 1), groups, domains) for chances in labellings)
            classes, shifts = max(ends, key=lambda end: np.linalg.slogdet(end[0].precision)[1])
    split = split_by(classes, shifts * with_split, np.bincount(groups[used], minlength=domains))
    ridge = Ridge((z - split.shifts[groups] @ split.directions)[used], split.unmixing, known[used], seed)
    kernel = ridge.from_known(given[used]) if target.classes else ridge.for_amounts(target.values[used], RIDGES)
    if self_trains:

        def logits(outputs: np.ndarray) -> np.ndarray:
            return SHARPNESS * outputs[np.cumsum(used) - 1]  # a row that is not used is not read either

        first = logits(ridge.basis @ kernel.weights)
        labels = label_jointly(given, unlabelled, first, lambda labels: logits(ridge.left_out(labels[used])))
        kernel = ridge.from_all(labels[used])
    return Adapted(classes, split, kernel)


def expected(adapted: Adapted, z: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """For rows with these `shifts` (rows, changing latents). A class that no labelled row has gets no chance."""
    outputs = adapted.kernel.outputs(z - shifts @ adapted.split.directions)
    if outputs.shape[1] == 1:
        return outputs
    return softmax(np.where(adapted.classes.shares > 0, SHARPNESS * outputs, -np.inf), 1)
