"""`causalrep methods`."""

from __future__ import annotations

import click

from causalrep.cli.terminal import show
from causalrep.methods import METHODS
from causalrep.options import flag


@click.command()
def methods() -> None:
    """Each method: the data it needs, what it assumes and what it identifies."""
    from rich.table import Table
    from rich.text import Text

    for method in METHODS.values():
        table = Table.grid(padding=(0, 2))
        also_pictures = method.is_neural and not method.needs.startswith("Pictures")
        table.add_row("  Needs", method.needs + " Or pictures in place of the columns." * also_pictures)
        table.add_row("  Assumes", method.assumes)
        table.add_row("  Identifies", method.identifies)
        table.add_row(
            "  Options",
            " ".join([*(flag(o) for o in sorted(method.requires)), *(f"[{flag(o)}]" for o in sorted(method.optional))]),
        )
        show(Text.assemble((method.name, "bold"), f": {method.title} ({method.papers})"), table, "")
