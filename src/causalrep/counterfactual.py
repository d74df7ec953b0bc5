"""`whatif`: set latents, carry the change along the arrows, and return the measurements that would result."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from causalrep.core.model import Decoding, Propagating
from causalrep.errors import InputError, listing, suggestion
from causalrep.pictures.images import Pictures
from causalrep.pictures.stage import drawn
from causalrep.printing import with_visible_repr
from causalrep.result import Record
from causalrep.result.integrity import blaming_edits
from causalrep.reuse import Fitted, opened, read_new_rows, score_rows
from causalrep.study import Study


@with_visible_repr
class Counterfactual(NamedTuple):
    """What `whatif` returns, with one row for each input row.

    Attributes:
        measurements: (rows, columns) after the change. For pictures these are their codes.
        latents: (rows, latents) after the change.
        rows: The id and design columns.
        pictures: Bytes (rows, height, width, channels), for a result on pictures.
        given: The pictures as they were read.
        notes: What was repaired or should be known about these rows.
    """

    measurements: pd.DataFrame
    latents: pd.DataFrame | None
    rows: pd.DataFrame | None
    pictures: np.ndarray | None = None
    given: Pictures | None = None
    notes: tuple[str, ...] = ()


@blaming_edits
def whatif(result: Fitted, data: Any, set: Mapping[str, float | str], **options: Any) -> Counterfactual:
    """Return each row as it would have been with some latents set, and all else about the row the same.

    It raises `InputError` where the arrows that it needs are not identified.

    Args:
        result: A `Result`, or its folder.
        data: Rows, as `apply` takes them.
        set: A value for each latent to set: in standard deviations, or in a label's own units.
        **options: Those of `apply`.

    >>> from causalrep import discover
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(500, 1)) + rng.normal(size=(500, 4))
    >>> after = whatif(discover(x, resamples=0), x[:3], {"L1": 2})
    >>> after.measurements.shape, after.latents["L1"].round(6).tolist()
    ((3, 4), [2.0, 2.0, 2.0])
    """
    fitted, model = opened(result)
    if not fitted.graph.latents:
        raise InputError("This result has no latent to set.")
    if not isinstance(model, Decoding):
        raise InputError(f"The method {fitted.method} has no model from latents to measurements, so it has no whatif.")
    if "backbone" in fitted.details:
        raise InputError(
            "This result was fitted with --backbone, whose features cannot be drawn as pictures, so it has no whatif. "
            "Run discover without --backbone."
        )
    settings = _settings(fitted, set)
    for latent in settings:
        if reason := why_not_identified(fitted, model, latent, settings):
            raise InputError(f"The effect of setting {latent} is not identified: {reason}")
    study = read_new_rows(fitted, data, options)
    scores = score_rows(model, fitted.graph, study, predict=False)
    assert scores.latents is not None
    before = scores.latents
    change = changes(fitted, model, study, before.to_numpy(), settings)
    values = model.intervene(study, change, fitted.graph)
    return Counterfactual(
        pd.DataFrame(values, columns=study.names, copy=False),
        before + pd.DataFrame(change)[before.columns],
        scores.rows,
        None if study.codec is None else drawn(study.codec, values),
        study.pictures,
        scores.notes,
    )


def why_not_identified(fitted: Record, model: Decoding, latent: str, settings: Mapping[str, float]) -> str | None:
    return _open_arrows(fitted, latent, settings, model) or model.cannot_set(latent, fitted)


def changes(
    fitted: Record, model: Decoding, study: Study, before: np.ndarray, settings: dict[str, float]
) -> dict[str, np.ndarray]:
    """Each node's change (rows,) when latents (rows, latents) are set."""
    names = fitted.graph.latents
    if isinstance(model, Propagating):
        return dict(zip(names, (model.propagate(before, settings, fitted.graph) - before).T))
    moved = {latent: value - before[:, names.index(latent)] for latent, value in settings.items()}
    return _carried(fitted, moved, _cut_off(fitted, study))


def _settings(fitted: Record, given: Mapping[str, float | str]) -> dict[str, float]:
    latents, settings = fitted.graph.latents, {}
    if not given:
        raise InputError("Say which latent to set, as in --set L1=2.")
    for name, value in given.items():
        if name not in latents:
            raise InputError(f"There is no latent {name!r}. {suggestion(name, latents)}")
        settings[name] = float(pd.to_numeric(value, errors="coerce"))
        if not np.isfinite(settings[name]):
            units = "the label's own units (0 or 1 if it is binary)" if fitted.options.labels else "standard deviations"
            raise InputError(f"{name} cannot be set to {value!r}. Give a number, in {units}, as in {name}=1.")
    return settings


def _cut_graph(fitted: Record, settings: Mapping[str, object]) -> nx.DiGraph:
    paths = (edge for edge in fitted.graph if edge.kind != "covariance" and edge.target not in settings)
    dag = nx.DiGraph((edge.source, edge.target, {"edge": edge}) for edge in paths)
    dag.add_nodes_from(fitted.graph.latents)
    return dag


def _open_arrows(fitted: Record, latent: str, settings: Mapping[str, float], model: object) -> str | None:
    """Once a latent's own edges are directed, every graph of the class gives it the same total effects."""
    if undirected := [edge for edge in fitted.graph if edge.is_open and latent in (edge.source, edge.target)]:
        return f"the direction of {listing(undirected)} is open. If you know it, run discover with --knowledge."
    dag = _cut_graph(fitted, settings)
    downstream = (edge for _, _, edge in dag.out_edges({latent, *nx.descendants(dag, latent)}, data="edge"))
    needs_weights = not isinstance(model, Propagating)
    if ancestral := [
        edge for edge in downstream if edge.kind == "ancestral" or (needs_weights and edge.weight is None)
    ]:
        return f"of {listing(ancestral)} only the ancestry is known, not the strength. See `causalrep plan`."
    return None


def _cut_off(fitted: Record, study: Study) -> dict[str, np.ndarray]:
    """For each latent, the rows (rows,) whose own hard intervention has already cut it off from its causes."""
    if fitted.options.interventions != "hard" or fitted.options.env not in study.design:
        return {}
    labels = study.design[fitted.options.env]
    return {
        latent: labels.isin([name for name, hit in fitted.targets.items() if latent in hit]).to_numpy()
        for latent in fitted.graph.latents
    }


def _carried(fitted: Record, moved: dict[str, np.ndarray], cut_off: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each node's change (rows,), for all latents and the columns that have an edge."""
    dag, change = _cut_graph(fitted, moved), dict(moved)
    still = 0 * next(iter(moved.values()))
    for node in nx.topological_sort(dag):
        if node not in moved:
            pushes = (
                edge.weight * change[parent] for parent, _, edge in dag.in_edges(node, data="edge") if edge.weight
            )
            change[node] = np.where(cut_off.get(node, False), still, sum(pushes, still))
    return change
