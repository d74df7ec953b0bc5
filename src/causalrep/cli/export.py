"""`causalrep export`."""

from __future__ import annotations

from pathlib import Path

import click

from causalrep.cli.terminal import working


@click.command()
@click.argument("folder", type=click.Path(path_type=Path), metavar="DIR")
@click.option("--to", "format", metavar="FORMAT", required=True, help="dot, graphml, csv (the edges) or lavaan.")
def export(folder: Path, format: str) -> None:
    """Print the graph of the result in DIR, for use in another tool."""
    with working():
        from causalrep.folder import load

        text = load(folder, tables=False).export(format)
    # As bytes, so that it is UTF-8 whatever the terminal's encoding.
    click.echo(text.encode(), nl=False)
