"""The causes of a target among six predictors, in four environments."""

from __future__ import annotations

import numpy as np

from causalrep.graph import Edge, Graph
from causalrep.simulate.linear import Noise, gaussian, heavy_tailed
from causalrep.simulate.scenario import HIDDEN, MISSING, Case, Scenario, Truth
from causalrep.simulate.scenarios.breaking import bent, noisy
from causalrep.simulate.shifting import ShiftingSystem
from causalrep.simulate.sources import as_table

COLUMNS, ENVIRONMENTS, PLACE, TARGET = 7, 4, 3, "x4"
OPTIONS = {"env": "env", "target": TARGET}


def _truth(columns: list[str], parents: list[str]) -> Truth:
    return Truth(Graph((), tuple(columns), tuple(Edge(parent, TARGET) for parent in parents)))


def system(
    rng: np.random.Generator,
    rows: int,
    *,
    law: Noise = gaussian,
    noise: float = 0,
    curve: float = 0,
    spared: bool = False,
    confounder: float = 0,
    direct: float = 0,
) -> Case:
    """Each environment changes three predictors: never a parent if `spared`, and by `direct` the target's mean too."""
    while not (model := ShiftingSystem.random(rng, COLUMNS, density=0.4)).parents(TARGET):
        pass
    parents, others = list(model.parents(TARGET)), [name for name in model.names if name != TARGET]
    changing = [name for name in others if not (spared and name in parents)]
    model = model.with_changes(rng, [rng.permutation(changing)[:3].tolist() for _ in range(ENVIRONMENTS - 1)])
    confounded, parts = (PLACE, model.names.index(rng.choice(others))), []
    for weights, scales, offsets in model.mechanisms:
        x = offsets + scales * law(rng, (rows, COLUMNS))
        x[:, confounded] += confounder * rng.standard_normal((rows, 1))
        x[:, PLACE] += direct * rng.standard_normal()
        for j in range(COLUMNS):
            x[:, j] += bent(x[:, :j], curve * (j == PLACE)) @ weights[j, :j]
        parts.append(x)
    x = np.vstack(parts)
    measured = np.where(np.arange(COLUMNS) == PLACE, x, noisy(rng, x, noise))
    labels = np.repeat([f"e{k}" for k in range(ENVIRONMENTS)], rows)
    return Case(as_table(rng, measured, env=labels), dict(OPTIONS), _truth(model.names, parents))


def binary(rng: np.random.Generator, rows: int) -> Case:
    while not (model := ShiftingSystem.random(rng, COLUMNS, density=0.4)).parents(TARGET):
        pass
    others = [name for name in model.names if name != TARGET]
    model = model.with_changes(rng, [rng.permutation(others)[:3].tolist() for _ in range(ENVIRONMENTS - 1)])
    return Case(model.sample(rng, rows, binary=TARGET), dict(OPTIONS), _truth(model.names, [*model.parents(TARGET)]))


def hidden_mediator(rng: np.random.Generator, rows: int) -> Case:
    """The environments change x1, which reaches the target only through x2, and x2 is not in the table."""
    weights = np.zeros((4, 4))
    weights[1, 0], weights[3, 1] = rng.uniform(0.5, 1, 2)
    model = ShiftingSystem.of(weights).with_changes(rng, [["x1", "x3"]] * (ENVIRONMENTS - 1))
    return Case(model.sample(rng, rows).drop(columns="x2"), dict(OPTIONS), _truth(model.names, ["x2"]))


ABOUT = "a target and 6 predictors, of which each of 3 environments changes 3"
SOUND = Scenario("target", "target", ("icp",), system, 500, ABOUT)
variant = SOUND.variant

SCENARIOS = (
    SOUND,
    variant("heavy-tailed", "the same with Laplace noise", law=heavy_tailed),
    variant("binary", "the same with a binary target", make=binary),
    *(variant(f"noise-{s}", f"noise of {s} s.d. in each predictor", "noise", noise=s) for s in (0.1, 0.3, 0.6)),
    *(variant(f"curved-{s}", "the parents act through curves", "nonlinearity", curve=s) for s in (0.1, 0.4, 1)),
    variant("missing", "no environment changes a parent's own mechanism", MISSING, spared=True),
    *(variant(f"confounder-{s}", "a hidden cause of target and predictor", HIDDEN, confounder=s) for s in (0.5, 1, 2)),
    *(variant(f"direct-{s}", "the environments also move the target", "other", direct=s) for s in (0.1, 0.5)),
    variant("hidden-mediator", "the only parent is unmeasured", "other", make=hidden_mediator, revealable=False),
)
