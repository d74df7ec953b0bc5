"""Rows as they would be in another domain, and new rows that match across the domains, as the user gets them."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from causalrep.errors import InputError, listing
from causalrep.methods.translation.translator import Translator, batches, rows_of, spans
from causalrep.pictures.images import Pictures, on_disk
from causalrep.printing import with_visible_repr
from causalrep.result import Record
from causalrep.study import Study

MOST_DRAWN_BYTES = 2e9
LARGEST_IN_MEMORY = 100e6  # bytes of pictures; more are kept in a temporary file


@with_visible_repr
class Translation(NamedTuple):
    """One row for each input row or, of drawn tuples, for each domain of the first tuple, then of the second, ..."""

    measurements: pd.DataFrame | None  # of a table
    pictures: np.ndarray | None  # uint8 (rows, height, width, channels)
    rows: pd.DataFrame  # the id and design columns with "from" and "to"; of tuples, "tuple" and the domain
    notes: tuple[str, ...] = ()
    given: Pictures | None = None  # the input, at the size of `pictures`


def translated(
    translator: Translator, fitted: Record, study: Study, origin: int | None, target: int, rng: np.random.Generator
) -> Translation:
    names = np.array(translator.domains, object)
    source = translator.labelled_domains(study) if origin is None else np.full(study.rows, origin)
    unknown = source < 0

    def part(rows: np.ndarray) -> np.ndarray:
        x = rows_of(study, rows)
        source[rows] = translator.sources(x, source[rows])
        return translator.translate(x, source[rows], np.full(len(rows), target), rng)

    measurements, pictures = _gathered(fitted, map(part, batches(study)), study.rows)
    rows = study.design if len(study.design.columns) else pd.DataFrame({"row": np.arange(1, study.rows + 1)})
    rows = rows.assign(**{_free("from", rows): names[source], _free("to", rows): names[target]})
    notes = (*study.notes, *_inferred(translator.env, study, unknown, names[source[unknown]]))
    return Translation(measurements, pictures, rows, notes, study.pictures)


def drawn(translator: Translator, fitted: Record, count: int, rng: np.random.Generator) -> Translation:
    env, names, format = translator.env, translator.domains, fitted.data.pictures
    most = int(
        MOST_DRAWN_BYTES / len(names) / (np.prod(format.shape) if format else 8 * len(fitted.graph.columns) + 16)
    )
    if not isinstance(count, Integral) or isinstance(count, bool) or not 1 <= count <= most:
        raise InputError(f"--draw must be a whole number from 1 to {most:,}, not {count!r}.")
    parts = (np.concatenate(translator.draw(len(span), rng)) for span in spans(count))
    rows = pd.DataFrame({_free("tuple", [env]): np.repeat(np.arange(1, count + 1), len(names)), env: names * count})
    return Translation(*_gathered(fitted, parts, len(rows)), rows)


def _gathered(fitted: Record, parts: Iterable[np.ndarray], count: int) -> tuple[pd.DataFrame | None, np.ndarray | None]:
    if fitted.data.pictures is None:
        return pd.DataFrame(np.concatenate(list(parts)), columns=list(fitted.graph.columns), copy=False), None
    shape = (count, *fitted.data.pictures.shape)
    is_large = np.prod(shape) > LARGEST_IN_MEMORY
    return None, on_disk(parts, shape, "Drawing pictures") if is_large else np.concatenate(list(parts))


def _free(name: str, taken: Iterable[object]) -> str:
    return _free(f"({name})", taken) if name in taken else name


def _inferred(env: str, study: Study, unknown: np.ndarray, inferred: np.ndarray) -> list[str]:
    if not unknown.any():
        return []
    counts = listing((f"{name} ({count:,})" for name, count in pd.Series(inferred).value_counts().items()), 30)
    notes = [f"Rows without a known domain were taken to be from their likeliest: {counts}. To say, give --from."]
    if env in study.design and len(new := study.design[env][unknown].dropna().unique()):
        notes.append(f"The fit never saw {listing(new)} in {env}, and may translate such rows poorly.")
    return notes
