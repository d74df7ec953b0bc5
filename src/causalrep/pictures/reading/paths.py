"""Which column of a table names picture files, and where those files are."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from causalrep.data_options import DataOptions
from causalrep.errors import InputError, listing
from causalrep.outputs import MANIFEST
from causalrep.pictures.images import refuse_many_pictures
from causalrep.study.selection import chosen_columns, design_columns
from causalrep.study.table import Table

ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
CELLS_LOOKED_AT = 50


def names_picture(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and str(value).strip().lower().endswith(ENDINGS)


def from_paths(paths: Sequence[str | os.PathLike[str]]) -> Table:
    return Table(pd.DataFrame({"file": [str(path) for path in paths]}))


def from_folder(folder: Path) -> Table | None:
    """The pictures in a folder and in its own folders, whose names may be a design. None if there are none."""
    found = (path.relative_to(folder) for pattern in ("*", "*/*") for path in folder.glob(pattern))
    outputs = {manifest.parent.name for manifest in folder.glob(f"*/{MANIFEST}")}  # whatif's sheet is no data
    shown = (path for path in found if not any(part.startswith(".") or part in outputs for part in path.parts))
    files = sorted(filter(names_picture, shown))
    columns = {"file": [path.as_posix() for path in files]}
    if any(len(path.parts) > 1 for path in files):
        columns["folder"] = [path.parent.name for path in files]
    return Table(pd.DataFrame(columns), folder=folder) if files else None


def path_columns(table: Table) -> list[str]:
    """Those in which most of the first cells that are not empty end like a picture file."""
    found = []
    for name in table.frame.select_dtypes(exclude=["number", "bool", "datetime"]):
        cells = table.frame[name].dropna().head(CELLS_LOOKED_AT)
        if 2 * sum(map(names_picture, cells)) > sum(bool(str(cell).strip()) for cell in cells):
            found.append(name)
    return found


def path_column(table: Table, options: DataOptions) -> str | None:
    """The column of the pictures to fit. With --columns, --exclude or a design option, paths are mere names."""
    if not (found := path_columns(table)):
        return None
    roles = design_columns(options, table.names)
    used = {name for names in roles.values() for name in names}
    chosen = [name for name in chosen_columns(options, table.names) if name not in used]
    if not chosen or options.backbone:  # then --id only says what is so anyway
        chosen += roles["--id"]
    found = [name for name in found if name in chosen]
    if len(found) > 1:
        raise InputError(
            f"The columns {listing(map(repr, found))} all name pictures, and a row has one. Choose it with --columns. "
            "For pairs or frames, give each picture a row, with --pair or --time."
        )
    return found[0] if found else None


def existing_paths(table: Table, column: str) -> list[Path]:
    refuse_many_pictures(table.rows)
    if names_picture(column):
        raise InputError(f"The table starts with the picture {column}. Add a first line that names the columns.")
    cells = table.frame[column].astype("string").fillna("").str.strip().tolist()
    if "" in cells:
        raise InputError(
            f"The column {column!r} names no picture in {table.place(cells.index(''))}"
            f"{_more(cells.count(''), 'row')}. Fill in the path, or delete the row."
        )
    found = [_located(cell, table.folder or Path()) for cell in cells]
    if None in found:
        row, absent = found.index(None), found.count(None)
        where = (
            f"the table's folder, {table.folder.absolute()}" if table.folder else f"the current folder, {Path.cwd()}"
        )
        has_others = absent == len(cells) and len(table.measurable) > 1
        raise InputError(
            f"There is no file {cells[row]} (column {column!r}, {table.place(row)}){_more(absent, 'file')}. A path "
            f"starts from {where}. Correct it, or delete the row."
            + f" To fit the other columns instead of pictures, add --id {column}."
            * has_others
        )
    return [path for path in found if path]


def _located(cell: str, folder: Path) -> Path | None:
    spellings = (os.path.expanduser(spelling) for spelling in (cell, cell.replace("\\", "/")))  # noqa: PTH111
    # Unlike pathlib's, these functions raise nothing for a name that is too long or a user that is unknown.
    return next((folder / path for path in spellings if os.path.isfile(folder / path)), None)  # noqa: PTH113


def _more(count: int, noun: str) -> str:
    return f", and likewise for {count - 1:,} more {noun}{'s' * (count > 2)}" if count > 1 else ""
