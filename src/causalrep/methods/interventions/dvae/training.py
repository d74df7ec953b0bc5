"""Training the restarts, and carrying their decoders from the coordinates to the columns."""

from __future__ import annotations

import copy
from typing import NamedTuple, cast

import numpy as np
import torch

from causalrep.core.neural import Training
from causalrep.methods.interventions.dvae import start
from causalrep.methods.interventions.dvae.network import REMAINDER_COST, UNITS, Autoencoder
from causalrep.methods.interventions.dvae.profiles import Profiles
from causalrep.nn.networks import tensor
from causalrep.nn.trainer import Run, Schedule, held_out_mask, seeded, train

STEPS, SCREENING, FURTHER_STEPS = 2400, 400, 800
BATCH, ROWS_A_CONDITION, LARGEST_BATCH = 192, 4, 512
# A restart that trails the best by more nats a row than this is in a worse optimum, and predicts nothing.
AS_GOOD = 0.5


class Examples(NamedTuple):
    x: np.ndarray  # (rows, coordinates)
    conditions: np.ndarray  # (rows,); -1 for a row that is not trained on
    noise: np.ndarray  # (coordinates,)
    members: np.ndarray  # (conditions, slots)
    units: np.ndarray | None = None  # (rows,) where rows share them

    def without(self, conditions: np.ndarray) -> Examples:
        return self._replace(conditions=np.where(np.isin(self.conditions, conditions), -1, self.conditions))


def train_afresh(examples: Examples, training: Training) -> list[Run]:
    """Restarts begin in turn from the contrasts between conditions and from the principal axes."""
    x, conditions = (part[examples.conditions >= 0] for part in examples[:2])

    def build(number: int) -> Autoencoder:
        rng = np.random.default_rng([training.seed, number])
        weights = start.chart(x, conditions, examples.noise, training.latents, number % 2 == 0, rng)
        return start.started(weights, x, conditions, examples.noise, examples.members)

    count = training.restarts
    schedule = Schedule(steps=STEPS, batch=_batch(examples), starts=count + 1, kept=count, screening=SCREENING)
    return train(build, *_split(examples, training), schedule, training)


def train_further(runs: list[Run], examples: Examples, training: Training) -> list[Run]:
    def build(number: int) -> Autoencoder:
        return copy.deepcopy(networks(runs)[number]).requires_grad_(True)

    schedule = Schedule(steps=FURTHER_STEPS, batch=_batch(examples), starts=len(runs), kept=len(runs))
    return train(build, *_split(examples, training), schedule, training, "Training with every combination")


def _batch(examples: Examples) -> int:
    return int(np.clip(ROWS_A_CONDITION * len(examples.members), BATCH, LARGEST_BATCH))


def _split(examples: Examples, training: Training) -> tuple[list[np.ndarray], np.ndarray]:
    rows = examples.conditions >= 0
    held_out = held_out_mask(len(rows), training.seed, units=examples.units)
    return [examples.x[rows].astype(np.float32), examples.conditions[rows]], held_out[rows]


def networks(runs: list[Run]) -> list[Autoencoder]:
    return [cast(Autoencoder, run.objective) for run in runs]


def as_good(runs: list[Run]) -> list[Autoencoder]:
    return networks([run for run in runs if run.loss <= runs[0].loss + AS_GOOD])


def readout(network: Autoencoder, examples: Examples, profiles: Profiles, seed: int) -> np.ndarray:
    """(features, columns): the regression of the columns on the features of drawn latents, under the same prior."""
    size = sum(network.features.sizes) + 1
    gram, products = np.zeros((size, size)), np.zeros((size, profiles.means.shape[1]))
    with seeded(seed):
        for rows, values in profiles.chunks():
            kept = examples.conditions[rows] >= 0
            mean, root, _ = network.posterior(tensor(examples.x[rows[kept]]))
            features = network.features(mean + (root * torch.randn_like(mean)[:, None]).sum(2)).numpy()
            design = np.column_stack([features, np.ones(len(features))])
            gram, products = gram + design.T @ design, products + design.T @ values[kept]
    ridge = np.ones(size)
    ridge[-1], ridge[-1 - 2 * UNITS : -1] = 0, 1 + 2 * REMAINDER_COST * examples.noise.mean() * gram[-1, -1]
    return np.linalg.solve(gram + np.diag(ridge), products)[:-1]
