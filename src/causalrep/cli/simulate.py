"""`causalrep simulate`."""

from __future__ import annotations

from pathlib import Path

import click

from causalrep.cli.terminal import PATH, BadInput, show, working


@click.command()
@click.argument("name", required=False)
@click.option("--out", type=PATH, metavar="DIR", help="The folder for the data and their truth.")
@click.option("--seed", type=int, default=0, help="Draws the model and its rows. Default: 0.")
@click.option("--rows", type=int, help="Rows of each environment, domain or file, or pairs. Default: as listed.")
@click.option("--all", "everything", is_flag=True, help="List the variants too, with and without broken assumptions.")
def simulate(name: str | None, out: Path | None, seed: int, rows: int | None, everything: bool) -> None:
    """List the scenarios, or write the data of the one called NAME with their truth."""
    if name is None:
        _list(everything)
        return
    with working():
        from causalrep.simulate import files

        scenario = files.find_scenario(name)
        if out is None:
            raise BadInput("Give --out a folder for the data.")
        case = files.simulate(name, seed, rows, out)
    show(f"{name}: {scenario.about}.", f"The data and their truth are in {out}. To fit them:\n")
    click.echo(files.discover_command(scenario, case, out))


def _list(everything: bool) -> None:
    from rich.table import Table

    from causalrep.simulate.scenarios import SCENARIOS

    table = Table("Name", "Method", "Rows", *["Broken"] * everything, "Data", box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    for scenario in SCENARIOS.values():
        if everything or not scenario.name.startswith(f"{scenario.design}-"):
            broken = [scenario.broken or ""] * everything
            table.add_row(scenario.name, scenario.methods[0], f"{scenario.rows:,}", *broken, scenario.about)
    show(table, "\nWrite one: causalrep simulate NAME --out DIR")
    if not everything:
        show(f"List all {len(SCENARIOS)}, with those that break an assumption: causalrep simulate --all")
