"""Pairs of rows before and after an intervention on one latent, for `ilcm`."""

from __future__ import annotations

import numpy as np

from causalrep.simulate.pairs import PairedSystem
from causalrep.simulate.scenario import HIDDEN, MISSING, Case, Scenario, Truth
from causalrep.simulate.scenarios.measuring import LATENTS, SOUND, Measuring, with_measurings
from causalrep.simulate.sources import as_table

PAIRS = 5000


def _pairs(
    rng: np.random.Generator,
    pairs: int,
    measure: Measuring = SOUND,
    missed: int = 0,
    confounding: float = 0.0,
    kept: float = 0.0,
    twice: float = 0.0,
) -> Case:
    """A target keeps the share `kept` of its old value, and the share `twice` of the pairs draws a second target."""
    system, hit = PairedSystem.random(rng, LATENTS), [-1, *rng.permutation(LATENTS)[missed:]]
    noises = rng.standard_normal((pairs, LATENTS)) + confounding * rng.standard_normal((pairs, 1)) * [1, 0, 1]
    first, second = rng.choice(hit, (2, pairs, 1)) == np.arange(LATENTS)
    before, is_set = system.latents(noises), first | second & (rng.random((pairs, 1)) < twice)
    after = system.latents(noises, np.where(is_set, kept * before + rng.standard_normal(noises.shape), np.nan))
    z = np.stack([before, after], axis=1).reshape(-1, LATENTS)
    data = as_table(rng, measure(rng, z), pair=np.arange(pairs).repeat(2))
    return Case(data, {"pair": "pair"}, Truth.of(z, system.weights))


ONE = Scenario("pairs", "pairs", ("ilcm",), _pairs, PAIRS, "three causal latents, of which a pair sets one or none")

SCENARIOS = (
    *with_measurings(ONE),
    ONE.variant("missing", "one latent is never set", MISSING, missed=1),
    ONE.variant("confounder", "an unmeasured cause of two latents", HIDDEN, confounding=0.8),
    ONE.variant("soft", "a target keeps 0.6 of its old value", "other", kept=0.6),
    ONE.variant("twice", "a fifth of the pairs that change have two targets", "other", twice=0.4),
)
