"""From rows to latents under a linear Gaussian model: the expected value given the answers that a row has."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.errors import InputError, listing
from causalrep.stats.correlations import LEAST_RELIABILITY, Pairs, covariate_weights, measure_pairs
from causalrep.stats.gaps import fill_in
from causalrep.study import Chunk, Study
from causalrep.study.storage.disk.scratch import gathered

FEWEST_TO_STANDARDISE = 30


def scoring_model(study: Study, pairs: Pairs, joint: np.ndarray) -> dict[str, np.ndarray]:
    """All that `transform` needs. `joint` is the correlation matrix of the study's columns, then the latents."""
    p, sums = len(study.columns), pairs.sums
    if sums is None:
        return {"joint": joint, "noise": np.zeros(p)}
    centre, scale = np.zeros(len(pairs.matrix)), np.ones(len(pairs.matrix))
    count, total, squares = np.einsum("kjj->kj", sums.powers)
    mean = total / np.maximum(count, 1)
    centre[sums.continuous] = np.nan_to_num(sums.origin) + sums.unit * mean
    scale[sums.continuous] = sums.unit * np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 1e-300))
    levels, level_scores = np.full((2, p, sums.levels.shape[1]), np.nan)
    reliability = np.maximum(pairs.reliability, LEAST_RELIABILITY)
    # Scaled so that a score is the underlying variable plus noise, not a shrunk guess at it.
    levels[sums.ordinal], level_scores[sums.ordinal] = sums.levels, pairs.scores / reliability[sums.ordinal, None]
    if pairs.shifts is not None:
        centre[sums.continuous] -= (pairs.shifts * scale)[sums.continuous]
        level_scores += pairs.shifts[:p, None]
    adjustment = covariate_weights(pairs, p)
    left = 1 - np.einsum("cj,cj->j", adjustment, pairs.matrix[p:, :p])
    return {
        "joint": joint,
        "centre": centre,
        "scale": scale,
        "levels": levels,
        "level_scores": level_scores,
        "adjustment": adjustment,
        "adjusted_scale": np.sqrt(left),
        "noise": (1 / reliability[:p] - 1) / left,
    }


def transform(estimate: Estimate, study: Study) -> np.ndarray:
    """Regression scores (rows, latents). A row without any answer gets NaN."""
    model, p = _model_for(estimate, study), len(study.columns)
    precision = np.linalg.inv(model["joint"][:p, :p] + np.diag(model["noise"]))
    weights = precision @ model["joint"][:p, p:]

    def scored(chunk: Chunk) -> np.ndarray:
        values = standardise(chunk, model)
        return np.where(np.isnan(values).all(1, keepdims=True), np.nan, fill_in(values, precision) @ weights)

    return gathered(map(scored, study.chunks()), (study.rows, weights.shape[1]))


def cannot_set(estimate: Estimate, latent: str) -> str | None:
    block = next((block for block in estimate.blocks.values() if latent in block), None)
    return f"{listing(block)} are known only up to rotation." if block else None


def measurements_after(estimate: Estimate, study: Study, change: dict[str, np.ndarray]) -> np.ndarray:
    """An answer moves along its scale as the variable behind it does, and so may fall between two levels."""
    model = _model_for(estimate, study)
    values = study.to_array()
    for j, name in enumerate(study.names):
        move, known = change.get(name, 0) * model["adjusted_scale"][j], ~np.isnan(model["levels"][j])
        levels, scores = model["levels"][j, known], model["level_scores"][j, known]
        if known.any():
            values[:, j] = np.interp(np.interp(values[:, j], levels, scores) + move, scores, levels)
        else:
            values[:, j] += move * model["scale"][j]
    return values


def _model_for(estimate: Estimate, study: Study) -> Mapping[str, np.ndarray]:
    """A matrix tells no means, so a result from one standardises rows by their own."""
    if "centre" in estimate.arrays:
        return estimate.arrays
    if study.rows < FEWEST_TO_STANDARDISE:
        raise InputError(
            "This result comes from a matrix, so new rows are standardised by their own means and spreads, "
            f"and {study.rows} are too few for that. Give at least {FEWEST_TO_STANDARDISE}."
        )
    return scoring_model(study, measure_pairs(study), estimate.arrays["joint"])


def standardise(chunk: Chunk, model: Mapping[str, np.ndarray]) -> np.ndarray:
    """The chunk's values on the model's scale: normal scores for answers, and the covariates' part taken out."""
    p = chunk.values.shape[1]
    values = (chunk.values - model["centre"][:p]) / model["scale"][:p]
    for j in np.flatnonzero(~np.isnan(model["levels"][:, 0])):
        known = ~np.isnan(model["levels"][j])
        values[:, j] = np.interp(values[:, j], model["levels"][j, known], model["level_scores"][j, known])
    if len(model["adjustment"]):
        covariates = np.nan_to_num((chunk.covariates - model["centre"][p:]) / model["scale"][p:])
        values = (values - covariates @ model["adjustment"]) / model["adjusted_scale"]
    return values
