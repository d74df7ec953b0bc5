"""The mean profile of a combination: the single effects, plus the interaction that the networks expect."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtri
from scipy.stats import qmc

from causalrep.methods.interventions.dvae.labels import padded
from causalrep.methods.interventions.dvae.network import Autoencoder
from causalrep.methods.interventions.dvae.profiles import Profiles
from causalrep.nn.networks import arrays_of, restore, tensor
from causalrep.relate.combinations.conditions import Members

DRAWS, CONDITIONS_AT_ONCE = 512, 32


def control_latents(count: int) -> torch.Tensor:
    """Evenly spread draws. Every condition uses the same ones, so their error cancels in a difference."""
    return tensor(ndtri(qmc.Sobol(count, seed=0).random(DRAWS).clip(1e-6, 1 - 1e-6)))


class Restart(NamedTuple):
    network: Autoencoder
    readout: np.ndarray  # (features, columns)

    def effects(self, members: np.ndarray) -> np.ndarray:
        """(conditions, columns): how far the decoded mean lies from the control's."""
        noise, network = control_latents(self.network.latents), self.network
        parts = torch.tensor(members).split(CONDITIONS_AT_ONCE)
        means = torch.cat([network.features(network.interventions.draw(part, noise)).mean(1) for part in parts])
        return (means - network.features(noise).mean(0)).numpy() @ self.readout


class Predictor(NamedTuple):
    control: np.ndarray  # (columns,)
    seen: np.ndarray  # (perturbations, columns): the single effects as measured
    direct: np.ndarray  # the same shape: what the networks miss of them, such as the knocked-out gene itself
    numbers: np.ndarray  # (perturbations,): each one's number in the networks, or -1 if it is idle
    restarts: list[Restart]

    @classmethod
    def fit(cls, restarts: list[Restart], numbers: np.ndarray, profiles: Profiles) -> Predictor:
        singles = slice(1, 1 + len(numbers))
        seen = profiles.means[singles] - profiles.means[0]
        plain = cls(profiles.means[0], seen, 0 * seen, numbers, restarts)
        missed = seen - plain.effects([(k,) for k in range(len(numbers))])
        return plain._replace(direct=_beyond_noise(missed, profiles.errors[singles] + profiles.errors[0]))

    def additive(self, members: Members) -> np.ndarray:
        """(conditions, columns): the baseline, which adds the measured single effects."""
        return _sums(self.seen, members)

    def effects(self, members: Members) -> np.ndarray:
        """(conditions, columns): the model's prediction, as a difference from the control."""
        decoded = sum(restart.effects(padded(members, self.numbers)) for restart in self.restarts)
        return decoded / max(len(self.restarts), 1) + _sums(self.direct, members)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: getattr(self, name) for name in ("control", "seen", "direct", "numbers")}
        for k, (network, readout) in enumerate(self.restarts):
            arrays |= arrays_of(network, f"restart{k}") | {f"readout{k}": readout.astype(np.float32)}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Predictor:
        count = sum(name.startswith("readout") for name in arrays)
        restarts = [Restart(_restored(arrays, k), arrays[f"readout{k}"]) for k in range(count)]
        return cls(arrays["control"], arrays["seen"], arrays["direct"], arrays["numbers"], restarts)


def _restored(arrays: Mapping[str, np.ndarray], number: int) -> Autoencoder:
    prefix = f"restart{number}"
    perturbations, latents = arrays[f"{prefix}.interventions.direction"].shape
    noise, members = (torch.tensor(arrays[f"{prefix}.{name}"]) for name in ("least_noise", "members"))
    with torch.random.fork_rng(devices=[]):
        network = Autoencoder(latents, noise, members, perturbations, rows=1)
    restore(network, dict(arrays), prefix)
    return network


def _sums(effects: np.ndarray, members: Members) -> np.ndarray:
    return np.array([effects[list(own)].sum(0) for own in members])


def _beyond_noise(missed: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Shrunk as James and Stein would, but for the columns that stand out by themselves."""
    squares = np.maximum(missed**2 / np.maximum(variances, 1e-300), 1e-12)
    together = 1 - 1 / squares.mean(1, keepdims=True)
    alone = 1 - (2 * np.log(1 + missed.shape[1]) / squares) ** 2
    return missed * np.maximum(np.maximum(together, alone), 0)
