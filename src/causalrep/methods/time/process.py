"""What `tdrl` and `leap` share: learn a latent process of some form, read its graph, and judge it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.methods.declaration import Options
from causalrep.methods.time.forecast import forecast_arrays
from causalrep.methods.time.lagged import Lagged, read_lagged
from causalrep.methods.time.panels import panels_of
from causalrep.methods.time.sample import read_sample
from causalrep.methods.time.transitions import Form, Transitions, linear_start
from causalrep.methods.time.verdict import judge, noises_of
from causalrep.nn import Task, learn
from causalrep.nn.latents import name_latents
from causalrep.study import Study

BLOCKS = (
    "Blocks: fixed latents follow the same dynamics in every regime, changing ones do not, and observation ones "
    "change their distribution with no effect of the past."
)


def fit_process(study: Study, options: Options, form: Form) -> Estimate:
    sample = read_sample(study, options)
    task = Task(
        prior=partial(Transitions, form, sample.lags, max(len(sample.labels), 1), windows=len(sample.windows)),
        examples=sample.windows,
        side=(sample.regimes,),
        explained=sample.lags,
        held_out=sample.held_out,
        start=partial(linear_start, sample.windows[~sample.held_out], options.seed),
        starts=3,
    )
    learnt = learn(study, options, task)
    prior, shown = learnt.prior, name_latents(learnt, study, options, taken=sample.labels)
    assert isinstance(prior, Transitions)
    lagged = read_lagged(shown, prior, learnt.latents, sample, options)
    noises = noises_of(prior, learnt.latents, sample)
    claim, checks = judge(shown, lagged, noises, sample, form)
    edges, (panels, drawn) = lagged.edges(shown.names, weighted=form.is_linear), panels_of(shown, lagged, sample)
    longest = max((edge.lag for edge in edges), default=0)
    lags = f"Lags up to {sample.lags} were tried" + (f", and the longest needed is {longest}." if longest else ".")
    process = {
        "form": list(form),
        "lags": sample.lags,
        "columns": sample.columns,
        "regimes": sample.labels,
        "pace": list(sample.timeline.pace),
    }
    return replace(shown, finished=shown.finished and lagged.finished).estimate(
        claim,
        checks,
        edges,
        drawn | forecast_arrays(shown, prior, learnt.latents, noises.standard, sample.windows),
        panels,
        [*sample.notes, lags, *[BLOCKS] * form.dynamics_change],
        blocks=_blocks(shown.names, lagged) if form.dynamics_change else {},
        details={"lag": longest, "process": process},
    )


def _blocks(names: list[str], lagged: Lagged) -> dict[str, list[str]]:
    kinds = np.where(lagged.by_regime, np.where(lagged.parents.any(1), "changing", "observation"), "fixed")
    return {
        kind: [name for name, own in zip(names, kinds) if own == kind]
        for kind in ("fixed", "changing", "observation")
        if kind in kinds
    }
