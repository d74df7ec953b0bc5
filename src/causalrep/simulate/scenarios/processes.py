"""Latent processes: in one regime for `tdrl`, and in regimes that scale the noises for `leap`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from causalrep.graph import Edge
from causalrep.simulate.processes import LatentProcess
from causalrep.simulate.scenario import Case, Scenario, Truth
from causalrep.simulate.scenarios.measuring import LATENTS, MEASURINGS, SOUND, Measuring
from causalrep.simulate.sources import as_table

SERIES, STEPS = 10, 800
INSTANT = (Edge("H1", "H2"),)


def _common_shock(rng: np.random.Generator, now: np.ndarray, past: np.ndarray) -> np.ndarray:
    return rng.standard_normal((len(now), 1)) * [0.5, 0.5, 0]


def _instant(rng: np.random.Generator, now: np.ndarray, past: np.ndarray, gate: float = 0.0) -> np.ndarray:
    return (0.6 + gate * np.tanh(past[:, 2:])) * now[:, :1] * [0, 1, 0]


def _process(
    regimes: int,
    rng: np.random.Generator,
    steps: int,
    measure: Measuring = SOUND,
    disturb: Callable[..., np.ndarray] | None = None,
    further: tuple[Edge, ...] = (),
    hidden: int = 0,
    is_even: bool = False,
) -> Case:
    """`disturb` adds the `further` arrows. `hidden` processes reach no column, and `is_even` noises never change."""
    process = LatentProcess.random(rng, LATENTS + hidden, regimes=regimes, noises_change=regimes > 1)
    process.pull[:, 0, :2, LATENTS:] = 0.9
    if is_even:
        process = replace(process, widen=0 * process.widen, spreads=np.full_like(process.spreads, 0.5))
    table, z = process.sample(rng, SERIES, steps, disturb=partial(disturb, rng) if disturb else None)
    design = {name: table[name].to_numpy() for name in ("series", "t", "env") if name in table}
    truth = Truth.of(z[:, :LATENTS], process.pull[0, :, :LATENTS, :LATENTS])
    edges = (*truth.graph.edges, *(edge for edge in further if edge not in truth.graph.edges))
    options = {"time": "t", "series": "series"} | ({"env": "env"} if regimes > 1 else {})
    data = as_table(rng, measure(rng, z[:, :LATENTS]), **design)
    return Case(data, options, replace(truth, graph=replace(truth.graph, edges=edges)))


def _scenarios(design: str, methods: tuple[str, ...], regimes: int, about: str) -> Iterator[Scenario]:
    def variant(name: str, **changes: object) -> partial[Scenario]:
        return partial(Scenario, f"{design}-{name}", design, methods, partial(make, **changes), STEPS)

    make: Callable[..., Case] = partial(_process, regimes)
    yield Scenario(design, design, methods, make, STEPS, about)
    for name, measure, what, broken in MEASURINGS:
        yield variant(name, measure=measure)(what, broken)
    yield variant("even", is_even=True)("Gaussian noises whose spreads never change", "missing intervention")
    yield variant("confounder", disturb=_common_shock)("unmeasured shocks to two latents at once", "hidden confounder")
    yield variant("hidden-process", hidden=1)("an unmeasured process that drives two latents", "hidden confounder")
    yield variant("gated-instant", disturb=partial(_instant, gate=0.6), further=(*INSTANT, Edge("H3", "H2", lag=1)))(
        "an instantaneous effect whose strength depends on the past", "other"
    )
    yield variant("fixed-instant", disturb=_instant, further=INSTANT)(
        "an instantaneous effect of fixed strength, which passes for part of the mixing", "other", False
    )


SCENARIOS = (
    *_scenarios("time", ("tdrl",), 1, "three latent processes whose past moves their means and spreads"),
    *_scenarios("regimes", ("leap", "tdrl"), SERIES, "three latent processes in ten regimes that scale their noises"),
)
