"""The checks of `icp`, and the claim that they leave."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import expit, fdtrc

from causalrep.errors import listing
from causalrep.methods.domains.icp import nonlinear, prediction
from causalrep.methods.domains.icp.accepted import Accepted
from causalrep.methods.domains.icp.sample import Sample
from causalrep.methods.domains.icp.subsets import with_intercept
from causalrep.result import Check, Identifiability
from causalrep.stats.design_effect import contrasts

# Environments count as different, and a relation as curved, only on clear evidence.
DIFFERENT, CURVED = 0.01, 0.001
# One row in a thousand is left in doubt: the predictors all but spell out the class.
SEPARATED = 1e-3
# The tests take the mean of an environment as normal, which under skewed noise needs about this many rows.
SMALL = 20
# A parent is clear if the best set that lacks it has a p-value this many times below the best of all.
CLEAR_MARGIN = 100
MORE_ENVIRONMENTS = "Add environments that change {} but leave the mechanism of {} alone, or more rows."


def checks(accepted: Accepted, everything: Sample, target: str) -> Iterator[Check]:
    yield _environments(accepted, everything)
    yield _invariance(accepted, target)
    if accepted.parents.any():
        yield _margin(accepted)
    if accepted.tested.weights is not None and len(accepted.numbers) and accepted.numbers[0]:
        yield _linearity(accepted.sample.select(accepted.sets[accepted.numbers[0]]), target)
    if accepted.sample.binary and accepted.tested.losses[-1] < SEPARATED * len(everything.y):
        message = f"The predictors determine {target} almost exactly. If one is derived from it, --exclude that one."
        yield Check("separation", "warn", float(accepted.tested.losses[-1] / len(everything.y)), message)
    if small := int((everything.sizes < SMALL).sum()):
        message = (
            f"Environments with fewer than {SMALL} rows: {small}. The tests are weak there, and under very skewed "
            "noise the 95% is approximate. Merge them, or collect more rows."
        )
        yield Check("environment_sizes", "warn", float(everything.sizes.min()), message)
    if (searched := len(accepted.sample.names)) < len(everything.names):
        yield Check(
            "screening",
            "warn",
            float(searched),
            f"Only the {searched} of {len(everything.names)} predictors that best predict {target} were searched. "
            "The 95% guarantee now holds only if every parent is among them: a weak parent that was dropped can let "
            "a false one in. Choose the candidates with --columns to restore it.",
        )
    yield Check(
        "hidden_causes",
        "untestable",
        None,
        f"No hidden variable is assumed to affect both {target} and a predictor, and no environment to act on {target} "
        "directly. If one does and some set is still invariant, a named parent may be an indirect cause, or none.",
    )


def _environments(accepted: Accepted, sample: Sample) -> Check:
    """Any column's mean or spread, or any regression of the target, may show the difference."""
    data, sizes = np.column_stack([sample.x, sample.y]), sample.sizes
    deviations = data - _group_means(data, sample)[sample.groups]
    marginal = np.concatenate([_anova(data, sample), _anova(np.abs(deviations), sample)])
    p_value = min(1.0, *(2 * len(tests) * float(tests.min()) for tests in (marginal, accepted.tested.p_values)))
    if p_value < DIFFERENT:
        return Check("environments", "pass", p_value, f"The {len(sizes)} environments differ.")
    message = "The environments do not clearly differ, so invariance says nothing. Check --env, or collect more rows."
    return Check("environments", "fail", p_value, message)


def _group_means(data: np.ndarray, sample: Sample) -> np.ndarray:
    return np.array([data[sample.groups == k].mean(0) for k in range(len(sample.sizes))])


def _anova(data: np.ndarray, sample: Sample) -> np.ndarray:
    means, groups = _group_means(data, sample), len(sample.sizes)
    between = sample.sizes @ (means - data.mean(0)) ** 2 / (groups - 1)
    within = ((data - means[sample.groups]) ** 2).sum(0) / (len(data) - groups)
    if sample.units is not None:
        within *= [contrasts(column, sample.groups, sample.units).inflation(DIFFERENT) for column in data.T]
    return fdtrc(groups - 1, len(data) - groups, between / np.maximum(within, 1e-12))


