"""The sheets that every method gets on pictures."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from causalrep.core.model import Decoding, Model
from causalrep.counterfactual import changes, why_not_identified
from causalrep.errors import listing
from causalrep.pictures.stage import drawn
from causalrep.result import Record
from causalrep.result.panels import Sheet
from causalrep.study import Study

PERCENTILES = np.array([2, 10, 25, 50, 75, 90, 98])
EXAMPLES, MOST_SET, MOST_TRAVERSED = 8, 8, 24
Drawn = tuple[Sheet, np.ndarray]


def latent_sheets(result: Record, model: Model | None, study: Study) -> Iterator[Drawn]:
    if result.latents is None:
        return
    latents = result.latents.to_numpy()
    has_decoder = isinstance(model, Decoding) or "decoder.first.bias" in result.arrays
    if study.codec is None or not has_decoder:
        yield nearest_pictures(result, study, latents)
        return
    yield traversals(result, model, study, latents)
    if isinstance(model, Decoding):
        yield from interventions(result, model, study, latents)


def _by_percentile(result: Record, title: str, caption: str, array: str) -> Sheet:
    names = list(result.graph.latents)
    rest = f" The first {MOST_TRAVERSED} of {len(names)} are shown." * (len(names) > MOST_TRAVERSED)
    columns = [f"{percentile}%" for percentile in PERCENTILES]
    return Sheet(title=title, caption=caption + rest, rows=names[:MOST_TRAVERSED], columns=columns, array=array)


def traversals(result: Record, model: Model | None, study: Study, latents: np.ndarray) -> Drawn:
    from causalrep.nn.representation import Decoded

    assert study.codec is not None
    after = (model if isinstance(model, Decoding) else Decoded.restored(result.arrays, {})).intervene
    steps, names = np.percentile(latents, PERCENTILES, axis=0), result.graph.latents
    row = int(np.square(latents - np.median(latents, axis=0)).sum(1).argmin())
    copies, moves = study.take(np.full(len(steps), row)), (steps - latents[row]).T
    grid = [
        drawn(
            study.codec, after(copies, {name: move * (name == moved) for name, move in zip(names, moves)}, result.graph)
        )
        for moved in names[:MOST_TRAVERSED]
    ]
    caption = (
        "A typical picture, drawn again with one hidden variable moved through the percentiles of its values. All "
        "others are held still, even its effects, so this shows what each one looks like and not what it causes."
    )
    return _by_percentile(result, "Traversals", caption, "sheet.traversals"), np.array(grid)


def nearest_pictures(result: Record, study: Study, latents: np.ndarray) -> Drawn:
    assert study.pictures is not None
    grid, oddness = [], np.square(latents - np.median(latents, axis=0))
    for k in range(min(latents.shape[1], MOST_TRAVERSED)):
        # Among the rows within two percentiles of each step, the one that is most typical otherwise.
        order, others = np.argsort(latents[:, k], kind="stable"), oddness.sum(1) - oddness[:, k]
        bands = [order[len(order) * (p - 2) // 100 : len(order) * (p + 2) // 100 + 1] for p in PERCENTILES]
        grid.append(study.pictures[np.array([band[others[band].argmin()] for band in bands])])
    caption = (
        "Real pictures at these percentiles of each hidden variable, as typical as can be in the others. This model "
        "cannot draw pictures, so whatever goes with a variable changes too."
    )
    return _by_percentile(result, "Pictures along each variable", caption, "sheet.nearest"), np.array(grid)


def interventions(result: Record, model: Decoding, study: Study, latents: np.ndarray) -> Iterator[Drawn]:
    """Only the latents that `whatif` would set."""
    assert study.codec is not None
    names = result.graph.latents
    refused = [name for name in names if why_not_identified(result, model, name, {name: 0.0})]
    if not (settable := [name for name in names if name not in refused]):
        return
    rows = np.random.default_rng(result.settings["seed"]).permutation(study.rows)[:EXAMPLES]
    examples = study.take(rows)
    labels, grid = ["unchanged"], [drawn(study.codec, np.asarray(examples.matrix))]
    for name in settable[:MOST_SET]:
        ends = np.percentile(latents[:, names.index(name)], [5, 95])
        # To two digits of their distance, since labelled concepts come in any units.
        for value in ends.round(1 - int(np.floor(np.log10(np.ptp(ends) or 1)))):
            change = changes(result, model, examples, latents[rows], {name: float(value)})
            grid.append(drawn(study.codec, model.intervene(examples, change, result.graph)))
            labels.append(f"{name} set to {value + 0:g}")
    caption = (
        "Pictures as they would have been with one hidden variable set low or high, and its effects following. "
        "The command whatif draws these for any picture."
    )
    if result.identifiability.level == "none":
        caption += " The variables are not identified, so this shows the model and need not show the world."
    if refused:
        caption += f" The effect of setting {listing(refused)} is not identified, and is not drawn."
    if len(settable) > MOST_SET:
        caption += f" The first {MOST_SET} of {len(settable)} variables are shown."
    panel = Sheet(title="Interventions", caption=caption, rows=labels, columns=row_labels(rows), array="sheet.set")
    yield panel, np.array(grid)


def reconstructions(study: Study, held_out: np.ndarray) -> Drawn:
    """`held_out` are row numbers."""
    assert study.pictures is not None and study.codec is not None
    rows = held_out[:: max(1, len(held_out) // EXAMPLES)][:EXAMPLES]
    panel = Sheet(
        title="Reconstructions",
        caption="Pictures that the codec was not trained on, and what it draws from their codes. What is lost here "
        "is hidden from the method.",
        rows=["given", "drawn again"],
        columns=row_labels(rows),
        array="sheet.reconstructions",
    )
    return panel, np.array([study.pictures[rows], drawn(study.codec, np.asarray(study.matrix)[rows])])


def row_labels(rows: np.ndarray) -> list[str]:
    return [f"row {row + 1}" for row in rows]
