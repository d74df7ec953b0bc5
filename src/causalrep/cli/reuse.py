"""The commands that start from a result folder."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import causalrep
from causalrep.cli.terminal import PATH, show, working
from causalrep.errors import InputError, listing
from causalrep.outputs import check_writable, write_folder


@click.command()
@click.argument("result", metavar="DIR", type=PATH)
@click.argument("data", type=PATH)
@click.option("--out", type=PATH, metavar="DIR2", required=True, help="The folder for latents.csv and rows.csv.")
@click.option("--id", metavar="COL", help="The column that names each row. Default: as in the fit.")
@click.option("--missing", metavar="VALUE", multiple=True, help="A further code that means skipped.")
@click.option("--array", metavar="NAME", help="The array, sheet or layer to read.")
def apply(result: Path, data: Path, out: Path, **options: Any) -> None:
    """Score the rows of DATA with the result in DIR. Columns are matched by name."""
    with working():
        from causalrep.result.folder import table_files

        check_writable(out, "apply", ["latents.csv", "rows.csv"])
        scores = causalrep.apply(result, data, **options)
        write_folder(out, "apply", files := table_files(scores))
    show(*scores.notes, f"Wrote {listing(files)} to {out}")


@click.command()
@click.argument("result", metavar="DIR", type=PATH)
@click.argument("names", metavar="OLD=NEW...", nargs=-1, required=True)
def rename(result: Path, names: tuple[str, ...]) -> None:
    """Give latents new names in all the files of the result in DIR."""
    with working():
        pairs = [name.partition("=") for name in names]
        for old, sign, _ in pairs:
            if not sign:
                raise InputError(f"{old!r} gives no new name. Write it as {old}=NEW.")
        renamed = causalrep.load(result).rename({old.strip(): new for old, _, new in pairs})
        renamed.save(result)
    show(f"The latents in {result} are now {', '.join(renamed.graph.latents)}.")
