"""Regressions among a design's variables, free of the scores' error, on the data and on each draw of a bootstrap."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from causalrep.graph import Edge
from causalrep.measure.row_scores import RowScores
from causalrep.methods.table.scales.designs.roots import Root
from causalrep.methods.table.tables.figures import Estimated
from causalrep.methods.table.tables.listings import DRAWS


@dataclass(frozen=True, eq=False)
class Regressions:
    """Variables go by their places. Along the first axis of a figure, the data come first and the draws follow."""

    scores: RowScores  # its last variables are the roots
    roots: Sequence[Root]
    baseline: Sequence[str] = ()  # variables that every regression holds fixed, and that are no outcomes

    @cached_property
    def terms(self) -> range:
        return range(len(self.scores.names) - len(self.roots), len(self.scores.names))

    @cached_property
    def arms(self) -> list[int]:
        return [place for place, root in zip(self.terms, self.roots) if root.reason == "randomisation"]

    @cached_property
    def outcomes(self) -> dict[str, int]:
        """The scales and the measured outcomes."""
        return {name: k for k, name in enumerate(self.scores.names[: self.terms.start]) if name not in self.baseline}

    @cached_property
    def fixed(self) -> list[int]:
        """The roots, and then the baseline."""
        return [*self.terms, *map(self.scores.names.index, self.baseline)]

    @cached_property
    def _counts(self) -> tuple[int, int]:
        """The independent units, and the means that they estimate."""
        units, means = self.scores.units, len(self.arms) + 1
        return max(len(self.scores.values if units is None else np.unique(units)), means + 1), means

    @cached_property
    def covariances(self) -> np.ndarray:
        """(1 + draws, variables, variables)"""
        found = np.array([own.moments().covariance for own in (self.scores, *self.scores.reweighted(DRAWS))])
        units, means = self._counts
        # Over n units the bootstrap gives a mean (n - 1) / (n + 1) of its variance, which matters if they are few.
        return found[0] + np.sqrt((units + means) / (units - means)) * (found - found[0])

    def quantile(self, level: float = 0.05) -> float:
        """Return Student's two-sided critical value, for errors that rest on so many draws and units."""
        units, means = self._counts
        return float(stdtrit(min(DRAWS - 1, units - means), 1 - level / 2))

    def estimated(self, figures: np.ndarray) -> Estimated:
        return Estimated(figures[0], figures[1:].std(0, ddof=1), self.quantile())

    def slopes(self, outcome: int, predictors: Sequence[int]) -> np.ndarray:
        """Return the coefficients (1 + draws, predictors)."""
        rows = self.covariances[:, list(predictors)]
        return np.linalg.solve(rows[:, :, list(predictors)], rows[:, :, [outcome]])[..., 0]

    def of_roots(self, outcome: int, given: Sequence[int] = ()) -> np.ndarray:
        """Return the roots' coefficients (1 + draws, roots), with each other and these variables held fixed."""
        return self.slopes(outcome, [*self.fixed, *given])[:, : len(self.roots)]

    def partial(self, given: Sequence[int]) -> np.ndarray:
        """Return the covariances that are left when these variables are held fixed."""
        rows = self.covariances[:, list(given)]
        return self.covariances - rows.transpose(0, 2, 1) @ np.linalg.solve(rows[:, :, list(given)], rows)

    def neighbours(self, name: str, edges: Sequence[Edge]) -> tuple[list[int], list[int]]:
        """Return the outcomes with an arrow into this one, and those with an undirected link to it."""
        among = [edge for edge in edges if not edge.lag and {edge.source, edge.target} <= self.outcomes.keys()]
        parents = [edge.source for edge in among if edge.directed and edge.target == name]
        linked = [b for e in among if e.is_open for a, b in ((e.source, e.target), (e.target, e.source)) if a == name]
        return [self.outcomes[parent] for parent in parents], [self.outcomes[other] for other in linked]
