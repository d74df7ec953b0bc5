"""A perturbation screen under a nonlinear mixing, for `dvae`."""

from __future__ import annotations

import numpy as np

from causalrep.simulate.scenario import Case, Scenario, Truth
from causalrep.simulate.screens import Screen


def _screen(rng: np.random.Generator, rows: int) -> Case:
    screen = Screen.random(rng, programmes=3, genes=30)
    table, levels = screen.sample(rng, rows)
    targets = {label: [f"H{own.target + 1}"] for label, own in screen.perturbations.items()}
    return Case(table, {"env": "env", "control": "control"}, Truth.of(levels, screen.parents, targets=targets))


SCENARIOS = (Scenario("screen", "screen", ("dvae",), _screen, 1000, "three perturbed programmes behind thirty genes"),)
