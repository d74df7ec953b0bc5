"""The route for columns that no few latents explain: linear latents, a shift for each domain, and self-training."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from causalrep.core.estimate import Estimate
from causalrep.graph import Graph, latent_names
from causalrep.methods.declaration import Options
from causalrep.methods.shift.comparison import compare
from causalrep.methods.shift.imsda.adaptation import Adapted, adapt, expected, one_hot, transfer
from causalrep.methods.shift.imsda.placing import whereabouts
from causalrep.methods.shift.imsda.split import Classes, Split, fit_classes, split_by
from causalrep.methods.shift.imsda.verdict import judge
from causalrep.methods.shift.imsda.views import MOST_ROWS, View
from causalrep.methods.shift.kernel import Kernel
from causalrep.methods.shift.labelled import Labelled
from causalrep.progress import report
from causalrep.result.strongest import strongest_columns
from causalrep.study import Study
from causalrep.study.design.environments import Environments

TINY = 1e-300


class LinearHead(NamedTuple):
    adapted: Adapted
    power: float  # of the chances, which calibrates them

    @classmethod
    def of(cls, model: dict[str, np.ndarray]) -> LinearHead:
        return cls(Adapted(_read(Classes, model), _read(Split, model), _read(Kernel, model)), model["power"].item())

    def known_map(self, domain: int) -> np.ndarray:
        return self.adapted.split.shifts[domain]

    def new_map(self, latents: np.ndarray) -> np.ndarray:
        split = self.adapted.split
        changing = split.unmixing[:, : split.changing]
        return self.adapted.classes.shift_of(self._coordinates(latents), changing @ split.directions) @ changing

    def expected(self, latents: np.ndarray, domain_map: np.ndarray) -> np.ndarray:
        chances = expected(self.adapted, self._coordinates(latents), domain_map)
        return chances if chances.shape[1] == 1 else softmax(self.power * np.log(chances + TINY), 1)

    def _coordinates(self, latents: np.ndarray) -> np.ndarray:
        return latents @ np.linalg.inv(self.adapted.split.unmixing)


def fit_head(coordinates: list[np.ndarray], labelled: Labelled, seed: int, **switches: bool) -> tuple[int, Adapted]:
    """Which of the views' `coordinates` carries over best between the labelled domains, and the predictor on it."""
    rows = _fitted_rows(coordinates[0], labelled.domains.groups, seed, labelled.known)
    target, groups = labelled.target._replace(values=labelled.target.values[rows]), labelled.domains.groups[rows]
    best = int(np.argmax([transfer(z[rows], target, groups) for z in coordinates]))
    return best, adapt(coordinates[best][rows], target, groups, len(labelled.domains.names), seed, **switches)


def fit(
    study: Study, x: np.ndarray, views: list[View], domains: Environments, labelled: Labelled | None, options: Options
) -> Estimate:
    coordinates, count = [view.coordinates(x) for view in views], len(domains.names)
    rows = _fitted_rows(coordinates[0], domains.groups, options.seed)
    groups, checks, panels, details = domains.groups[rows], [], [], dict[str, Any](route="linear")
    if labelled:
        report("Adapting to the domains")
        best, adapted = fit_head(coordinates, labelled, options.seed)
        z, split, tried = coordinates[best][rows], adapted.split, []

        def refit(without: Labelled, hidden: np.ndarray) -> np.ndarray:
            report("Holding out a domain")
            view, other = fit_head(coordinates, without, options.seed)
            own = coordinates[view][hidden]
            outputs = expected(other, np.nan_to_num(own), other.split.shifts[domains.groups[hidden]])
            tried.append((outputs, labelled.target.values[hidden]))
            return np.where(np.isnan(own[:, :1]), np.nan, outputs)

        held_out = compare(study, labelled, refit, options, "Its rows were adapted to, without their labels.")
        checks, panels, details = [held_out.check], [*held_out.panels], details | held_out.details
        model = _arrays(*adapted) | {"power": np.array(_power(tried) if tried and labelled.target.classes else 1.0)}
        model |= whereabouts(z @ split.unmixing[:, : split.changing], groups, labelled.sources, count)
        noise = z - _classes_of(z, adapted, labelled, rows) @ adapted.classes.means
    else:
        best, z = 0, coordinates[0][rows]
        split = split_by(*fit_classes(z, np.ones((len(z), 1)), groups, count), np.bincount(groups, minlength=count))
        model, noise = _arrays(split), z
    view, names = views[best], latent_names(z.shape[1], [*study.names, *study.left_out, *study.design, *domains.names])
    verdict = judge(noise @ split.unmixing, groups, names, split.changing, domains.names, is_linear=True)
    loadings = view.axes @ np.linalg.inv(split.unmixing).T
    return Estimate(
        graph=Graph(tuple(names), tuple(study.names), ()),
        identifiability=verdict.claim,
        checks=(*verdict.checks, *checks),
        arrays=model | _arrays(view) | verdict.model | {"loadings": loadings},
        blocks=verdict.blocks,
        strongest=dict(zip(names, strongest_columns(loadings, np.ones(len(loadings)), study.names))),
        notes=_notes(view, x),
        panels=(*panels, *verdict.panels),
        details=details | {"tamed": view.is_tamed},
        scores=coordinates[best] @ split.unmixing,
    )


