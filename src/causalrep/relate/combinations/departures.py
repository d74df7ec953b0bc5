"""Ways in which a combination may depart from the sum of its single effects."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from causalrep.relate.combinations.conditions import Conditions, Members

# Each with the least weight that it may get. The most is one.
DEPARTURES = {"scale": -1, "redundancy": 0, "product": 0, "noise": 0, "other combinations": 0, "network": 0}


def departures(
    conditions: Conditions, members: Members, shared: np.ndarray, network: np.ndarray | None = None
) -> np.ndarray:
    """Return how far (combinations, departures, columns) each of `DEPARTURES` lies from the additive profile.

    Args:
        conditions: What was measured.
        members: Of each combination.
        shared: (combinations, columns) from `shared_residuals`.
        network: (combinations, columns) the profiles that a method's own model predicts.
    """
    additive = conditions.additive(members)
    found = np.zeros((len(members), len(DEPARTURES), additive.shape[1]))
    for k, own in enumerate(members):
        if len(own) > 1:
            found[k, :-2] = conditions.possible(_from_singles(conditions, own)) - additive[k]
            found[k, -2] = shared[k]
            found[k, -1] = 0 if network is None else conditions.possible(network[k]) - additive[k]
    return found


def _from_singles(conditions: Conditions, members: Sequence[int]) -> np.ndarray:
    control, effects = conditions.means[0].astype(float), conditions.effects(members).astype(float)
    # Perturbations that push a column the same way do no more than the strongest of them.
    redundant = np.maximum(effects, 0).max(0) + np.minimum(effects, 0).min(0)
    product = effects.sum(0)
    if conditions.depth:
        # Fold changes multiply. The mean gene's level is added to both sides, since a silent gene has no fold change.
        level = np.expm1(np.maximum(control, 0)).mean() + 1e-9
        logs = np.log(np.expm1(np.maximum([control, *(control + effects)], 0)) + level)
        product = np.log1p(np.maximum(np.exp(logs[0] + (logs[1:] - logs[0]).sum(0)) - level, 0)) - control
    # Breiman's garrote: an effect within its standard error is none.
    variances = np.nan_to_num([conditions.errors[1 + k] ** 2 + conditions.errors[0] ** 2 for k in members])
    denoised = effects * (1 - variances / np.maximum(np.maximum(effects**2, variances), 1e-300))
    return control + np.array([2 * effects.sum(0), redundant, product, denoised.sum(0)])


def shared_residuals(conditions: Conditions, members: Members | None = None) -> np.ndarray:
    """Return what the combinations that were run tell of others with the same parts (combinations, columns).

    It is a ridge regression of what adding left over on the parts, and so also corrects an ill-measured single or
    control. A penalty of one counts a single as much as a combination. Without `members`, each combination that was
    run is predicted from the others.
    """
    run = conditions.combinations
    if not run:
        return np.zeros((len(members or ()), len(conditions.unit)))
    residuals = conditions.means[-len(run) :] - conditions.additive(run)
    inverse = np.linalg.inv(_kernel(run, run) + np.eye(len(run)))
    if members is None:
        return residuals - inverse @ residuals / inverse.diagonal()[:, None]
    return _kernel(members, run) @ inverse @ residuals


def _kernel(first: Members, second: Members) -> np.ndarray:
    """The parts in common, and the controls that both sums take away."""
    return np.array([[len({*a} & {*b}) + (len(a) - 1) * (len(b) - 1) for b in second] for a in first], float)
