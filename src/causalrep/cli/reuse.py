"""The commands that start from a result folder."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import causalrep
from causalrep.cli.terminal import PATH, show, working
from causalrep.errors import InputError, listing
from causalrep.outputs import check_writable, write_folder


def _on_new_rows(command: Callable[..., None]) -> click.Command:
    """The arguments and options of a command that reads new rows with a result."""
    decorators = [
        click.argument("result", metavar="DIR", type=PATH),
        click.argument("data", type=PATH),
        click.option("--out", type=PATH, metavar="DIR2", required=True, help="The folder for the files."),
        click.option("--id", metavar="COL", help="The column that names each row. Default: as in the fit."),
        click.option("--missing", metavar="VALUE", multiple=True, help="A further code that means skipped."),
        click.option("--array", metavar="NAME", help="The array, sheet or layer to read."),
        click.option("--encoding", metavar="NAME", help="Of a text file that is neither Unicode nor Windows Western."),
        click.option("--backbone", metavar="DIR", help="Where the backbone of the fit is, if it has moved."),
        click.option(
            "--domain", metavar="NAME", help="Which of several fitted files DATA is like. Default: by columns."
        ),
    ]
    for decorator in reversed(decorators):
        command = decorator(command)
    return click.command()(command)


def _assignments(entries: tuple[str, ...], example: str) -> dict[str, str]:
    pairs = [entry.partition("=") for entry in entries]
    for name, sign, _ in pairs:
        if not sign or [other.strip() for other, _, _ in pairs].count(name.strip()) > 1:
            raise InputError(f"Give {name!r} one value, as in {name}={example}.")
    return {name.strip(): value.strip() for name, _, value in pairs}


@_on_new_rows
def apply(result: Path, data: Path, out: Path, **options: Any) -> None:
    """Score the rows of DATA with the result in DIR. Columns are matched by name."""
    with working():
        from causalrep.folder import table_files

        check_writable(out, "apply", ["latents.csv", "rows.csv", "predictions.csv"], [data])
        scores = causalrep.apply(result, data, **options)
        write_folder(out, "apply", files := table_files(scores))
    show(*scores.notes, f"Wrote {listing(files)} to {out}")


@_on_new_rows
@click.option(
    "--set", "settings", metavar="L=V", multiple=True, required=True, help="In standard deviations, or a label's units."
)
def whatif(result: Path, data: Path, out: Path, settings: tuple[str, ...], **options: Any) -> None:
    """The measurements or pictures that the rows of DATA would have had with a latent set to a value."""
    with working():
        from causalrep.pictures.showing.counterfactuals import FILES, picture_files
        from causalrep.spreadsheet import to_csv

        fitted = causalrep.load(result, tables=False)
        tables = ["latents", "rows"] if fitted.data.pictures else ["measurements", "latents", "rows"]
        names = [f"{name}.csv" for name in tables] + (FILES if fitted.data.pictures else [])
        check_writable(out, "whatif", names, [data])
        after = causalrep.whatif(fitted, data, assigned := _assignments(settings, "2"), **options)
        files = picture_files(after, assigned)
        files |= {f"{name}.csv": to_csv(getattr(after, name)) for name in tables}
        write_folder(out, "whatif", files)
    show(*(after.notes if fitted.data.pictures else ()), f"Wrote {listing(files)} to {out}")


@click.command()
@click.argument("result", metavar="DIR", type=PATH)
@click.argument("names", metavar="OLD=NEW...", nargs=-1, required=True)
def rename(result: Path, names: tuple[str, ...]) -> None:
    """Give latents new names in all the files of the result in DIR."""
    with working():
        renamed = causalrep.load(result).rename(_assignments(names, "Mood"))
        renamed.save(result)
    show(f"The latents in {result} are now {', '.join(renamed.graph.latents)}.")
