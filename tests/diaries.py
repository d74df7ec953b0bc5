"""Diaries and waves with a known process within people, beneath stable differences between them."""

import numpy as np
from questionnaires import rated, responses

# [earlier, later]: each state lasts, and a acts on b.
LAGGED = np.array([[0.4, 0.3, 0], [0, 0.3, 0], [0, 0, 0.4]])


def states(rng, people, times, lagged=LAGGED, shocks=None):
    """(people, times, states). `shocks` (causes, states) mixes what is new at each step."""
    shocks, path = np.eye(len(lagged)) if shocks is None else shocks, [np.zeros((people, len(lagged)))]
    for _ in range(times + 20):
        path.append(path[-1] @ lagged + 0.7 * rng.normal(size=(people, len(shocks))) @ shocks)
    return np.stack(path[-times:], 1)


def diary(rng, path, lasting=0.0, skipped=0.1):
    """The answers. The stable parts of a and c correlate, and items have stable quirks and `lasting` residuals."""
    people, times, k = path.shape
    stable = 0.6 * rng.normal(size=(people, k))
    stable[:, -1] = 0.7 * stable[:, 0] + 0.7 * stable[:, -1]
    table = responses(rng, (path + stable[:, None]).reshape(-1, k), 5, loading=0.85)
    own = states(rng, people, times, lasting * np.eye(5 * k)) * 0.8 * (1 - lasting**2) ** 0.5
    table += (own + 0.4 * rng.normal(size=(people, 1, 5 * k))).reshape(len(table), -1)
    person, day = np.divmod(np.arange(len(table)), times)
    return rated(table, (-1.5, -0.5, 0.5, 1.5)).assign(person=person, day=day)[rng.random(len(table)) >= skipped]
