"""`translate`: rows as they would be in another domain, and new rows that match across the domains."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causalrep.errors import InputError, listing
from causalrep.options import Options
from causalrep.pictures.images import Pictures, on_disk
from causalrep.printing import with_visible_repr
from causalrep.result import Record
from causalrep.result.integrity import blaming_edits
from causalrep.reuse import Fitted, opened, read_new_rows
from causalrep.study import Study, env_label
from causalrep.study.design.spelling import find_label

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


@blaming_edits
def translate(
    result: Fitted,
    data: Any = None,
    to: object = None,
    *,
    source: object = None,
    draw: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Translation:
    """The rows of `data` as they would be in the domain `to`; or, with `draw`, so many new tuples.

    `result` comes from the method translate. A row's own domain is `source`, or else its label in the fitted --env
    column, or else the likeliest one. `seed` settles what is drawn. The options are those of `apply`.
    """
    fitted, _ = opened(result)
    if fitted.method != "translate":
        raise InputError(
            f"The method {fitted.method} cannot translate. Run discover with --env COL --method translate."
        )
    rng = np.random.default_rng(Options.of({"seed": seed}).seed)
    if draw is not None:
        if any(value is not None for value in (data, to, source)) or Options.of(options).given():
            raise InputError(
                "--draw makes new rows in every domain, so it takes no DATA, --to or --from. Leave them out."
            )
        return _drawn(fitted, draw, rng)
    if data is None or to is None:
        domains = listing(fitted.details["domains"], 30)
        raise InputError(f"Give DATA and --to one of: {domains}. For new rows in every domain, give --draw N instead.")
    target, origin = _domain(fitted, to, "--to"), None if source is None else _domain(fitted, source, "--from")
    return _translated(fitted, read_new_rows(fitted, data, options), origin, target, rng)


def _translated(fitted: Record, study: Study, origin: int | None, target: int, rng: np.random.Generator) -> Translation:
    from causalrep.methods.translation.method import labelled_domains, translator_of
    from causalrep.methods.translation.translator import batches, rows_of

    translator, names = translator_of(fitted), np.array(fitted.details["domains"], object)
    source = labelled_domains(fitted, study) if origin is None else np.full(study.rows, origin)
    unknown = source < 0

    def part(rows: np.ndarray) -> np.ndarray:
        x = rows_of(study, rows)
        source[rows] = translator.sources(x, source[rows])
        return translator.translate(x, source[rows], np.full(len(rows), target), rng)

    measurements, pictures = _gathered(fitted, map(part, batches(study)), study.rows)
    rows = study.design if len(study.design.columns) else pd.DataFrame({"row": np.arange(1, study.rows + 1)})
    rows = rows.assign(**{_free("from", rows): names[source], _free("to", rows): names[target]})
    notes = (*study.notes, *_inferred(fitted, study, unknown, names[source[unknown]]), *_doubts(fitted))
    return Translation(measurements, pictures, rows, notes, study.pictures)


def _drawn(fitted: Record, count: int, rng: np.random.Generator) -> Translation:
    from causalrep.methods.translation.method import translator_of
    from causalrep.methods.translation.translator import spans

    names, format = fitted.details["domains"], fitted.data.pictures
    most = int(
        MOST_DRAWN_BYTES / len(names) / (np.prod(format.shape) if format else 8 * len(fitted.graph.columns) + 16)
    )
    if not isinstance(count, Integral) or isinstance(count, bool) or not 1 <= count <= most:
        raise InputError(f"--draw must be a whole number from 1 to {most:,}, not {count!r}.")
    translator, env = translator_of(fitted), fitted.details["env"]
    parts = (np.concatenate(translator.draw(len(span), rng)) for span in spans(count))
    rows = pd.DataFrame({_free("tuple", [env]): np.repeat(np.arange(1, count + 1), len(names)), env: names * count})
    return Translation(*_gathered(fitted, parts, len(rows)), rows, _doubts(fitted))


def _gathered(fitted: Record, parts: Iterable[np.ndarray], count: int) -> tuple[pd.DataFrame | None, np.ndarray | None]:
    if fitted.data.pictures is None:
        return pd.DataFrame(np.concatenate(list(parts)), columns=list(fitted.graph.columns), copy=False), None
    shape = (count, *fitted.data.pictures.shape)
    is_large = np.prod(shape) > LARGEST_IN_MEMORY
    return None, on_disk(parts, shape, "Drawing pictures") if is_large else np.concatenate(list(parts))


def _domain(fitted: Record, given: object, option: str) -> int:
    names = fitted.details["domains"]
    if (found := find_label(env_label(given) or "", names)) is None:
        raise InputError(f"The fit has no domain {str(given)!r}. Give {option} one of: {listing(names, 30)}.")
    return names.index(found)


def _free(name: str, taken: Iterable[object]) -> str:
    return _free(f"({name})", taken) if name in taken else name


def _inferred(fitted: Record, study: Study, unknown: np.ndarray, inferred: np.ndarray) -> list[str]:
    if not unknown.any():
        return []
    counts = listing((f"{name} ({count:,})" for name, count in pd.Series(inferred).value_counts().items()), 30)
    notes = [f"Rows without a known domain were taken to be from their likeliest: {counts}. To say, give --from."]
    if (env := fitted.details["env"]) in study.design and len(new := study.design[env][unknown].dropna().unique()):
        notes.append(f"The fit never saw {listing(new)} in {env}, and may translate such rows poorly.")
    return notes


def _doubts(fitted: Record) -> tuple[str, ...]:
    return tuple(f"The fit failed a check. {check.message}" for check in fitted.checks if check.status == "fail")