def _invariance(accepted: Accepted, target: str) -> Check:
    best, count = float(accepted.tested.p_values.max()), len(accepted.numbers)
    if count:
        message = f"{count:,} of {len(accepted.sets):,} sets of predictors give {target} one model in all environments."
        return Check("invariance", "pass", best, message)
    return Check(
        "invariance",
        "fail",
        best,
        f"No set is invariant (the best has p = {best:.2g}). An environment acts on {target} directly, a cause of it "
        "is not among the predictors, or the regression has the wrong form.",
    )


def _margin(accepted: Accepted) -> Check:
    """A slight fault rejects the true set narrowly and lets another scrape through, whose members are then named."""
    ratios = accepted.parent_p_values() / accepted.tested.p_values.max()
    closest = float(ratios[accepted.parents].max())
    if narrow := accepted.named(accepted.parents & (ratios > 1 / CLEAR_MARGIN)):
        message = (
            f"A set without {' or without '.join(narrow)} was only narrowly rejected. A slight hidden cause, curve or "
            "noise in a parent does that to the true set: collect more rows before you rely on it."
        )
        return Check("margin", "warn", closest, message)
    return Check("margin", "pass", closest, "Every set that lacks a named parent is clearly rejected.")


def _linearity(sample: Sample, target: str) -> Check:
    """Do squares and products add to the smallest accepted set?"""
    x = with_intercept(sample.x)
    signal = x @ prediction.regress(sample, nonlinear=False)["weights"]
    fitted = expit(signal) if sample.binary else signal
    root = np.sqrt(np.maximum(fitted * (1 - fitted), 1e-9)) if sample.binary else np.ones(len(x))
    curves, span = nonlinear.products(sample.x) * root[:, None], nonlinear.orthonormal(x * root[:, None])
    p_value = nonlinear.covariance_test((sample.y - fitted) / root, curves, span, sample.inflation.weights)
    relation = f"The relation of {target} to {listing(sample.names)}"
    if p_value < CURVED:
        return Check("linearity", "warn", p_value, f"{relation} is curved, which voids the guarantee. Add --nonlinear.")
    return Check("linearity", "pass", p_value, f"{relation} shows no curvature.")


def claim(accepted: Accepted, found: tuple[Check, ...], target: str) -> Identifiability:
    parents = listing(accepted.named(accepted.parents), 16)
    open_ = listing(accepted.named(accepted.possible & ~accepted.parents))
    advice = [MORE_ENVIRONMENTS.format(open_ or "the predictors", target)]
    if not len(accepted.numbers):
        advice = [f"Leave out environments that act on {target} itself, or measure more of its possible causes."]
        advice += ["Transform skewed columns, or add --nonlinear."] * (accepted.tested.weights is not None)
        return Identifiability("none", f"No set is invariant, so nothing is claimed about causes of {target}.", advice)
    if accepted.numbers[0] == 0:
        reason = f"{target} itself looks the same in every environment, so no predictor is needed to make it invariant."
        return Identifiability("none", f"{reason} That does not show that it has no causes.", advice)
    if not parents:
        rivals = "; ".join(listing(names) for names in accepted.minimal(4))
        reason = f"{target} has a parent among the predictors, but none is in every invariant set."
        return Identifiability("partial", f"{reason} The smallest of these rival sets: {rivals}.", advice)
    named = f"With 95% confidence, the direct causes of {target}"
    if open_:
        return Identifiability("partial", f"{named} include {parents}; {open_} may be among them too.", advice)
    if doubts := [check.name for check in found if check.status == "warn"]:
        return Identifiability("partial", f"{named} include {parents}, subject to the warning on {listing(doubts)}.")
    return Identifiability("full", f"{named} among the predictors are exactly {parents}.")


def unplaced(accepted: Accepted, names: list[str]) -> dict[str, str]:
    """Why each other predictor has no arrow."""
    reasons = dict.fromkeys(names, "not searched")
    reasons |= dict.fromkeys(accepted.sample.names, "in no invariant set")
    reasons |= dict.fromkeys(accepted.named(accepted.possible), "in some invariant sets only, so perhaps a parent")
    parents = accepted.named(accepted.parents)
    return {name: reason for name, reason in reasons.items() if name not in parents}
