"""A scenario draws data sets, each with the options to fit it and its truth."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from causalrep.graph import Edge, Graph

Broken = Literal["noise", "nonlinearity", "missing intervention", "hidden confounder", "other"]


@dataclass(frozen=True, eq=False)
class Truth:
    """What made the data. Where the graph has arrows into columns, a latent is known by them, and not by its values."""

    graph: Graph
    latents: pd.DataFrame | None = None  # one row for each row of the data, and the graph's latents as columns
    targets: dict[str, list[str]] = field(default_factory=dict)  # environment -> the latents that it acts on
    blocks: dict[str, list[str]] = field(default_factory=dict)  # only those that the design can identify
    # Under measurement noise, the correlation with each latent that the best function of the columns reaches.
    attainable: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, values: np.ndarray, parents: np.ndarray | None = None, **more: Any) -> Truth:
        """Latents H1, H2, ... from their values (rows, latents) and weights [child, parent] or [lag, child, parent].

        >>> [str(edge) for edge in Truth.of(np.zeros((5, 2)), np.array([[0, 0], [0.5, 0]])).graph]
        ['H1 -> H2']
        """
        names = [f"H{k + 1}" for k in range(values.shape[1])]
        places = [] if parents is None else np.argwhere(parents).tolist()
        edges = tuple(Edge(names[at[-1]], names[at[-2]], lag=at[0] + 1 if len(at) == 3 else 0) for at in places)
        return cls(Graph(tuple(names), (), edges), pd.DataFrame(values, columns=names), **more)


class Case(NamedTuple):
    """One data set: `causalrep.discover(case.data, **case.options)` fits it."""

    data: Any
    options: dict[str, Any]
    truth: Truth


@dataclass(frozen=True)
class Scenario:
    """A family of data sets of one design, in which the assumptions of `methods` hold or one is `broken`."""

    name: str
    design: str
    methods: tuple[str, ...]  # those that it is meant for, the design's default first
    make: Callable[[np.random.Generator, int], Case]  # from a generator and `rows`
    rows: int  # of each environment, domain or file where there are several
    about: str
    broken: Broken | None = None
    revealable: bool = True  # False only if a model that meets the assumptions gives the very same distribution

    def draw(self, seed: int = 0, rows: int | None = None) -> Case:
        return self.make(np.random.default_rng(seed), rows or self.rows)
