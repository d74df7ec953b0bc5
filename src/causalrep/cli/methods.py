"""`causalrep methods`."""

from __future__ import annotations

import click

from causalrep.choice import options_of
from causalrep.cli.terminal import show
from causalrep.core.method import Method
from causalrep.registry import all_methods
from causalrep.settings import flag, settings_of


@click.command()
def methods() -> None:
    """Each method: the data it needs, what it assumes and what it identifies."""
    from rich.table import Table
    from rich.text import Text

    for method in all_methods().values():
        table = Table.grid(padding=(0, 2))
        for heading, text in described(method).items():
            table.add_row(f"  {heading}", Text(text))
        title = method.title or (method.__doc__ or "").partition("\n")[0]
        papers = f" ({method.papers})" * bool(method.papers)
        show(
            Text.assemble((method.name, "bold"), f": {title}{papers}"),
            table,
            "",
        )


def described(method: type[Method]) -> dict[str, str]:
    """Return a method's declaration in words, by heading."""
    only_in_python = {name for name, declared in settings_of(method).items() if declared.kind is None}
    optional = options_of(method) - {*method.requires, *settings_of(Method), *only_in_python}
    limit = f"{method.most_columns:,} columns" + ", or pictures" * method.takes_pictures
    parts = {
        "Needs": method.needs,
        "Assumes": method.assumes,
        "Identifies": method.identifies,
        "Takes": f"Up to {limit}.",
        "Options": " ".join([*map(flag, sorted(method.requires)), *(f"[{flag(name)}]" for name in sorted(optional))]),
    }
    return {heading: text for heading, text in parts.items() if text}
