"""`causalrep discover` and `causalrep example`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import causalrep
from causalrep.cli.declared import WithSettings
from causalrep.cli.terminal import PATH, show, working
from causalrep.examples import EXAMPLES, find_example

if TYPE_CHECKING:
    from causalrep.fitted import Result


@click.command(cls=WithSettings)
@click.argument("data", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="DIR", required=True, help="The folder for the result files.")
def discover(data: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Fit DATA, print a summary and write the result files. Several tables are unpaired domains.

    Pictures are an .npy or .npz array, a table with a column of paths, or a folder.
    """
    with working():
        from causalrep.folder import check_folder

        check_folder(out, data)
        result = causalrep.discover(data, **options)
        result.save(out)
    _present(result, out)


@click.command()
@click.argument("name", required=False)
@click.option("--out", type=PATH, metavar="DIR", help="Also write the result files to this folder.")
def example(name: str | None, out: Path | None) -> None:
    """List the worked examples, or run the one called NAME."""
    if name is None:
        show(*(f"{name}: {entry.about}\n" for name, entry in EXAMPLES.items()), "Run one: causalrep example NAME")
        return
    with working():
        result = causalrep.example(name)
        if out:
            result.save(out)
    show(f"{find_example(name).about}\n")
    _present(result, out)


def _present(result: Result, out: Path | None) -> None:
    from causalrep.result.summary import summary

    show(summary(result), *([f"\nThe result files are in {out}"] if out else []))
