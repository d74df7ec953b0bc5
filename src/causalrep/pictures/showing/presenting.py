"""A method's findings about codes, put in terms of pictures."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from causalrep.core.estimate import Estimate
from causalrep.core.model import Model
from causalrep.graph import Graph
from causalrep.pictures.showing.sheets import latent_sheets, reconstructions
from causalrep.pictures.stage import drawn
from causalrep.result import Record
from causalrep.result.panels import Panel
from causalrep.study import Study

MOST_JUDGED = 500
NOTICEABLE = 0.1 * 255  # a change in a pixel that the eye sees at once
PLACES = [["at the top left", "at the top", "at the top right"], ["on the left", "in the middle", "on the right"]]
PLACES += [["at the bottom left", "at the bottom", "at the bottom right"]]


def with_codec_checks(estimate: Estimate, study: Study, seed: int) -> Estimate:
    if study.codec is None or study.pictures is None:
        return estimate
    from causalrep.nn.checks import check_finished
    from causalrep.pictures.codec.fidelity import check_pictures

    rows = _held_out(study, seed)
    checks = [check_pictures(study.pictures[rows], drawn(study.codec, np.asarray(study.matrix)[rows]))]
    if not study.codec.finished and all(check.name != "training" for check in estimate.checks):
        checks += check_finished(False)
    details = estimate.details | ({} if study.codec.finished else {"finished": False})
    return replace(estimate, checks=(*checks, *estimate.checks), details=details)


def _held_out(study: Study, seed: int) -> np.ndarray:
    from causalrep.nn.trainer import held_out_mask

    rows = np.flatnonzero(held_out_mask(study.rows, seed))
    return rows[:: -(-len(rows) // MOST_JUDGED)]


def in_pictures(result: Record, model: Model | None, study: Study) -> Record:
    """With sheets, and without mention of single codes, which mean nothing to a reader."""
    result = _without_codes(result, set(study.names))
    sheets = list(latent_sheets(result, model, study))
    effects = [_effect(row) for panel, grid in sheets if panel.array == "sheet.traversals" for row in grid]
    if study.codec is not None:
        sheets.append(reconstructions(study, _held_out(study, result.settings["seed"])))
    own = {panel.title for panel in result.panels}  # a method's own sheet of the same name knows better
    sheets = [(panel, grid) for panel, grid in sheets if panel.title not in own and panel.array not in result.arrays]
    panels: list[Panel] = [*(panel for panel, _ in sheets), *result.panels]
    return replace(
        result,
        panels=tuple(sorted(panels, key=lambda panel: (panel.kind != "sheet", panel.title == "Reconstructions"))),
        arrays=result.arrays | {panel.array: grid for panel, grid in sheets},
        details=result.details | {"effects_on_pictures": effects},
    )


def _without_codes(result: Record, codes: set[str]) -> Record:
    def is_about_codes(panel: Panel) -> bool:
        return panel.kind == "heatmap" and any(names and set(names) <= codes for names in (panel.rows, panel.columns))

    graph = result.graph
    edges = tuple(edge for edge in graph if not {edge.source, edge.target} & codes)
    return replace(
        result,
        graph=Graph(graph.latents, tuple(name for name in graph.columns if name not in codes), edges),
        strongest={latent: columns for latent, columns in result.strongest.items() if not codes & set(columns)},
        unplaced={name: why for name, why in result.unplaced.items() if name not in codes},
        panels=tuple(panel for panel in result.panels if not is_about_codes(panel)),
    )


def _effect(traversal: np.ndarray) -> str:
    """How much of the picture changes along one latent (steps, height, width, channels), and where."""
    changed = np.argwhere(np.ptp(traversal, axis=0).max(-1) > NOTICEABLE) + 0.5
    size = np.array(traversal.shape[1:3])
    if not len(changed):
        return "hardly changes the picture"
    down, across = (3 * changed.mean(0) / size).astype(int)
    where = f", {PLACES[down][across]}" if (changed.std(0) / size).max() < 0.2 else ""
    return f"changes {max(len(changed) / size.prod(), 0.01):.0%} of the picture{where}"
