"""The model for pictures, from training to translation."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from causalrep.core.model import Arrays
from causalrep.core.neural import Training
from causalrep.methods.translation.domains import Domains, some_of_each
from causalrep.methods.translation.objective import PictureModel, divergence
from causalrep.methods.translation.translator import Translator, spans
from causalrep.nn.networks import tensor
from causalrep.nn.trainer import Schedule, train
from causalrep.pictures.images import Pictures, as_bytes

LATENTS, STEPS = 32, 3200
MOST_SUMMARISED = 9000  # pictures whose noise the mixtures are fitted to
MOST_CLUSTERS, ROWS_FOR_A_CLUSTER = 20, 120
# The pictures tell less than this share of an idle component's variance. It is not reported, unless it changes.
IDLE = 0.05


class Mixture(NamedTuple):
    """Where one domain's pictures lie. They fill the prior unevenly, and noise from its gaps draws scribbles."""

    weights: np.ndarray  # (clusters,)
    means: np.ndarray  # (clusters, latents)
    factors: np.ndarray  # (clusters, latents, latents), of the covariances
    doubt: np.ndarray  # (latents,) the variance that a typical picture of the domain leaves open

    @classmethod
    def fitted(cls, means: np.ndarray, variances: np.ndarray, seed: int) -> Mixture:
        clusters = int(np.clip(len(means) // ROWS_FOR_A_CLUSTER, 1, MOST_CLUSTERS))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a rough fit will do
            found = GaussianMixture(clusters, reg_covar=1e-3, max_iter=20, random_state=seed % 2**32).fit(means)
        return cls(found.weights_, found.means_, np.linalg.cholesky(found.covariances_), variances.mean(0))

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        cluster = rng.choice(len(self.weights), count, p=self.weights)
        standard = rng.standard_normal((count, self.means.shape[1]))
        return self.means[cluster] + np.einsum("rij,rj->ri", self.factors[cluster], standard)


class PictureTranslator(Translator):
    network: PictureModel
    shape: np.ndarray  # height, width, channels
    mixtures: list[Mixture]
    shown: np.ndarray  # the components that are reported as latents, the changing ones first

    @property
    def changing(self) -> int:
        return int((self.network.maps.mask > 0).sum())

    def saved(self) -> tuple[Arrays, dict[str, Any]]:
        arrays = {f"network.{name}": array for name, array in self.network.to_arrays().items()}
        for k, mixture in enumerate(self.mixtures):
            arrays |= {f"mixture{k}.{name}": array for name, array in mixture._asdict().items()}
        arrays |= {"shape": self.shape, "shown": self.shown}
        in_order = {name: np.array(array, order="C") for name, array in arrays.items()}  # channels come last in memory
        return in_order, {"env": self.env, "domains": self.domains}

    @classmethod
    def restored(cls, arrays: Mapping[str, np.ndarray], details: Mapping[str, Any]) -> Self:
        """The network needs the pictures' shape, and the mixtures are a list, so neither is restored by its type."""
        domains = details["domains"]
        return cls(
            env=details["env"],
            domains=domains,
            network=PictureModel.from_arrays({name.removeprefix("network."): array for name, array in arrays.items()}),
            shape=arrays["shape"],
            mixtures=[
                Mixture(*(arrays[f"mixture{k}.{name}"] for name in Mixture._fields)) for k in range(len(domains))
            ],
            shown=arrays["shown"],
        )

    def latents(self, x: np.ndarray, source: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        noise, variance = posterior(self.network, x, source)
        if rng is not None:
            noise = noise + np.sqrt(variance) * rng.standard_normal(noise.shape)
        return self.network.maps(tensor(noise), torch.tensor(source)).numpy()[:, self.shown].astype(float)

    def evidence(self, x: np.ndarray) -> np.ndarray:
        pixels, bounds = torch.tensor(x) / 255, []
        for k in range(len(self.mixtures)):
            mean, log_scale = self.network.posterior(pixels, domain := torch.full((len(x),), k))
            bounds.append(-self.network.misfit(pixels, mean, domain) - divergence(mean, log_scale))
        return torch.stack(bounds, 1).numpy()

    def translate(self, x: np.ndarray, source: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._render(*posterior(self.network, x, source), target, rng)

    def reconstruct(self, x: np.ndarray, source: np.ndarray) -> np.ndarray:
        return self._generate(posterior(self.network, x, source)[0], source)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        domains = len(self.mixtures)
        home = rng.integers(domains, size=count)
        noise = np.array([mixture.sample(count, rng) for mixture in self.mixtures])[home, np.arange(count)]
        doubt = np.array([mixture.doubt for mixture in self.mixtures])[home]
        return np.stack([self._render(noise, doubt, np.full(count, k), rng) for k in range(domains)], axis=1)

    def traverse(self, x: np.ndarray, source: np.ndarray, percentiles: list[int]) -> np.ndarray:
        """The most typical picture, with each latent in turn at its percentiles: (latents, percentiles, ...)."""
        z = self.network.maps(tensor(posterior(self.network, x, source)[0]), torch.tensor(source)).numpy()
        typical, steps = z[np.square(z - np.median(z, 0)).sum(1).argmin()], np.percentile(z, percentiles, axis=0)
        return np.array(
            [self._paint(np.where(own, steps, typical)) for own in np.eye(len(typical), dtype=bool)[self.shown]]
        )

    def _render(self, noise: np.ndarray, doubt: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """What a picture leaves open, such as a white digit's hue, is drawn as the target domain has it.

        This is the posterior mean, were the prior centred on that draw.
        """
        typical = np.zeros_like(noise)
        for k in np.unique(target):
            typical[target == k] = self.mixtures[k].sample(int((target == k).sum()), rng)
        return self._generate(noise + doubt * typical, target)

    def _generate(self, noise: np.ndarray, domain: np.ndarray) -> np.ndarray:
        return self._paint(self.network.maps(tensor(noise), torch.tensor(domain)).numpy())

    def _paint(self, z: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [as_bytes(self.network.generator(part).sigmoid().numpy()) for part in tensor(z).split(256)]
        )


def posterior(network: PictureModel, x: Pictures | np.ndarray, source: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance (rows, components) of each picture's noise."""
    parts = [network.posterior(torch.tensor(x[rows]) / 255, torch.tensor(source[rows])) for rows in spans(len(x))]
    mean, log_scale = (torch.cat(part).numpy().astype(float) for part in zip(*parts))
    return mean, np.exp(2 * log_scale).clip(max=1)


def fit_pictures(
    pictures: Pictures, domains: Domains, sparsity: float, training: Training
) -> tuple[list[PictureTranslator], bool]:
    """A translator from each restart, the best first, and whether they all finished."""
    rows, restarts = np.flatnonzero(domains.groups >= 0), training.restarts
    runs = train(
        lambda _: PictureModel(pictures.shape, domains.sizes, training.latents or LATENTS, sparsity),
        [pictures.take(rows), domains.groups[rows]],
        domains.held_out[rows],
        Schedule(steps=STEPS, rate=3e-3, batch=64, starts=restarts, kept=restarts, most_judged=1000),
        training,
    )
    rows = some_of_each(domains, ~domains.held_out, MOST_SUMMARISED, np.random.default_rng(training.seed))
    networks = [run.objective for run in runs if isinstance(run.objective, PictureModel)]
    translators = [_translator(network, pictures, domains, rows, training) for network in networks]
    return translators, all(run.finished for run in runs)


def _translator(
    network: PictureModel, pictures: Pictures, domains: Domains, rows: np.ndarray, training: Training
) -> PictureTranslator:
    groups = domains.groups[rows]
    means, variances = posterior(network, pictures.take(rows), groups)
    mixtures = [Mixture.fitted(means[groups == k], variances[groups == k], training.seed) for k in np.unique(groups)]
    mask, told = network.maps.mask.numpy(), 1 - variances.mean(0)
    order = np.lexsort((-told, -mask))
    is_shown = (mask > 0) | (told >= min(IDLE, told.max())) | bool(training.latents)
    return PictureTranslator(
        env=domains.column,
        domains=domains.names,
        network=network,
        shape=np.array(pictures.shape),
        mixtures=mixtures,
        shown=order[is_shown[order]],
    )
