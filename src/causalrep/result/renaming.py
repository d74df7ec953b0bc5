"""Giving latents new names, wherever a result mentions them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import pandas as pd

from causalrep.errors import InputError, suggestion
from causalrep.result.integrity import blaming_edits
from causalrep.result.result import Record

MENTIONING = ["identifiability", "checks", "targets", "blocks", "strongest", "stability", "panels"]
# These hold the format's own words, which a latent may happen to be called too.
FIXED = {"name", "status", "level", "kind", "array", "title"}


@blaming_edits
def renamed(result: Record, given: Mapping[str, str]) -> Record:
    latents, names = result.graph.latents, {old: str(new).strip() for old, new in given.items()}
    others = {column.name for column in result.data.columns} | {*result.data.left_out, *result.targets}
    after = [names.get(latent, latent) for latent in latents]
    for old, new in names.items():
        if old not in latents:
            raise InputError(f"There is no latent {old!r}. {suggestion(old, latents) if latents else ''}".strip())
        if not new or new in others or after.count(new) > 1:
            raise InputError(f"{old} cannot be called {new!r}: a name must differ from every column's and latent's.")
    # Other names take part so that the longest match wins: in the column "L1 score", L1 is no latent.
    known = sorted({*latents, *others}, key=len, reverse=True)
    mention = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, known))})(?!\w)")

    def substitute(value: Any) -> Any:
        if isinstance(value, str):
            return mention.sub(lambda match: names.get(match[0], match[0]), value)
        if isinstance(value, list | tuple):
            return type(value)(map(substitute, value))
        if isinstance(value, dict):
            return {names.get(key, key): substitute(entry) for key, entry in value.items()}
        if is_dataclass(value) and not isinstance(value, type):
            return replace(
                value, **{f.name: substitute(getattr(value, f.name)) for f in fields(value) if f.name not in FIXED}
            )
        return value

    return replace(
        result,
        graph=result.graph.renamed(names),
        latents=None if result.latents is None else result.latents.rename(columns=names),
        predictions=_with_targets_renamed(result, names),
        **{name: substitute(getattr(result, name)) for name in MENTIONING},
    )


def _with_targets_renamed(result: Record, names: Mapping[str, str]) -> pd.DataFrame | None:
    """The predictions for pairs name latents. Those for --target hold the user's own labels."""
    if result.predictions is None or not result.options.pair:
        return result.predictions
    return result.predictions.replace({"target": names})
