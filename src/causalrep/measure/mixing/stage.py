"""Fit a measurement model, score every row, add the directions in which groups differ, and narrow if asked."""

from __future__ import annotations

from collections.abc import Iterator
from types import ModuleType
from typing import NamedTuple

import numpy as np

from causalrep.errors import InputError
from causalrep.measure.mixing import continuous
from causalrep.measure.mixing import counts as counted
from causalrep.measure.mixing.algebra import MOST_DIMENSIONS
from causalrep.measure.mixing.between import most_changed, shift_directions
from causalrep.measure.mixing.sample import (
    Model,
    block_rows,
    draw_sample,
    fitting_groups,
    group_sums,
    terms_of,
)
from causalrep.study.storage.disk.scratch import gathered
from causalrep.study.study import Chunk, Study


class Reduction(NamedTuple):
    """There may be no coordinates (m = 0): many columns that share nothing and do not differ between groups."""

    model: dict[str, np.ndarray]  # all that `project` and `shifted` need
    scores: np.ndarray  # (rows, m); NaN for a row without any measurement
    noise: np.ndarray  # (groups, m, m): covariance of the scores' measurement error; zero where none is modelled
    loadings: np.ndarray  # (columns, m): a unit's effect in standard deviations of the column, or on its log rate
    precision: np.ndarray  # (columns,): loadings**2 * precision is the information that a column gives
    note: str
    before_narrowing: tuple[np.ndarray, np.ndarray] | None = None  # `scores` and `noise`, if fewer were asked for


class Pass(NamedTuple):
    """What one reading of the rows gives."""

    scores: np.ndarray
    noise: np.ndarray
    sums: np.ndarray  # (groups, used columns), as `shift_directions` takes them
    weights: np.ndarray
    measured: np.ndarray
    fitted_rows: int


def reduce(study: Study, groups: np.ndarray, counts: bool, dimensions: int | None) -> Reduction:
    """`groups` has 0 for the control and -1 for a row to score but not to fit; `dimensions` None is to estimate."""
    fitted = fitting_groups(study, groups)
    sample = draw_sample(study, fitted, counts)
    family: ModuleType = counted if counts else continuous
    least = 0
    while True:
        model, done = family.fit(sample, least)
        model, read, added = _with_shifts(model | sample.covariates, study, groups, fitted, sample.copies, dimensions)
        if not dimensions or read.scores.shape[1] >= dimensions or least >= dimensions - added:
            break
        least = dimensions - added
    found = read.scores.shape[1]
    if added and not read.noise.any():
        done, added = continuous.NO_NOISE, 0
    if dimensions and found < dimensions:
        raise InputError(
            f"--latents asks for {dimensions} latents, but the columns span only {found} dimensions. "
            f"Ask for at most {found}, or leave --latents out to have the number estimated."
        )
    model |= _narrowing(read.scores, fitted, dimensions or found)
    readout, used = model["readout"], model["used"]
    loadings, precision = np.zeros((len(used), readout.shape[1])), np.zeros(len(used))
    loadings[used] = model["loadings"] @ model["lift"].T
    precision[used] = read.weights.sum(0) / read.fitted_rows if read.weights.any() else 1
    note = _note(done, len(used), found, added, readout.shape[1], sample.confounded)
    model = {name: np.ascontiguousarray(array) for name, array in model.items()}
    whole = (read.scores, read.noise) if readout.shape[1] < found else None
    return Reduction(model, read.scores @ readout, readout.T @ read.noise @ readout, loadings, precision, note, whole)


def project(model: Model, study: Study) -> np.ndarray:
    """The coordinates (rows, m) of any rows with the fitted columns."""
    scorer = _family(model).Scorer(model)

    def projected(chunk: Chunk) -> np.ndarray:
        scored = scorer(chunk.values, terms_of(model, chunk.covariates), False)
        return np.where(scored.measured[:, None], scored.scores, np.nan) @ model["readout"]

    return gathered(map(projected, _blocks(model, study)), (study.rows, model["readout"].shape[1]))


def shifted(model: Model, study: Study, change: np.ndarray) -> np.ndarray:
    """The measurements (rows, columns) had each row's coordinates moved by `change` (rows, m)."""
    result = np.empty((study.rows, len(study.columns)))
    for rows, values, covariates in study.chunks():
        result[rows] = _family(model).moved(model, values, terms_of(model, covariates), change[rows] @ model["lift"])
    return result


def _family(model: Model) -> ModuleType:
    return counted if "dispersions" in model else continuous


def _blocks(model: Model, study: Study) -> Iterator[Chunk]:
    """The used columns, in the precision in which they are scored."""
    used = model["used"]
    for chunk in study.chunks(block_rows(len(used)), np.float32 if _family(model) is counted else float):
        yield chunk if used.all() else chunk._replace(values=chunk.values.compress(used, axis=1))


