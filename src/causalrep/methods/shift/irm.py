"""`irm` (Arjovsky et al. 2019): a predictor that no single domain would want to rescale or shift."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import chi2
from torch import Tensor
from torch.nn.functional import one_hot

from causalrep.core.estimate import Estimate
from causalrep.core.neural import Training
from causalrep.graph import Graph
from causalrep.methods.shift.comparison import CLEAR, TWO_DOMAINS, compare
from causalrep.methods.shift.labelled import Labelled
from causalrep.methods.shift.predictor import DECAYS, FromColumns, Predictor, Risk, rate_for, risk
from causalrep.nn.checks import check_finished
from causalrep.nn.networks import tensor
from causalrep.nn.trainer import Schedule, held_out_mask, train
from causalrep.result import Check, Identifiability
from causalrep.study import Study

WEIGHTS = (10.0, 300.0, 10_000.0)
# As in the paper, the penalty starts late: from the first step it would hold the predictor at a constant.
STEPS, UNPENALISED, BATCH = 800, 100, 1024
LEVEL = 0.01  # low, since each weight is tested
# The test of invariance needs more rows than the usual tenth.
JUDGED = 0.25


def gradients(outputs: Tensor, y: Tensor) -> Tensor:
    """Each row's gradient (rows, 1 + outputs) of its loss, in a dummy scale and dummy offsets of the outputs."""
    classes = outputs.shape[1]
    errors = outputs - y[:, None] if classes == 1 else outputs.softmax(1) - one_hot(y, classes)
    return torch.cat([(errors * outputs).sum(1, keepdim=True), errors], dim=1)


def penalty(slopes: Tensor, domain: Tensor, domains: int) -> Tensor:
    """IRMv1: the squared mean gradient of each domain, from products of distinct rows so that it is unbiased."""
    member = one_hot(domain, domains).T.to(slopes.dtype)
    rows = member.sum(1)
    products = (member @ slopes).square().sum(1) - member @ slopes.square().sum(1)
    return (products / (rows - 1).clamp(min=1)).sum() / len(slopes)


class InvariantRisk(Risk):
    steps: Tensor

    def __init__(self, predictor: Predictor, weight: float, domains: int) -> None:
        super().__init__(predictor, DECAYS[0])
        self.weight, self.domains = weight, domains
        self.register_buffer("steps", torch.tensor(0))

    def forward(self, x: Tensor, y: Tensor, *others: Tensor) -> Tensor:
        outputs = self.predictor.network(x)
        loss, unequal = risk(outputs, y), penalty(gradients(outputs, y), others[0], self.domains)
        if not self.training:
            return loss + self.weight * unequal
        self.steps += 1
        return loss + self.ridge() + self.weight * unequal * (self.steps > UNPENALISED)


class Candidate(NamedTuple):
    weight: float
    predictor: Predictor
    predicts: bool  # better than a constant; this and the test are on held-out rows
    excess: float  # χ²/df of the domains' gradients
    p_value: float
    finished: bool


def invariance(slopes: np.ndarray, domain: np.ndarray) -> tuple[float, float]:
    """A score test that the gradients (rows, parameters) have one mean in all domains: χ²/df and its p-value."""
    centred = slopes - slopes.mean(0)
    groups = [centred[domain == k] for k in np.unique(domain)]
    pooled = centred.T @ centred / len(centred)
    # A domain's own covariance, helped by the pooled one where it has few rows.
    prior = 10 * slopes.shape[1]
    covariances = [
        ((rows - rows.mean(0)).T @ (rows - rows.mean(0)) + prior * pooled) / (len(rows) + prior) for rows in groups
    ]
    precisions = [len(rows) * np.linalg.pinv(own, 1e-6, hermitian=True) for rows, own in zip(groups, covariances)]
    means = [rows.mean(0) for rows in groups]
    common = np.linalg.pinv(np.sum(precisions, axis=0), 1e-6) @ np.einsum("kij,kj->i", precisions, means)
    statistic = sum((mean - common) @ precision @ (mean - common) for mean, precision in zip(means, precisions))
    df = max((len(groups) - 1) * np.linalg.matrix_rank(pooled, rtol=1e-6), 1)
    return float(statistic / df), float(chi2.sf(statistic, df))