def transform(estimate: Estimate, study: Study) -> np.ndarray:
    view, split = _read(View, estimate.arrays), _read(Split, estimate.arrays)
    return np.vstack([view.coordinates(chunk.values) for chunk in study.chunks()]) @ split.unmixing


def _fitted_rows(z: np.ndarray, groups: np.ndarray, seed: int, known: np.ndarray | None = None) -> np.ndarray:
    """Past `MOST_ROWS`, each domain gives at most an equal part, its labelled rows first."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero((groups >= 0) & ~np.isnan(z).any(1)))
    if len(rows) > MOST_ROWS:
        rows = rows if known is None else rows[np.argsort(~known[rows], kind="stable")]
        present = np.unique(groups[rows])
        rows = np.concatenate([rows[groups[rows] == k][: max(MOST_ROWS // len(present), 50)] for k in present])
    return np.sort(rows)


def _classes_of(z: np.ndarray, adapted: Adapted, labelled: Labelled, rows: np.ndarray) -> np.ndarray:
    """One-hot (rows, classes or bands): the label, or else the likeliest."""
    given, shifts = one_hot(labelled.target)[rows], adapted.split.shifts[labelled.domains.groups[rows]]
    guessed = adapted.classes.evidence(z - shifts @ adapted.split.directions).argmax(1)
    return np.eye(given.shape[1])[np.where(given.any(1), given.argmax(1), guessed)]


def _power(tried: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """The power of the chances under which the held-out domains' labels are likeliest."""
    chances, y = (np.concatenate(part) for part in zip(*tried))
    seen = chances[np.arange(len(y)), y.astype(int)] > 0  # else no other domain has the class
    logits, own = np.log(chances[seen] + TINY), (np.arange(seen.sum()), y[seen].astype(int))
    return float(minimize_scalar(lambda power: -log_softmax(power * logits, 1)[own].sum(), bounds=(0.05, 3)).x)


def _notes(view: View, x: np.ndarray) -> tuple[str, ...]:
    notes = [
        f"The columns are not a mixture of a few latents, so the latents are linear: {view.axes.shape[1]} principal "
        "axes, split into those that the domains shift and the rest."
    ]
    if view.is_tamed:
        notes.append(
            "The columns' signed square roots were used, with each row scaled to one size: they predict better."
        )
    if gaps := int(np.isnan(x).any(1).sum()):
        notes.append(f"In rows with gaps ({gaps:,}), a gap counts as its column's mean.")
    return tuple(notes)


def _arrays(*parts: Any) -> dict[str, np.ndarray]:
    return {f"{type(part).__name__.lower()}.{name}": array for part in parts for name, array in part._asdict().items()}


def _read(kind: Any, model: dict[str, np.ndarray]) -> Any:
    return kind(*(model[f"{kind.__name__.lower()}.{name}"] for name in kind._fields))
