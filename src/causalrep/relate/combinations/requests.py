"""The combinations that a user asks for."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from causalrep.errors import InputError, suggestion


def asked_for(request: str | Sequence[str], known: Collection[str], control: str) -> list[str]:
    """The perturbations in a user's "A+B" or ("A", "B"). A known name may itself hold a plus."""
    parts = (_split(request, known) if isinstance(request, str) else None) or (
        request.split("+") if isinstance(request, str) else request
    )
    names = [name for part in parts if (name := str(part).strip()) != control]
    for name in names:
        if name not in known:
            problem = f"There is no perturbation {name!r}." if name else f"{request!r} lacks a name; write A+B."
            raise InputError(f"{problem} {suggestion(name, known)}")
        if names.count(name) > 1:
            raise InputError(f"{request!r} has {name!r} twice. A combination is of different perturbations.")
    return names


def _split(text: str, known: Collection[str]) -> list[str] | None:
    pieces, names, start = text.split("+"), [], 0
    while start < len(pieces):
        ends = [end for end in range(start + 1, len(pieces) + 1) if "+".join(pieces[start:end]).strip() in known]
        if not ends:
            return None
        names.append("+".join(pieces[start : ends[-1]]))
        start = ends[-1]
    return names
