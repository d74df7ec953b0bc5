"""`causalrep translate`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import causalrep
from causalrep.cli.reuse import reading_options
from causalrep.cli.terminal import PATH, show, working
from causalrep.errors import listing
from causalrep.outputs import Content, check_writable, write_folder

if TYPE_CHECKING:
    from causalrep.translation import Translation


@click.command(params=reading_options())
@click.argument("result", metavar="DIR", type=PATH)
@click.argument("data", type=PATH, required=False)
@click.option("--to", metavar="DOMAIN", help="The domain to translate the rows of DATA to.")
@click.option("--from", "source", metavar="DOMAIN", help="Their own domain. Default: by the --env column, or inferred.")
@click.option("--draw", type=int, metavar="N", help="In place of DATA: draw N new tuples, each a row in every domain.")
@click.option("--out", type=PATH, metavar="DIR2", required=True, help="The folder for the files.")
@click.option("--seed", type=int, default=0, help="For all that is drawn at random.")
def translate(result: Path, data: Path | None, out: Path, **options: Any) -> None:
    """The pictures or rows of DATA as they would be in another domain, by a result of --method translate."""
    with working():
        from causalrep.pictures.showing.counterfactuals import FILES
        from causalrep.spreadsheet import to_csv

        fitted = causalrep.load(result, tables=False)
        names = ["rows.csv", *(FILES if fitted.data.pictures else ["measurements.csv"])]
        check_writable(out, "translate", names, [data] if data else [])
        made = causalrep.translate(fitted, data, **options)
        files = _picture_files(made, fitted.details["domains"])
        tables = {"measurements.csv": made.measurements, "rows.csv": made.rows}
        files |= {name: to_csv(table) for name, table in tables.items() if table is not None}
        write_folder(out, "translate", files)
    show(*made.notes, f"Wrote {listing(files)} to {out}")


def _picture_files(made: Translation, domains: list[str]) -> dict[str, Content]:
    import numpy as np

    from causalrep.pictures.png import sheet_png
    from causalrep.pictures.showing.counterfactuals import ARRAY, MOST_SHOWN, SHEET
    from causalrep.pictures.showing.sheets import row_labels

    if made.pictures is None:
        return {}
    if made.given is None:
        tuples = made.pictures.reshape(-1, len(domains), *made.pictures.shape[1:])[:MOST_SHOWN]
        sheet = sheet_png(tuples.swapaxes(0, 1), domains, [f"tuple {k + 1}" for k in range(len(tuples))])
    else:
        rows, labels = np.arange(min(len(made.pictures), MOST_SHOWN)), ["given", f"to {made.rows.iloc[0, -1]}"]
        sheet = sheet_png(np.array([made.given[rows], made.pictures[rows]]), labels, row_labels(rows))
    return {ARRAY: partial(np.save, arr=made.pictures), SHEET: sheet}
