"""Interventions on unknown targets: four latents behind eight columns, one intervention on each."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from causalrep.simulate.experiments import Experiment, Kind
from causalrep.simulate.linear import Noise, gaussian, skewed
from causalrep.simulate.scenario import Broken, Case, Scenario, Truth
from causalrep.simulate.scenarios.breaking import attainable, bent, noisy, saturated
from causalrep.simulate.sources import as_table

LATENTS = 4


def experiment(
    rng: np.random.Generator,
    rows: int,
    *,
    columns: int = 8,
    kind: Kind = "hard",
    declared: str = "hard",
    law: Noise = gaussian,
    noise: float = 0,
    curve: float = 0,
    sensors: float = 0,
    missing: int = 0,
    confounder: float = 0,
) -> Case:
    """`curve` bends half of the arrows, at least one. The `confounder` acts on two latents, unless they are cut off."""
    while not (model := Experiment.random(rng, LATENTS, columns, kind=None)).weights.any():
        pass
    model = model.with_interventions(rng, [(int(k),) for k in rng.permutation(LATENTS)[missing:]], kind)
    curves, arrows = np.zeros((LATENTS, LATENTS)), rng.permutation(np.argwhere(model.weights))
    curves[tuple(arrows[::2].T)] = curve
    confounded, parts = rng.permutation(LATENTS)[:2], []
    for label, (weights, spreads, offsets) in model.mechanisms.items():
        z, hidden = offsets + spreads * law(rng, (rows, LATENTS)), rng.standard_normal(rows)
        for k in range(LATENTS):
            z[:, k] += sum(weights[k, j] * bent(z[:, j], curves[k, j]) for j in range(k))
            z[:, k] += (
                confounder * hidden * (k in confounded and (kind == "soft" or k not in model.targets.get(label, ())))
            )
        parts.append(z)
    z = np.vstack(parts)
    values = noisy(rng, saturated(z @ model.mixing.T, sensors) if sensors else z @ model.mixing.T, noise)
    targets = {label: [f"H{k + 1}" for k in hit] for label, hit in model.targets.items()}
    return Case(
        as_table(rng, values, env=np.repeat(list(model.mechanisms), rows)),
        {"env": "env", "control": "control", "interventions": declared},
        Truth.of(z, model.weights, targets=targets, attainable=attainable(values, z) if noise else {}),
    )


def _scenario(name: str, about: str, broken: Broken | None = None, **settings: Any) -> Scenario:
    name, make = f"interventions-{name}".rstrip("-"), partial(experiment, **settings)
    return Scenario(name, "interventions", ("lcd", "lscale", "gscale"), make, 2000, about, broken)


SCENARIOS = (
    _scenario("", "4 latents behind 8 columns, a hard intervention on each"),
    replace(_scenario("soft", "soft interventions", kind="soft", declared="soft"), methods=("lcd", "lscale", "dvae")),
    _scenario("skewed", "hard interventions and skewed noise", law=skewed),
    _scenario("wide", "40 columns, with noise of 0.3 times their spread", columns=40, noise=0.3),
    *(_scenario(f"noise-{s}", f"noise of {s} times each column's spread", "noise", noise=s) for s in (0.1, 0.3, 0.6)),
    *(
        _scenario(f"square-noise-{s}", "noise, and no more columns than latents", "noise", noise=s, columns=LATENTS)
        for s in (0.05, 0.2)
    ),
    *(_scenario(f"curved-{s}", "half of the arrows are curves", "nonlinearity", curve=s) for s in (0.3, 0.7, 1)),
    *(
        _scenario(f"saturated-{s}", "every column levels off", "nonlinearity", sensors=s, columns=LATENTS)
        for s in (0.1, 0.3, 0.8)
    ),
    *(
        _scenario(f"missing-{n}", f"no intervention on {n} of the latents", "missing intervention", missing=n)
        for n in (1, 2)
    ),
    *(
        _scenario(f"confounder-{s}", "a hidden cause of two latents", "hidden confounder", confounder=s)
        for s in (0.3, 0.6, 1)
    ),
    _scenario("soft-curved", "soft interventions, and curves", "nonlinearity", kind="soft", declared="soft", curve=0.7),
    replace(
        _scenario(
            "soft-confounder",
            "a hidden cause, which soft interventions on several latents would imitate",
            "hidden confounder",
            kind="soft",
            declared="soft",
            confounder=0.6,
        ),
        revealable=False,
    ),
    replace(
        _scenario("soft-called-hard", "one soft intervention a latent, declared hard", "other", kind="soft"),
        revealable=False,
    ),
)
