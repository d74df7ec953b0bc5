"""linear-adaptation on real data, each domain in turn unlabelled, beside source-only models and its own ablations.

    python benchmarks/imsda.py FILE.npz [FILE.npz ...]

A file has the arrays X, y and domain. The method's rows come from the function that `causalrep.discover` calls
for such data; `--discover` calls that too, which takes a further fit for each labelled domain.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import causalrep
from causalrep.core.neural import Training
from causalrep.methods.shift.imsda.linear import fit_head
from causalrep.methods.shift.imsda.views import views_of
from causalrep.methods.shift.labelled import Labelled
from causalrep.methods.shift.predictor import fit_predictor
from causalrep.study.design.environments import Environments
from causalrep.study.design.target import Target

ABLATIONS = {
    "linear-adaptation without either": {"with_split": False, "with_self_training": False},
    "linear-adaptation without self-training": {"with_self_training": False},
    "linear-adaptation without the split": {"with_split": False},
    "linear-adaptation": {},
}


def predictions(
    x: np.ndarray, coordinates: list[np.ndarray], labelled: Labelled, seed: int, alone: bool
) -> Iterator[tuple[str, np.ndarray]]:
    if not alone:
        yield from baselines(x, labelled, seed)
    for name, switches in ABLATIONS.items():
        if not (alone and switches):
            view, adapted = fit_head(coordinates, labelled, seed, **switches)
            shifts = adapted.split.shifts[labelled.domains.groups[~labelled.known]]
            yield name, adapted.outputs(coordinates[view][~labelled.known], shifts).argmax(1)


def baselines(x: np.ndarray, labelled: Labelled, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    known, y = labelled.known, labelled.target.values
    rooted = views_of(x[known], None, seed)[-1].coordinates(x)
    for name, model, columns in (
        ("logistic regression", make_pipeline(StandardScaler(), LogisticRegression(max_iter=300)), x),
        ("SVM", make_pipeline(StandardScaler(), SVC(C=10)), x),
        ("SVM on the raw columns", SVC(C=10), x),
        ("SVM on the sources' square-root axes", SVC(C=10), rooted),
    ):
        yield name, model.fit(columns[known], y[known]).predict(columns[~known])
    yield "pooled", fit_predictor(x, labelled.target, Training(seed=seed, jobs=1)).expected(x[~known]).argmax(1)


def accuracies(path: Path, seed: int, discover: bool, alone: bool) -> pd.DataFrame:
    data = np.load(path)
    x, y = data["X"].astype(float), np.unique(data["y"], return_inverse=True)[1]
    groups, names = pd.factorize(data["domain"].astype(str))
    coordinates, table = [view.coordinates(x) for view in views_of(x, None, seed)], {}
    for k, name in enumerate(names):
        target = Target("y", "classes", np.where(groups == k, np.nan, y), list(range(y.max() + 1)))
        found = dict(
            predictions(x, coordinates, Labelled(target, Environments(list(names), groups, [], []), []), seed, alone)
        )
        if discover:
            frame = pd.DataFrame(x).add_prefix("x").assign(y=target.values, domain=names[groups])
            result = causalrep.discover(frame, env="domain", target="y", seed=seed)
            found["discover"] = result.predictions["y"].to_numpy()[groups == k]
        table[name] = {model: 100 * (labels == y[groups == k]).mean() for model, labels in found.items()}
    return pd.DataFrame(table).assign(mean=lambda frame: frame.mean(axis=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--discover", action="store_true")
    parser.add_argument("--alone", action="store_true", help="no baselines and no ablations")
    arguments = parser.parse_args()
    for file in arguments.files:
        figures = accuracies(file, arguments.seed, arguments.discover, arguments.alone).map("{:.1f}".format)
        print_table(figures.reset_index(names=f"{file.parent.name}/{file.name}"))
