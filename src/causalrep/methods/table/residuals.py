"""What a graph leaves of the correlations by chance, which a half of the rows inherits and a new sample would not."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

    from causalrep.core.estimate import Estimate
    from causalrep.stats.correlations import Correlations


@dataclass(frozen=True, eq=False)
class Residuals:
    """The sampling error in an estimate's residual correlations. Misfit beyond it is real, and no part of them.

    A half has this error and as much again of its own. Judged as a whole sample, it would fail every test of fit and
    gain false edges. So it is taken out, as in the bootstrap of Bollen and Stine, but only as far as it is chance.
    """

    names: tuple[str, ...]
    matrix: np.ndarray  # (columns, columns)

    @classmethod
    def of(cls, estimate: Estimate[Any]) -> Residuals:
        from causalrep.result.panels import Heatmap

        (shown,) = (panel for panel in estimate.panels if isinstance(panel, Heatmap) and panel.array == "residuals")
        fit = estimate.details["fit"]
        real = (1 - fit["df"] / fit["chi_square"]) ** 0.5 if fit["chi_square"] > fit["df"] > 0 else 0.0
        return cls(tuple(shown.rows), (1 - real) * estimate.arrays["residuals"])

    def taken_from(self, data: Correlations) -> Correlations:
        """Return a half's correlations without them, unless no variables could have those."""
        import numpy as np

        places = [self.names.index(name) for name in data.names]
        matrix = data.matrix - self.matrix[np.ix_(places, places)]
        np.fill_diagonal(matrix, 1.0)
        return replace(data, matrix=matrix) if np.linalg.eigvalsh(matrix)[0] > 0 else data
