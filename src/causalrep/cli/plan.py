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
@click.option("--effect", type=float, help="Of a treatment on its scale, in standard deviations. Default: 0.5.")
@click.option("--correlation", type=float, help="Of a measured cause with its scale. Default: 0.3.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
def plan(
    folder: Path | None,
    graph: str | None,
    experiments: tuple[str, ...],
    interventions: str | None,
    as_json: bool,
    **strengths: float | None,
) -> None:
    """Say what experiments identify and which to run next, for a hypothesised graph or the result in DIR.

    For a result on scales, also say which study would direct each undirected link, and with how many people.
    """
    with working():
        from causalrep import planning

        given = {name: value for name, value in strengths.items() if value is not None}
        found = planning.plan(folder, graph, experiments, interventions, **given)
    if as_json:
        click.echo(json.dumps(found.to_json(), indent=1))
    else:
        show(str(found))
