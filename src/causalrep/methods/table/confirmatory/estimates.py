"""A fitted model's estimates with their errors, and whether any variables could have them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causalrep.errors import listing
from causalrep.methods.table.confirmatory.fitting import Fitted
from causalrep.methods.table.confirmatory.modification import Z
from causalrep.result import Check
from causalrep.result.panels import Listing
from causalrep.stats.path_model import SMALLEST_VARIANCE

# In deviance, what a further step may promise at a maximum.
CONVERGED = 0.01
# A standardised weight with a larger standard error could be anything.
VAGUE = 1.0


@dataclass(frozen=True, eq=False)
class Estimates:
    fitted: Fitted
    calibrated: np.ndarray | None = None  # the covariance of the parameters, if not that of normal theory

    @property
    def covariance(self) -> np.ndarray:
        return self.fitted.fit.parameter_covariance if self.calibrated is None else self.calibrated

    @cached_property
    def errors(self) -> np.ndarray:
        """Of the standardised parameters."""
        slopes = self.fitted.fit.standardised_parameters()[1]
        return np.sqrt(np.maximum(np.einsum("ij,ij->i", slopes @ self.covariance, slopes), 0))

    def table(self) -> Listing:
        layout = self.fitted.layout
        raw = np.sqrt(self.covariance.diagonal()) / layout.factors
        intervals = self.fitted.standardised + np.outer([0, -Z, Z], self.errors)
        figures = np.vstack([self.fitted.unstandardised, raw, intervals]).T.tolist()
        rows: dict[object, list[str | float | None]] = {
            p.key: [p.left, p.operator, p.right, p.label or "", estimate, error if p.value is None else None, *interval]
            for p, (estimate, error, *interval) in zip(layout.parameters, figures)
        }
        return Listing(
            title="Parameters",
            name="parameters",
            caption="Estimates are in the columns' units, and a fixed one has no error. The 95% interval is that of "
            "the standardised value, which for a covariance is the correlation of the two residuals.",
            header=["left", "operator", "right", "label", "estimate", "standard error", "standardised", "low", "high"],
            rows=[rows[p.key] for p in layout.stated if p.key in rows],
            decimals=3,
            folded=True,
        )

    def check(self) -> Check:
        fit, layout = self.fitted.fit, self.fitted.layout
        parameters, arrows = layout.parameters, len(fit.weights)
        empty = [
            p.left for p, own in zip(parameters[arrows:], fit.variances) if own <= SMALLEST_VARIANCE and p.value is None
        ]
        values, vectors = np.linalg.eigh(fit.noise)
        if values[0] < -SMALLEST_VARIANCE and not empty:
            names = [
                name for name, part in zip(layout.names, vectors[:, 0] ** 2) if part > 0.2 * max(vectors[:, 0] ** 2)
            ]
            message = f"No variables have the correlations fitted among {listing(names)}. They may be one."
            return Check("proper_solution", "fail", float(values[0]), message)
        if empty:
            message = (
                f"The variance that {listing(empty)} would have of its own is negative, and was held at 0 (a Heywood "
                "case). The model is wrong there, or the rows are too few."
            )
            return Check("proper_solution", "warn", float(len(empty)), message)
        if (promised := float(fit.gradient @ fit.parameter_covariance @ fit.gradient)) > CONVERGED:
            message = "The fit did not converge. Put a strong indicator first in each latent, or simplify the model."
            return Check("proper_solution", "fail", promised, message)
        if vague := [p for p, error in zip(parameters, self.errors) if error > VAGUE]:
            message = f"Other data could determine {listing(vague)}, but these hardly do. Restrict the model further."
            return Check("proper_solution", "fail", float(self.errors.max()), message)
        return Check("proper_solution", "pass", 0.0, "The fit converged, with possible variances and correlations.")
