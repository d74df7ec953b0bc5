"""`causalrep export`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from causalrep.cli.terminal import working
from causalrep.printing import visible_lines


@click.command()
@click.argument("folder", type=click.Path(path_type=Path), metavar="DIR")
@click.option("--to", "format", metavar="FORMAT", required=True, help="dot, graphml, csv (the edges) or lavaan.")
def export(folder: Path, format: str) -> None:
    """Print the graph of the result in DIR, for use in another tool."""
    with working():
        from causalrep.fitted import load

        text = load(folder, tables=False).export(format)
    if sys.stdout.isatty():  # a file or a program gets the names as they are
        text = visible_lines(text)
    # As bytes, so that it is UTF-8 whatever the terminal's encoding.
    click.echo(text.encode(), nl=False)
