"""The few directions that the target acts on, added one by one until the target is invariant given the rest."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import null_space
from torch import Tensor
from torch.nn.functional import cross_entropy

from causalrep.methods.shift.icarl.blocks.levels import sharpened
from causalrep.methods.shift.icarl.causes import ERRORS, MOST_ROWS, is_level, searched
from causalrep.methods.shift.icarl.invariance import Invariance, Sample, invariance

MOST_EFFECTS = 8
PATIENCE = 2  # further effects that are tried without a clear gain
# An effect that drifts little in the training domains may still reverse in a new one. So the search goes on below the
# drift that the verdict calls negligible, down to this.
FAINT_DRIFT = 0.05
STARTS, ITERATIONS, CLUSTERED_ROWS = 3, 60, 4000


class Split(NamedTuple):
    """Filters (coordinates, latents): the latents are the coordinates times these."""

    causes: np.ndarray
    effects: np.ndarray
    levels: np.ndarray  # (effects,) how many each takes; 0 for a continuous one
    figures: Invariance  # given the causes


def splits(sample: Sample, seed: int = 0) -> list[Split]:
    """Those with no effect, one, two and so on, up to the first invariant one."""
    sample = sample.at_most(MOST_ROWS, seed)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(noises_of(sample).T)))
    whitener = axes / np.sqrt(np.maximum(variances, 1e-9 * variances[-1]))
    # In these coordinates, what is independent given domain and target is at right angles.
    white = sample._replace(latents=(sample.latents - sample.latents.mean(0)) @ whitener)
    tested, model = searched(white, seed), _CausalLikelihood(white)

    def split(effects: np.ndarray, levels: np.ndarray) -> Split:
        causes = _complement(effects)
        z = tested.latents @ causes
        figures = invariance(tested._replace(latents=z / z.std(0)), tuple(range(z.shape[1])))
        return Split(whitener @ causes, whitener @ effects, levels, figures)

    effects = np.empty((len(whitener), 0))
    found = [split(effects, np.zeros(0, int))]
    while found[-1].figures.bound(-ERRORS) > FAINT_DRIFT and len(found) <= min(MOST_EFFECTS, len(whitener) - 1):
        fits = [model.refined(np.column_stack([effects, start])) for start in _changing(white, _complement(effects))]
        effects = min(fits, key=lambda fit: fit[0])[1]
        found.append(split(effects, np.zeros(len(found), int)))
        sharp, levels = sharpened(white.at_most(CLUSTERED_ROWS, seed), effects)
        if levels.any() and is_level((own := split(sharp, levels)).figures, found[-1].figures):
            found[-1] = own
        if len(chosen(found).levels) + PATIENCE < len(found):
            break
    return found


def chosen(found: list[Split]) -> Split:
    """The fewest effects whose drift is within sampling error of the least."""
    least = min((split.figures for split in found), key=lambda figures: figures.square)
    return next(
        own for own in found if own.figures.square - least.square <= ERRORS * np.hypot(own.figures.error, least.error)
    )


def marks_of(sample: Sample) -> np.ndarray:
    """A constant, then the classes but one or the continuous target."""
    marks = sample.y[:, None] == np.unique(sample.y)[1:] if sample.has_classes else sample.y[:, None]
    return np.column_stack([np.ones(len(marks)), marks - marks.mean(0)])


def noises_of(sample: Sample) -> np.ndarray:
    """The latents less what the target explains in each domain."""
    noises, marks = np.zeros(sample.latents.shape), marks_of(sample)
    for domain in np.unique(sample.domains):
        z, own = (part[sample.domains == domain] for part in (sample.latents, marks))
        noises[sample.domains == domain] = z - own @ np.linalg.lstsq(own, z)[0]
    return noises


def _complement(directions: np.ndarray) -> np.ndarray:
    return null_space(directions.T) if directions.size else np.eye(len(directions))


def _changing(sample: Sample, among: np.ndarray) -> list[np.ndarray]:
    """Starts: where domains differ most in how the latents go with the target, with its residual, and in their mean."""
    z, marks = sample.latents @ among, marks_of(sample)
    left, residuals = (
        a - b @ np.linalg.lstsq(b, a)[0] for a, b in ((z, marks), (marks[:, 1:], np.hstack([marks[:, :1], z])))
    )
    own, starts = [sample.domains == domain for domain in np.unique(sample.domains)], []
    for a, b, count in ((marks[:, 1:], left, STARTS), (residuals, z, STARTS), (marks[:, :1], left, 1)):
        changes = np.vstack([a[rows].T @ b[rows] / np.sqrt(rows.sum()) for rows in own])
        starts += list(np.linalg.svd(changes, full_matrices=False)[2][: min(count, (len(own) - 1) * a.shape[1])])
    return [among @ start for start in starts]


class _CausalLikelihood:
    """p(causes | domain) p(target | causes) p(effects | target, domain), with Gaussian blocks and linear mechanisms."""

    def __init__(self, sample: Sample) -> None:
        sizes = np.unique(sample.domains, return_counts=True)[1]
        self.sample, self.shares = sample, torch.tensor(sizes / sizes.sum())
        self.spreads = [_covariances(values, sample.domains) for values in (sample.latents, noises_of(sample))]
        self.z = torch.tensor(sample.latents)
        self.y = torch.tensor(np.unique(sample.y, return_inverse=True)[1] if sample.has_classes else sample.y)

    def refined(self, effects: np.ndarray) -> tuple[float, np.ndarray]:
        """From a start, the loss in nats a row and the effects' directions, at right angles to each other."""
        sizes, outputs = [len(effects) - effects.shape[1], effects.shape[1]], marks_of(self.sample).shape[1] - 1
        filters = torch.tensor(np.hstack([_complement(effects), effects]), requires_grad=True)
        slopes = torch.zeros(sizes[0] + 1, outputs, dtype=torch.float64, requires_grad=True)
        optimiser = torch.optim.LBFGS(
            [filters, slopes], max_iter=ITERATIONS, history_size=8, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            optimiser.zero_grad()
            blocks = filters.split(sizes, dim=1)
            volumes = (self.shares @ (own.T @ spread @ own).logdet() for own, spread in zip(blocks, self.spreads))
            value = self._of_target(self.z @ (blocks[0] @ slopes[1:]) + slopes[0]) - filters.slogdet()[1]
            (value := value + sum(volumes) / 2).backward()
            return value

        optimiser.step(loss)
        return float(loss().detach()), np.linalg.qr(filters.detach().numpy()[:, sizes[0] :])[0]

    def _of_target(self, signal: Tensor) -> Tensor:
        if self.sample.has_classes:
            return cross_entropy(torch.nn.functional.pad(signal, (1, 0)), self.y)
        return ((signal[:, 0] - self.y).square().mean() + 1e-12).log() / 2


def _covariances(values: np.ndarray, domains: np.ndarray) -> Tensor:
    """Each domain's, with a row of the pooled one for each coordinate, so that a small domain has full rank."""
    parts = [values[domains == domain] for domain in np.unique(domains)]
    sums = np.stack([(part - part.mean(0)).T @ (part - part.mean(0)) for part in parts])
    borrowed, rows = values.shape[1], np.array([len(part) for part in parts])
    return torch.tensor((sums + borrowed * sums.sum(0) / len(values)) / (rows + borrowed)[:, None, None])
