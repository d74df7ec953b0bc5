"""The codec: pictures to a few codes and back, trained from scratch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import random_correlation

from causalrep.core.neural import Training
from causalrep.errors import InputError
from causalrep.nn.networks import arrays_of, restore, tensor
from causalrep.nn.trainer import Schedule, held_out_mask, train
from causalrep.pictures.codec.compression import Compression, Network
from causalrep.pictures.codec.networks import FEATURES
from causalrep.pictures.images import Pictures

STEPS, RATE, BATCH = 3600, 4e-3, 32
# A nat of code must take 2 / NATS of the error away. A latent that is asked for lowers that price if need be.
NATS, NATS_A_LATENT = 160, 8
# A direction is kept if its variance is this share of the channel's noise. Silenced ones end far below.
AUDIBLE = 0.5
MOST_SAMPLED, MOST_JUDGED, AT_ONCE = 4096, 512, 128


@dataclass(frozen=True, eq=False)
class Codec:
    """Codes are the network's signals, centred, in the directions that carry anything."""

    network: Network
    centre: np.ndarray  # (signals,)
    axes: np.ndarray  # (signals, codes): orthogonal, and all of one length
    finished: bool = True

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        """From bytes (rows, height, width, channels), the codes (rows, codes)."""
        return ((_signals(self.network, pictures) - self.centre) @ self.axes).astype(np.float32)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Intensities from 0 to 1 (rows, height, width, channels)."""
        signals = tensor(self.centre + codes @ np.linalg.pinv(self.axes))
        return torch.cat([self.network.decode(part).clamp(0, 1) for part in signals.split(AT_ONCE)]).numpy()

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"codec.centre": self.centre, "codec.axes": self.axes}
        return {name: array.copy() for name, array in (arrays_of(self.network, "codec") | own).items()}

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray]) -> Codec:
        with torch.random.fork_rng(devices=[]):
            network = Network(*arrays["codec.usual"].shape)
        restore(network, arrays, "codec")
        return cls(network, arrays["codec.centre"], arrays["codec.axes"])


def fit_codec(pictures: Pictures, training: Training) -> Codec:
    """It never trains on the rows of `held_out_mask(len(pictures), training.seed)`, on which the report judges it."""
    rng, held_out = np.random.default_rng([training.seed, 1]), held_out_mask(len(pictures), training.seed)
    sample = pictures[rng.permutation(np.flatnonzero(~held_out))[:MOST_SAMPLED]]
    if (sample == sample[:1]).all():
        raise InputError("The pictures are all the same, so there is nothing to learn. Give pictures that differ.")
    schedule = Schedule(steps=STEPS, rate=RATE, batch=BATCH, most_judged=MOST_JUDGED, auxiliary=True)
    price = 1 / max(NATS, NATS_A_LATENT * (training.latents or 0))

    def build(_: int) -> Compression:
        return Compression(torch.tensor(sample[:1024]) / 255, price, schedule.steps)

    (run,) = train(build, [pictures], held_out, schedule, training, "Learning to draw")
    assert isinstance(run.objective, Compression)
    signals = _signals(run.objective.network, sample)
    return Codec(run.objective.network, signals.mean(0), code_axes(signals, training.latents or 1, rng), run.finished)


def code_axes(signals: np.ndarray, fewest: int, rng: np.random.Generator) -> np.ndarray:
    """The audible principal axes, turned and scaled as one so that every code has variance 1.

    Methods standardise their columns. That would blow up the faintest principal axes; to these codes it does nothing.
    """
    variances, axes = np.linalg.eigh(np.cov(signals.T))
    count = min(max(int((variances > AUDIBLE).sum()), fewest), FEATURES)
    variances, axes = np.maximum(variances[-count:], 1e-12), axes[:, -count:]
    if count > 1:
        correlations = random_correlation.rvs(variances / variances.mean(), random_state=rng, tol=1e-8)
        axes = axes @ np.linalg.eigh(correlations)[1].T
    return axes / np.sqrt(variances.mean())


def _signals(network: Network, pictures: np.ndarray) -> np.ndarray:
    parts = torch.tensor(np.ascontiguousarray(pictures)).split(AT_ONCE)
    return torch.cat([network.encode(part / 255) for part in parts]).numpy().astype(float)