def candidates(x: np.ndarray, labelled: Labelled, weights: tuple[float, ...], training: Training) -> list[Candidate]:
    known = labelled.known
    x, y, domain = x[known], labelled.target.values[known], labelled.domains.groups[known]
    units = None if labelled.units is None else labelled.units[known]
    classes, held_out = len(labelled.target.classes), held_out_mask(len(y), training.seed, JUDGED, units)

    def build(number: int) -> InvariantRisk:
        return InvariantRisk(Predictor.for_rows(x, y, classes), weights[number], len(labelled.domains.names))

    with torch.random.fork_rng(devices=[]):
        scaling = Predictor.for_rows(x, y, classes)
    examples = [scaling.standardised(x), scaling.coded(y), domain]
    count = len(weights)
    schedule = Schedule(steps=STEPS, rate=rate_for(x.shape[1]) / 2, batch=BATCH, starts=count, kept=count)
    found = []
    for run in train(build, examples, held_out, schedule, training, "Training with the invariance penalty"):
        assert isinstance(run.objective, InvariantRisk)
        predictor, truth = run.objective.predictor, torch.tensor(examples[1][held_out])
        outputs = predictor.network(tensor(examples[0][held_out]))
        test = invariance(gradients(outputs, truth).double().numpy(), domain[held_out])
        gain = risk(_constant(examples[1], classes).expand_as(outputs), truth) - risk(outputs, truth)
        predicts = bool(gain.mean() > CLEAR * gain.std() / len(gain) ** 0.5)
        found.append(Candidate(weights[run.number], predictor, predicts, *test, run.finished))
    return found


def _constant(y: np.ndarray, classes: int) -> Tensor:
    return tensor(np.log(np.bincount(y, minlength=classes) + 0.5)) if classes else torch.zeros(1)


def fit(study: Study, labelled: Labelled, training: Training) -> Estimate[FromColumns]:
    x, target = study.to_array(), labelled.target
    unpenalised, *others = sorted(candidates(x, labelled, (*WEIGHTS, 0.0), training), key=lambda one: one.weight)
    # Accuracy favours spurious features, so it only rules out a predictor that the penalty has flattened.
    best = max(others, key=lambda one: (one.predicts, one.p_value > LEVEL, one.weight))
    variability = check_variability(unpenalised, len(labelled.sources))

    def refit(without: Labelled, rows: np.ndarray) -> np.ndarray:
        return candidates(x, without, (best.weight,), training)[0].predictor.expected(x[rows])

    comparison = compare("irm", study, labelled, refit, training, "The penalty's weight was chosen once.")
    estimate = Estimate(
        graph=Graph((), tuple(study.names), ()),
        identifiability=Identifiability(
            "none",
            "IRM finds no latents. A predictor that is invariant over these domains need not use the target's causes.",
            ["To find the causes, try icarl, or icp if they are among the columns."],
        ),
        checks=(*check_finished(best.finished), check_invariance(best), variability),
        model=FromColumns(predictor=best.predictor, target=target.name, classes=target.classes),
        notes=tuple(labelled.notes),
        details={"penalty_weight": best.weight},
    )
    return comparison.added_to(estimate)


def check_invariance(best: Candidate) -> Check:
    if best.p_value > LEVEL:
        message = f"On held-out rows the predictor is calibrated alike in every domain (p = {best.p_value:.2g})."
        return Check("invariance", "pass", best.excess, message)
    message = (
        f"No weight of the penalty made the predictor invariant (χ²/df {best.excess:.1f}): a new domain may break it."
    )
    return Check("invariance", "fail", best.excess, message)


def check_variability(unpenalised: Candidate, sources: int) -> Check:
    """The penalty can only remove what makes a predictor trained without it differ between the domains."""
    seen = f"χ²/df {unpenalised.excess:.1f}, p = {unpenalised.p_value:.2g}"
    if unpenalised.p_value > LEVEL:
        message = (
            f"Without the penalty the predictor is invariant already ({seen}), so these domains cannot expose a "
            "spurious feature: add domains that differ more."
        )
        return Check("variability", "fail", unpenalised.excess, message)
    if sources == 2:
        return Check("variability", "warn", unpenalised.excess, TWO_DOMAINS)
    message = f"Without the penalty the predictor differs between the {sources} labelled domains ({seen})."
    return Check("variability", "pass", unpenalised.excess, message)
