"""Pairs of rows before and after an intervention on one latent, for `ilcm`."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from causalrep.simulate.pairs import PairedSystem
from causalrep.simulate.scenario import Case, Scenario, Truth
from causalrep.simulate.scenarios.measuring import LATENTS, MEASURINGS, SOUND, Measuring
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


def _variant(name: str, **changes: Any) -> partial[Scenario]:
    return partial(Scenario, f"pairs-{name}", "pairs", ("ilcm",), partial(_pairs, **changes), PAIRS)


SCENARIOS = (
    Scenario("pairs", "pairs", ("ilcm",), _pairs, PAIRS, "three causal latents, of which a pair sets one or none"),
    *(_variant(name, measure=measure)(about, broken) for name, measure, about, broken in MEASURINGS),
    _variant("missing", missed=1)("one latent is never set", "missing intervention"),
    _variant("confounder", confounding=0.8)("an unmeasured cause of two latents", "hidden confounder"),
    _variant("soft", kept=0.6)("a target keeps 0.6 of its old value", "other"),
    _variant("twice", twice=0.4)("a fifth of the pairs that change have two targets", "other"),
)
