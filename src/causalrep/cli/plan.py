"""`causalrep plan`."""

from __future__ import annotations

import json
from pathlib import Path

import click

from causalrep.cli.terminal import PATH, show, working


@click.command()
@click.argument("folder", metavar="[DIR]", type=PATH, required=False)
@click.option("--graph", metavar="ARROWS", help="As 'A->B, B->C, D', or a file of such lines, or an edge CSV.")
@click.option(
    "--experiment",
    "experiments",
    metavar="NAMES",
    multiple=True,
    help="One experiment's targets, as A or B,C. Repeat it.",
)
@click.option("--interventions", type=click.Choice(["soft", "hard"]), help="Default: as in the result, or else soft.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
def plan(
    folder: Path | None, graph: str | None, experiments: tuple[str, ...], interventions: str | None, as_json: bool
) -> None:
    """Say what experiments identify and which to run next, for a hypothesised graph or the result in DIR."""
    with working():
        from causalrep import planning

        found = planning.plan(folder, graph, experiments, interventions)
    if as_json:
        click.echo(json.dumps(found.to_json(), indent=1))
    else:
        show(str(found))
