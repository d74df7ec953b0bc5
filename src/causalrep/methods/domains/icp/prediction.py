"""The regression that predicts the target."""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from causalrep.errors import listing
from causalrep.methods.domains.icp import logistic
from causalrep.methods.domains.icp.accepted import Accepted
from causalrep.methods.domains.icp.nonlinear import Basis
from causalrep.methods.domains.icp.sample import Sample
from causalrep.methods.domains.icp.subsets import with_intercept

# Neighbouring multiquadrics are nearly collinear; this keeps their weights from cancelling wildly.
SMOOTHING = 1e-2


def choose_predictors(accepted: Accepted) -> tuple[np.ndarray, str]:
    """The predictors used, and a sentence that says so."""
    if accepted.parents.any():
        return accepted.parents, f"Predictions use the identified parents: {listing(accepted.named(accepted.parents))}."
    if not len(accepted.numbers):
        return accepted.sets[-1], "Predictions use all searched predictors, and may fail in a new environment."
    best = accepted.sets[accepted.numbers[np.argmin(accepted.tested.losses[accepted.numbers])]]
    used = listing(accepted.named(best)) or "the mean alone"
    return best, f"With no parent identified, predictions use the accepted set that fits best: {used}."


def regress(sample: Sample, nonlinear: bool) -> dict[str, np.ndarray]:
    model = {
        "centre": sample.centre,
        "spread": sample.spread,
        "target_scale": np.array([sample.target_centre, sample.target_spread]),
    }
    if nonlinear and sample.names:
        model |= Basis.of(sample.x)._asdict()
    terms = _terms(model, sample.x)
    if sample.binary:
        return model | {"weights": logistic.fit(terms, sample.y, np.ones((1, terms.shape[1]), bool))[0]}
    penalty = SMOOTHING * np.diag(np.arange(terms.shape[1]) > len(sample.names))
    return model | {"weights": np.linalg.solve(terms.T @ terms + penalty, terms.T @ sample.y)}


def expected(model: dict[str, np.ndarray], values: np.ndarray, binary: bool) -> np.ndarray:
    """The target's mean in its own units, or its second class's chance. An empty cell counts as its column's mean."""
    signal = _terms(model, np.nan_to_num((values - model["centre"]) / model["spread"])) @ model["weights"]
    return expit(signal) if binary else model["target_scale"][0] + model["target_scale"][1] * signal


def _terms(model: dict[str, np.ndarray], x: np.ndarray) -> np.ndarray:
    return Basis(model["knots"], model["centres"])(x) if "knots" in model else with_intercept(x)
