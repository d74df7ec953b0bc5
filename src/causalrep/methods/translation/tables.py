"""The model for columns: a flow under domain-wise monotone maps, by its exact likelihood."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from causalrep.core.model import stored
from causalrep.core.neural import Training
from causalrep.methods.shift.imsda.checks import dependence
from causalrep.methods.shift.imsda.flow import SCORES, knots_of, mapped
from causalrep.methods.shift.imsda.prior import DomainMaps
from causalrep.methods.translation.domains import Domains
from causalrep.methods.translation.translator import Translator
from causalrep.nn import FittedFlow, Task, learn
from causalrep.nn.latents import NamedLatents, name_latents
from causalrep.nn.representation import Representation
from causalrep.study import Column, Study

NATS = 0.2  # the price, for each row, of a changing latent at sparsity 1
STEPS = 2400  # for five latents; a block needs fewer than single latents do


class TableTranslator(Translator):
    representation: Representation = stored("")
    knots: np.ndarray  # (domains, scores, latents): the latents' quantiles, which are the same for invariant ones
    count: np.ndarray = stored("changing")  # (1,)

    @property
    def changing(self) -> int:
        return int(self.count[0])

    def coordinates(self, x: np.ndarray) -> np.ndarray:
        return self.representation.axes.coordinates(Study((Column("x"),) * x.shape[1], len(x), x))

    def latents(self, x: np.ndarray, source: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        return self.representation.encode(self.coordinates(x))

    def evidence(self, x: np.ndarray) -> np.ndarray:
        z = self.representation.encode(self.coordinates(x))[:, : self.changing]
        return np.column_stack([log_density(z, knots[:, : self.changing]) for knots in self.knots])

    def translate(self, x: np.ndarray, source: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each row keeps what the decoder does not explain of it, and its gaps."""
        before = self.latents(x, source)
        after, knots = before.copy(), self.knots[:, :, : self.changing]
        for a, b in np.unique(np.column_stack([source, target]), axis=0):
            rows = (source == a) & (target == b)
            after[rows] = unmapped(mapped(before[rows], knots[a]), knots[b])
        return x + self.representation.decode(after) - self.representation.decode(before)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        noise = rng.standard_normal((count, self.knots.shape[2]))
        return np.stack([self.representation.decode(unmapped(noise, knots)) for knots in self.knots], axis=1)


def unmapped(noise: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The paper's f_u on the leading latents, one for each column of `knots`; the inverse of `mapped`."""
    latents = noise.copy()
    for k, own in enumerate(knots.T):
        beyond = (noise[:, k] - noise[:, k].clip(SCORES[0], SCORES[-1])) * np.ptp(own) / np.ptp(SCORES)
        latents[:, k] = np.interp(noise[:, k], SCORES, own) + beyond
    return latents


def log_density(latents: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Slopes are taken over a stretch of the map, which smooths its corners."""
    noise, stretch = mapped(latents, knots), SCORES[1] - SCORES[0]
    slopes = (unmapped(noise + stretch, knots) - unmapped(noise - stretch, knots)) / (2 * stretch)
    return -(noise**2 / 2 + np.log(slopes)).sum(1)


def fit_table(
    study: Study, domains: Domains, sparsity: float, training: Training
) -> tuple[TableTranslator, NamedLatents]:
    rows, price = np.flatnonzero(domains.groups >= 0), NATS * sparsity
    groups = domains.groups[rows]
    prior = partial(DomainMaps, len(domains.names), price=price)
    learnt = learn(
        study,
        training,
        Task(
            prior=prior, examples=rows[:, None], side=(groups,), held_out=domains.held_out[rows], steps=STEPS, starts=2
        ),
    )
    change = np.array([dependence(latent, groups) for latent in learnt.latents[rows].T])
    changes = change >= price
    order = np.argsort(-change, kind="stable").tolist()
    shown = name_latents(_with_block_aligned(learnt, rows, ~changes), study, training, order, domains.names)
    latents, changing = shown.learnt.latents[rows], int(changes.sum())
    knots = np.array([knots_of(latents[groups == k]) for k in range(len(domains.names))])
    knots[:, :, changing:] = knots_of(latents[:, changing:])
    translator = TableTranslator(
        env=domains.column,
        domains=domains.names,
        representation=shown.representation,
        knots=knots,
        count=np.array([changing]),
    )
    return translator, shown


def _with_block_aligned(learnt: FittedFlow, rows: np.ndarray, invariant: np.ndarray) -> FittedFlow:
    """Turning the invariant block changes no translation, so restarts are compared apart from that."""
    other_runs = [other_run.copy() for other_run in learnt.other_runs]
    for other_run in other_runs:
        block = np.column_stack([other_run[:, invariant], np.ones(len(other_run))])
        other_run[:, invariant] = block @ np.linalg.lstsq(block[rows], learnt.latents[rows][:, invariant])[0]
    return replace(learnt, other_runs=other_runs)
