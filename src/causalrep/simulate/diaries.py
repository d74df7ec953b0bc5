"""Diaries and waves with a known process within people, beneath stable differences between them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from causalrep.simulate.questionnaires import rated, responses

# [earlier, later]: each of three states lasts, and the first acts on the second.
LAGGED = np.array([[0.4, 0.3, 0], [0, 0.3, 0], [0, 0, 0.4]])
BURN_IN = 20


def states(
    rng: np.random.Generator, people: int, times: int, lagged: np.ndarray = LAGGED, shocks: np.ndarray | None = None
) -> np.ndarray:
    """Return an autoregression (people, times, states). `shocks` (causes, states) mixes what is new at each step."""
    shocks, path = np.eye(len(lagged)) if shocks is None else shocks, [np.zeros((people, len(lagged)))]
    for _ in range(times + BURN_IN):
        path.append(path[-1] @ lagged + 0.7 * rng.normal(size=(people, len(shocks))) @ shocks)
    return np.stack(path[-times:], 1)


def diary(rng: np.random.Generator, path: np.ndarray, lasting: float = 0.0, skipped: float = 0.1) -> pd.DataFrame:
    """Return five-point answers a1 to a5, b1, ... with the columns `person` and `day`.

    Each person has a stable level in each state and in each item. Those of the first and the last state correlate.

    Args:
        rng: Draws all but the states.
        path: (people, times, states)
        lasting: The autocorrelation of what is an item's own.
        skipped: The share of the days that are left out.

    >>> rng = np.random.default_rng(0)
    >>> diary(rng, states(rng, people=10, times=4), skipped=0).shape
    (40, 17)
    """
    people, times, k = path.shape
    stable = 0.6 * rng.normal(size=(people, k))
    stable[:, -1] = 0.7 * stable[:, 0] + 0.7 * stable[:, -1]
    table = responses(rng, (path + stable[:, None]).reshape(-1, k), 5, loading=0.85)
    own = states(rng, people, times, lasting * np.eye(5 * k)) * 0.8 * (1 - lasting**2) ** 0.5
    table += (own + 0.4 * rng.normal(size=(people, 1, 5 * k))).reshape(len(table), -1)
    person, day = np.divmod(np.arange(len(table)), times)
    return rated(table, (-1.5, -0.5, 0.5, 1.5)).assign(person=person, day=day)[rng.random(len(table)) >= skipped]
