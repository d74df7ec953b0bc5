"""Labelled concepts with a causal graph, beside one latent that has no label, for `causalvae`."""

from __future__ import annotations

from functools import partial

import numpy as np

from causalrep.simulate.scenario import HIDDEN, Case, Scenario, Truth
from causalrep.simulate.scenarios.measuring import FOLDED, Measuring
from causalrep.simulate.sources import as_table

ROWS, CONCEPTS, COLUMNS = 3000, ("H1", "H2", "H3"), 8
SOUND = Measuring(COLUMNS, 0.03)


def _concepts(
    rng: np.random.Generator,
    rows: int,
    measure: Measuring = SOUND,
    label_noise: float = 0.0,
    confounding: float = 0.0,
    widening: float = 0.0,
    is_gaussian: bool = False,
) -> Case:
    """A chain or a fork. Unless `is_gaussian`, the mechanisms saturate and the noises are uniform."""
    weights = np.zeros((3, 3))
    weights[[1, 2], [0, int(rng.integers(2))]] = rng.uniform(0.8, 1.3, 2) * rng.choice([-1, 1], 2)
    noises = rng.standard_normal((rows, 5)) if is_gaussian else rng.uniform(-(3**0.5), 3**0.5, (rows, 5))
    z, unlinked = noises[:, :4].copy(), [0, 2] if weights[2, 1] else [1, 2]
    z[:, unlinked] += confounding * noises[:, 4:]
    for k in (1, 2):
        inherited = (z[:, :3] if is_gaussian else np.arcsinh(z[:, :3])) @ weights[k]
        z[:, k] = inherited + 0.6 * np.exp(widening * inherited) * z[:, k]
    labels = z[:, :3] + label_noise * z[:, :3].std(0) * rng.standard_normal((rows, 3))
    data = as_table(rng, measure(rng, z)).assign(**dict(zip(CONCEPTS, labels.T)))
    return Case(data, {"labels": list(CONCEPTS)}, Truth.of(z[:, :3], weights))


LABELS = Scenario("labels", "labels", ("causalvae",), _concepts, ROWS, "three labelled concepts and a free latent")
variant, gaussian = LABELS.variant, partial(LABELS.variant, is_gaussian=True)

SCENARIOS = (
    LABELS,
    gaussian("gaussian", "linear mechanisms and Gaussian noises, which leave the arrows open"),
    variant("noise-0.5", "noise of 0.5 s.d. in each column", "noise", measure=Measuring(COLUMNS, 0.5)),
    variant("noisy-labels", "noise of 0.3 s.d. in each label", "noise", label_noise=0.3),
    variant("folded", FOLDED, "nonlinearity", measure=SOUND._replace(is_folded=True)),
    variant("widening", "noises whose variances grow with the causes", "nonlinearity", widening=0.5),
    variant("confounder", "an unlabelled cause of two concepts", HIDDEN, confounding=0.8),
    gaussian("gaussian-confounder", "such a cause, which passes for a link", HIDDEN, confounding=0.8, revealable=False),
)
