"""Other packages' methods, each with its own defaults."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causalrep.benchmark.algorithms import Algorithm, Fit
from causalrep.benchmark.answer import Answer, measurements
from causalrep.graph import Edge, Graph, latent_names
from causalrep.provenance import version
from causalrep.result import Identifiability
from causalrep.simulate.scenario import Scenario


def _fast_ica(module: ModuleType, data: pd.DataFrame, options: dict[str, Any], seed: int) -> Answer:
    sources = module.FastICA(options["latents"], random_state=seed).fit_transform(measurements(data, options))
    return Answer(latents=pd.DataFrame(sources, columns=latent_names(sources.shape[1], ())))


def _rlcd(module: ModuleType, data: pd.DataFrame, options: dict[str, Any], seed: int) -> Answer:
    found = module.RLCD(data.to_numpy(), node_names=list(data.columns))
    names, linked = found.all_vars, np.asarray(found.adjacency) != 0
    edges = tuple(Edge(names[i], names[j], directed=False) for i, j in np.argwhere(np.triu(linked | linked.T, 1)))
    return Answer(graph=Graph(tuple(name for name in names if name not in data), tuple(data), edges))


def _gin(module: ModuleType, data: pd.DataFrame, options: dict[str, Any], seed: int) -> Answer:
    """It gives clusters in a causal order, which stand for a latent each with an arrow from every earlier one."""
    clusters = module.GIN(data.to_numpy())[1]
    names = latent_names(len(clusters), data.columns)
    edges = [Edge(name, column) for name, cluster in zip(names, clusters) for column in data.columns[cluster]]
    edges += [Edge(cause, name) for k, name in enumerate(names) for cause in names[:k]]
    return Answer(graph=Graph(tuple(names), tuple(data), tuple(edges)))


def _direct_lingam(module: ModuleType, data: pd.DataFrame, options: dict[str, Any], seed: int) -> Answer:
    weights = module.DirectLiNGAM(random_state=seed).fit(data).adjacency_matrix_
    edges = tuple(Edge(data.columns[parent], data.columns[child]) for child, parent in np.argwhere(weights))
    return Answer(graph=Graph((), tuple(data), edges))


def _causal_icp(module: ModuleType, data: pd.DataFrame, options: dict[str, Any], seed: int) -> Answer:
    """It claims a subset of the parents, or nothing if it rejects every set."""
    table, target = data.drop(columns=options["env"]), options["target"]
    parts = [part.to_numpy() for _, part in table.groupby(data[options["env"]])]
    parents = module.fit(parts, table.columns.get_loc(target)).estimate
    return Answer(
        graph=Graph((), tuple(table), tuple(Edge(table.columns[j], target) for j in parents or ())),
        identifiability=Identifiability("none" if parents is None else "partial", ""),
    )


def _has_latents_behind_one_table(scenario: Scenario) -> bool:
    return scenario.design not in ("target", "unpaired", "mechanisms", "pictures") and "lingam" not in scenario.methods


class Peer(NamedTuple):
    packages: str  # as pip names them, its own first
    module: str
    fit: Callable[[ModuleType, pd.DataFrame, dict[str, Any], int], Answer]
    applies: Callable[[Scenario], bool]

    @property
    def is_installed(self) -> bool:
        return find_spec(self.module.partition(".")[0]) is not None

    def algorithm(self, name: str, time_limit: float) -> Algorithm:
        load, release = partial(_load, self.module, self.fit), version(self.packages.split()[0])
        return Algorithm(name, load, release, time_limit, self.applies, is_told_count=self.fit is _fast_ica)


def _load(module: str, fit: Callable[..., Answer]) -> Fit:
    return partial(fit, import_module(module))


def _beside(method: str) -> Callable[[Scenario], bool]:
    return lambda scenario: method in scenario.methods


PEERS = {
    "FastICA": Peer("scikit-learn", "sklearn.decomposition", _fast_ica, _has_latents_behind_one_table),
    "causal-learn-RLCD": Peer(
        "causal-learn communities", "causallearn.search.HiddenCausal.RLCD", _rlcd, _beside("rlcd")
    ),
    "causal-learn-GIN": Peer("causal-learn", "causallearn.search.HiddenCausal.GIN.GIN", _gin, _beside("gin")),
    "DirectLiNGAM": Peer("lingam", "lingam", _direct_lingam, _beside("lingam")),
    "causalicp": Peer("causalicp", "causalicp", _causal_icp, _beside("icp")),
}
