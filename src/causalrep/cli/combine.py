"""The command that predicts combinations of perturbations."""

from __future__ import annotations

from pathlib import Path

import click

import causalrep
from causalrep.cli.terminal import PATH, show, working
from causalrep.errors import listing
from causalrep.outputs import check_writable, write_folder

MOST_DRAWN = 50
TABLES = ["predicted", "lower", "upper", "additive", "control", "network"]


@click.command()
@click.argument("result", metavar="DIR", type=PATH)
@click.argument("requests", metavar="[A+B]...", nargs=-1)
@click.option("--out", type=PATH, metavar="DIR2", required=True, help="The folder for the files.")
def combine(result: Path, requests: tuple[str, ...], out: Path) -> None:
    """Predict the mean profile of perturbations applied together, with intervals. Default: every pair."""
    with working():
        from causalrep.pictures.png import sheet_png
        from causalrep.spreadsheet import to_csv

        check_writable(out, "combine", [f"{name}.csv" for name in TABLES])
        found = causalrep.combine(result, *requests)
        tables = {name: getattr(found, name) for name in TABLES} | {"control": found.control.to_frame().T}
        label = "combination"
        while label in found.predicted.columns:
            label = f"({label})"
        files = {f"{name}.csv": to_csv(own.reset_index(names=label)) for name, own in tables.items() if own is not None}
        if found.pictures is not None:
            rows = list(found.predicted.index[:MOST_DRAWN])
            files["combinations.png"] = sheet_png(found.pictures[:MOST_DRAWN], rows, ["predicted", "additive"])
        write_folder(out, "combine", files)
    show(*found.notes, f"Wrote {listing(files)} to {out}")
