"""Linear models on a given graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd

from causalrep.graph import Graph

Noise = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]  # draws of mean 0 and variance 1


def gaussian(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.standard_normal(shape)


def skewed(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return (rng.standard_exponential(shape) - 1) * rng.choice([-1, 1], shape[1])


def uniform(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.uniform(-np.sqrt(3), np.sqrt(3), shape)


def heavy_tailed(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.laplace(scale=np.sqrt(0.5), size=shape)


@dataclass(frozen=True)
class LinearModel:
    """Variables of variance one, so that scale gives no hint of the causal order.

    >>> from causalrep.simulate import measurement_graph
    >>> rng = np.random.default_rng(0)
    >>> LinearModel.random(rng, measurement_graph(rng, latents=2, items=3, density=1)).sample(rng, 100).shape
    (100, 6)
    """

    graph: Graph
    weights: pd.DataFrame  # [child, parent], over columns and latents
    effects: pd.DataFrame  # [variable, noise]

    @classmethod
    def random(cls, rng: np.random.Generator, graph: Graph, explained: tuple[float, float] = (0.4, 0.7)) -> LinearModel:
        """Return a model on this DAG, in which parents explain a share of each variance drawn from `explained`."""
        names = [*graph.columns, *graph.latents]
        place = {name: j for j, name in enumerate(names)}
        dag = nx.DiGraph([(place[edge.source], place[edge.target]) for edge in graph])
        weights, effects = np.zeros((len(names), len(names))), np.eye(len(names))
        siblings: dict[tuple[int, ...], list[np.ndarray]] = defaultdict(list)
        for child in nx.topological_sort(dag):
            if parents := sorted(dag.predecessors(child)):
                raw = _distinct_weights(rng, len(parents), siblings[tuple(parents)])
                siblings[tuple(parents)].append(raw / np.linalg.norm(raw))
                share = rng.uniform(*explained)
                weights[child, parents] = raw * np.sqrt(share) / np.linalg.norm(raw @ effects[parents])
                effects[child] = weights[child] @ effects + np.sqrt(1 - share) * effects[child]
        return cls(graph, pd.DataFrame(weights, names, names), pd.DataFrame(effects, names, names))

    def covariance(self) -> pd.DataFrame:
        """Return the population covariance (columns, columns)."""
        measured = self.effects.loc[list(self.graph.columns)]
        return measured @ measured.T

    def sample(
        self, rng: np.random.Generator, rows: int, noise: Noise = gaussian, latents: bool = False
    ) -> pd.DataFrame:
        """Return a table (rows, columns), followed by the latents if asked. `noise` draws from (rng, shape)."""
        wanted = self.effects if latents else self.effects.loc[list(self.graph.columns)]
        return pd.DataFrame(noise(rng, (rows, len(self.effects))) @ wanted.to_numpy().T, columns=wanted.index)


def _distinct_weights(rng: np.random.Generator, parents: int, siblings: list[np.ndarray]) -> np.ndarray:
    """Weights far from collinear with those of any few siblings, as rank faithfulness asks of a finite sample."""
    draws = rng.uniform(0.4, 1.6, (30, parents)) * rng.choice([-1, 1], (30, parents))
    if parents == 1:
        return draws[0]
    groups = list(combinations(siblings[-8:], min(parents - 1, len(siblings))))

    def margin(draw: np.ndarray) -> float:
        return min(np.linalg.svd([*group, draw / np.linalg.norm(draw)], compute_uv=False)[-1] for group in groups)

    return max(draws, key=margin)


def as_items(rng: np.random.Generator, table: pd.DataFrame, levels: int = 5, skipped: float = 0.0) -> pd.DataFrame:
    """Return standard normal columns cut unevenly into answers 1 to `levels`, with the share `skipped` as NaN."""

    def cut(column: pd.Series) -> np.ndarray:
        cuts = (
            rng.uniform(-0.7, 0.7) + np.cumsum(gaps := rng.uniform(0.5, 1.0, levels - 1)) - (gaps.sum() + gaps[0]) / 2
        )
        return np.where(rng.random(len(column)) < skipped, np.nan, np.searchsorted(cuts, column) + 1.0)

    return table.apply(cut)