def _with_shifts(
    model: Model, study: Study, groups: np.ndarray, fitted: np.ndarray, copies: float, dimensions: int | None
) -> tuple[Model, Pass, int]:
    """The model with the reliable shifts that its factors miss, its scores, and the number of those shifts."""
    read = _read(model, study, groups, fitted)
    columns, count = model["loadings"].shape
    room = min(max(MOST_DIMENSIONS, dimensions or 0), columns - 1) - count
    # Loadings fitted to some of the rows miss part of each group's shift along the factors, in all of the rows.
    members = np.where(read.measured, fitted, -1)
    sizes = np.bincount(members[members >= 0], minlength=len(read.sums))
    unseen = max(1 / model["sample_rows"][0] - 1 / read.fitted_rows, 0)
    leaks = group_sums(read.scores, members, len(sizes)) * np.sqrt(unseen / np.maximum(sizes, 1))[:, None]
    directions = shift_directions(read.sums, read.weights, leaks, copies)[:, : max(room, 0)]
    if directions.shape[1]:
        model = _family(model).extended(model, directions, read.weights.sum(0) / read.fitted_rows)
        if _family(model) is counted:  # a gene's information rests on its mean, which the new directions leave alone
            read = _read(model, study, groups, fitted, residuals=False)._replace(weights=read.weights)
        else:
            read = _read(model, study, groups, fitted)
    return model, read, directions.shape[1]


def _read(model: Model, study: Study, groups: np.ndarray, fitted: np.ndarray, residuals: bool = True) -> Pass:
    labels, count = int(groups.max(initial=-1)) + 1, model["loadings"].shape[1]
    scores, measured, start = np.empty((study.rows, count)), np.empty(study.rows, bool), 0
    noise = np.zeros((labels, count * count))
    sums, weights = np.zeros((2, labels, model["used"].sum()))
    for part in study.each_partition(_read_partition, model, labels, residuals, by_row=(groups, fitted)):
        rows = slice(start, start := start + len(part.scores))
        scores[rows], measured[rows] = part.scores, part.measured
        noise, sums, weights = noise + part.noise, sums + part.sums, weights + part.weights
    noise /= np.maximum(np.bincount(groups[measured & (groups >= 0)], minlength=labels), 1)[:, None]
    fitted_rows = int((measured & (fitted >= 0)).sum())
    return Pass(scores, noise.reshape(labels, count, count), sums, weights, measured, fitted_rows)


def _read_partition(
    study: Study, groups: np.ndarray, fitted: np.ndarray, model: Model, labels: int, residuals: bool
) -> Pass:
    """Its `noise` is a sum over rows, and flat."""
    scorer, used, count = _family(model).Scorer(model), model["used"], model["loadings"].shape[1]
    scores, noise = np.empty((study.rows, count)), np.zeros((labels, count * count))
    sums, weights = np.zeros((2, labels, used.sum()))
    measured = np.empty(study.rows, bool)
    for rows, values, covariates in _blocks(model, study):
        scored = scorer(values, terms_of(model, covariates), residuals)
        scores[rows], measured[rows] = scored.scores, scored.measured
        noise += group_sums(scored.errors.reshape(len(values), -1), np.where(scored.measured, groups[rows], -1), labels)
        if scored.gradient is not None:
            members = np.where(scored.measured, fitted[rows], -1)
            sums += group_sums(scored.gradient, members, labels)
            weights += group_sums(scored.weights, members, labels)
    scores[~measured] = np.nan
    return Pass(scores, noise, sums, weights, measured, int((measured & (fitted >= 0)).sum()))


def _narrowing(scores: np.ndarray, groups: np.ndarray, count: int) -> Model:
    """The maps from the model's factors to the coordinates kept (`readout`), and back (`lift`)."""
    if count == scores.shape[1]:
        return {"readout": np.eye(count), "lift": np.eye(count)}
    readout = most_changed(scores, groups, count)
    rows = (groups >= 0) & ~np.isnan(scores).any(1)
    centred = scores[rows] - scores[rows].mean(0)
    return {"readout": readout, "lift": np.linalg.lstsq(centred @ readout, centred)[0]}


def _note(done: str, columns: int, found: int, added: int, kept: int, confounded: bool) -> str:
    note = f"{done} gave {found} dimension{'s' * (found != 1)} from {columns} columns"
    if added:
        note += f", {added} of them from differences between the environments' means"
    if kept < found:
        note += f"; kept the {kept} that change{'s' * (kept == 1)} most between environments"
    if confounded:
        note += "; some covariates hardly vary within environments, so their effects could not be removed"
    return note + "."
