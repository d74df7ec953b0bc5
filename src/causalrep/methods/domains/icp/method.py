"""`icp` from end to end: test every set of predictors for invariance, and intersect those accepted."""

from __future__ import annotations

import numpy as np
import pandas as pd

from causalrep.core.estimate import Estimate
from causalrep.errors import InputError
from causalrep.graph import Edge, Graph
from causalrep.methods.declaration import Options
from causalrep.methods.domains.icp import linear, logistic, nonlinear, panels, prediction, screening, verdict
from causalrep.methods.domains.icp.accepted import Accepted
from causalrep.methods.domains.icp.sample import complete_sample
from causalrep.progress import report
from causalrep.study import Study
from causalrep.study.design.environments import environments
from causalrep.study.design.target import read_target

MOST_NONLINEAR_ROWS = 100_000
ROWS_AT_ONCE = 20_000


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    if options.nonlinear and study.rows > MOST_NONLINEAR_ROWS:
        raise InputError(f"icp takes at most {MOST_NONLINEAR_ROWS:,} rows with --nonlinear. Give a random sample.")
    target, envs = read_target(study), environments(study, with_control=False)
    everything, notes = complete_sample(study, target, envs)
    most = screening.capacity(everything, options.nonlinear)
    searched = screening.screen(
        everything, min(most, len(like.details["searched"])) if like else most, options.nonlinear
    )
    screening.refuse_exact_relations(everything, searched, target.name)
    sample = everything.select(searched)

    report(f"Testing {2 ** len(searched):,} sets of predictors")
    test = nonlinear if options.nonlinear else logistic if sample.binary else linear
    accepted = Accepted(sample, test.invariance(sample))

    checks = tuple(verdict.checks(accepted, everything, target.name))
    used, how = prediction.choose_predictors(accepted)
    details = panels.details(accepted)
    if sample.binary:
        notes.append(f"The target {target.name} is binary: effects are on the chance of {target.classes[1]}.")
    return Estimate(
        graph=Graph((), (*study.names, target.name), _edges(accepted, target.name)),
        identifiability=verdict.claim(accepted, checks, target.name),
        checks=checks,
        arrays=prediction.regress(sample.select(used), options.nonlinear),
        unplaced=verdict.unplaced(accepted, study.names),
        notes=(*envs.notes, *notes, how),
        panels=panels.panels(details, target.name, sample.binary),
        details={"target": target.name, "classes": target.classes, "predicted_from": accepted.named(used), **details},
    )


def _edges(accepted: Accepted, target: str) -> tuple[Edge, ...]:
    weights = accepted.weights()
    return tuple(
        Edge(accepted.sample.names[j], target, weight=None if weights is None else float(weights[j]))
        for j in np.flatnonzero(accepted.parents)
    )


def predict(estimate: Estimate, study: Study) -> pd.DataFrame:
    """The target's expected value or, if binary, its likelier class and the chance of the second class."""
    name, classes = estimate.details["target"], estimate.details["classes"]
    used = [study.names.index(column) for column in estimate.details["predicted_from"]]
    parts = (chunk.values[:, used] for chunk in study.chunks(ROWS_AT_ONCE))
    expected = np.concatenate([prediction.expected(estimate.arrays, part, bool(classes)) for part in parts])
    if not classes:
        return pd.DataFrame({name: expected})
    return pd.DataFrame({name: np.array(classes)[(expected > 0.5).astype(int)], f"P({name}={classes[1]})": expected})
