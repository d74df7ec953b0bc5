"""Background knowledge, as the user states it."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from causalrep.encodings import find_encoding, utf8_pieces
from causalrep.errors import InputError, suggestion


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """What is known before the data. Names may be patterns, and may be those of `clusters`.

    >>> Knowledge.of({"forbid": "mood -> sleep*", "clusters": {"mood": ["sad", "low"]}}).forbid
    ('mood -> sleep*',)
    """

    forbid: tuple[str, ...] = ()  # "a -> b": no such arrow; "a -- b": no edge either way
    require: tuple[str, ...] = ()  # "a -> b": this arrow; "a -- b": an edge either way
    tiers: tuple[tuple[str, ...], ...] = ()  # nothing causes an earlier tier; all that is not listed comes last
    clusters: dict[str, tuple[str, ...]] = field(default_factory=dict)  # a latent's name -> columns that measure it

    @classmethod
    def of(cls, given: Knowledge | Mapping[str, Any] | str | os.PathLike[str]) -> Knowledge:
        """From a mapping with the fields' names, or a TOML file of one."""
        entries = vars(given) if isinstance(given, Knowledge) else given if isinstance(given, Mapping) else _read(given)
        entries = {str(key).lower(): value for key, value in entries.items()}
        known = [entry.name for entry in fields(cls)]
        for key in entries.keys() - known:
            raise InputError(f"The knowledge has an unknown entry {key!r}. {suggestion(key, known)}")
        tiers, clusters = entries.get("tiers", ()), entries.get("clusters", {})
        if not isinstance(clusters, Mapping) or not isinstance(tiers, list | tuple):
            raise InputError('In the knowledge, write tiers = [["age"], ["Q*"]] and clusters = {Mood = ["Q1", "Q2"]}.')
        for key in clusters.keys() & set(known):
            raise InputError(f"In the knowledge, {key!r} stands under [clusters]. Move it above that heading.")
        return cls(
            forbid=_texts(entries.get("forbid", ())),
            require=_texts(entries.get("require", ())),
            tiers=tuple(map(_texts, tiers)),
            clusters={str(name): _texts(members) for name, members in clusters.items()},
        )


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value, Iterable) and not isinstance(value, str) else (str(value),)


def _read(path: str | os.PathLike[str]) -> dict[str, Any]:
    file = Path(path).expanduser()
    try:
        return tomllib.loads(b"".join(utf8_pieces(file, find_encoding(file))).decode())
    except InputError as error:
        raise InputError(f"The knowledge file {path} is not text in a known encoding. Save it in UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read the knowledge file {path}: {error.strerror}.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'The knowledge file {path} is not valid TOML: {error}. A line looks like: forbid = ["a -> b", "c -- d"]'
        ) from error
