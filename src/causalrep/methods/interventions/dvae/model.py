"""A fitted screen: the latents of new cells, and the mean profiles of combinations."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from causalrep.core.model import Combined, Combining, stored
from causalrep.errors import InputError, listing
from causalrep.measure.mixing import DenseMixing
from causalrep.methods.interventions.dvae.coordinates import Axes
from causalrep.methods.interventions.dvae.labels import asked_for
from causalrep.methods.interventions.dvae.prediction import Predictor
from causalrep.methods.interventions.dvae.structure import encode
from causalrep.result import Record
from causalrep.study import Study

# The values in each table of `combine`: 400 MB.
MOST_VALUES = 50_000_000


class ScreenModel(Combining):
    """Columns → `mixing` → `axes` → the best restart's encoder → latents. Without latents, effects only add up."""

    mixing: DenseMixing = stored("reduction")
    axes: Axes | None = None
    predictor: Predictor = stored("")
    centre: np.ndarray | None = None  # the control's mean in the network's latents
    weights: np.ndarray | None = None  # (network's latents, latents)
    control: str
    perturbations: list[str]
    combinations: list[list[str]]  # those run in the screen
    depth: float | None = None  # for counts, the library size to which each cell is scaled

    def transform(self, study: Study) -> np.ndarray:
        if self.axes is None or self.weights is None:
            return np.empty((study.rows, 0))
        x = self.axes.coordinates(self.mixing.transform(study))
        return (encode(self.predictor.restarts[0].network, x) - self.centre) @ self.weights

    def combine(self, requests: Sequence[str | Sequence[str]], result: Record) -> Combined:
        predictor, columns = self.predictor, [column.name for column in result.data.columns]
        known = {name: number for number, name in enumerate(self.perturbations)}
        active = [name for name, number in known.items() if predictor.numbers[number] >= 0]
        asked = [asked_for(own, known, self.control) for own in requests] or list(map(list, combinations(active, 2)))
        if not asked:
            raise InputError(
                f"Fewer than two perturbations have an effect. Name a combination of {listing(known, 12)}."
            )
        if len(asked) * len(columns) > MOST_VALUES:
            raise InputError(
                f"{len(asked):,} combinations of {len(columns):,} columns are too many at once. Name fewer."
            )
        members = [[known[name] for name in own] for own in asked]
        index = pd.Index(["+".join(own) or self.control for own in asked], name="combination")
        predicted, additive = (
            pd.DataFrame(predictor.control + effects(members), index, columns)
            for effects in (predictor.effects, predictor.additive)
        )
        run = [label for label, own in zip(index, asked) if sorted(own) in self.combinations]
        idle = sorted({name for own in asked for name in own} - set(active))
        notes = [result.check("additive_baseline").message]
        notes += [f"Run in the screen, and so part of the training: {listing(run)}."] * bool(run)
        notes += [f"No latent is moved by {listing(idle)}, so no interaction with it is predicted."] * bool(idle)
        if self.depth:
            notes.append(f"Values are means of log(1 + count), with every cell scaled to {self.depth:,.0f} counts.")
        return Combined(predicted, additive, pd.Series(predictor.control, columns, name=self.control), tuple(notes))
