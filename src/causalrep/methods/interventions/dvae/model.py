"""A fitted screen: the latents of new cells, and the mean profiles of combinations."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from causalrep.core.model import Combined, Combining, stored
from causalrep.measure.mixing import DenseMixing
from causalrep.methods.interventions.dvae.coordinates import Axes
from causalrep.methods.interventions.dvae.prediction import Predictor
from causalrep.methods.interventions.dvae.structure import encode
from causalrep.relate.combinations.conditions import Conditions
from causalrep.relate.combinations.model import Combiner
from causalrep.relate.combinations.stacking import Stacking
from causalrep.result import Record
from causalrep.study import Study

FIT_AGAIN = (
    "This result is of 0.1.0, so the prediction is the network's own. Fit again to have it shrunk to the additive one, "
    "with intervals and without negative expression."
)


class ScreenModel(Combining):
    """Columns → `mixing` → `axes` → the best restart's encoder → latents. Without latents, effects only add up."""

    mixing: DenseMixing = stored("reduction")
    axes: Axes | None = None
    predictor: Predictor = stored("")
    centre: np.ndarray | None = None  # the control's mean in the network's latents
    weights: np.ndarray | None = None  # (network's latents, latents)
    control: str
    perturbations: list[str]
    combiner: Combiner | None = None

    def transform(self, study: Study) -> np.ndarray:
        if self.axes is None or self.weights is None:
            return np.empty((study.rows, 0))
        x = self.axes.coordinates(self.mixing.transform(study))
        return (encode(self.predictor.restarts[0].network, x) - self.centre) @ self.weights

    def combine(self, requests: Sequence[str | Sequence[str]], result: Record) -> Combined:
        predictor = self.predictor
        found = (self.combiner or self._unshrunk()).combine(
            requests, result, lambda members: predictor.control + predictor.effects(members)
        )
        notes = found.notes if self.combiner else (FIT_AGAIN,)
        return found._replace(notes=(result.check("additive_baseline").message, *notes))

    def _unshrunk(self) -> Combiner:
        """A folder of 0.1.0 has no measured combinations, and predicts as it did."""
        means = self.predictor.control + np.vstack([0 * self.predictor.control, self.predictor.seen])
        conditions = Conditions(
            control=self.control,
            perturbations=self.perturbations,
            combinations=[],
            means=means,
            errors=np.full(means.shape, np.nan),
            correlations=np.eye(len(means)),
            unit=np.ones(means.shape[1]),
            is_nonnegative=False,
        )
        return Combiner(conditions=conditions, stacking=Stacking(weights={"network": 1.0}))
