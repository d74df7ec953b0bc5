"""How much input is read, so that more is refused before it exhausts the memory."""

from __future__ import annotations

from pathlib import Path

from causalrep.errors import InputError

MOST_COLUMNS = 100_000  # the human annotation has about 80,000 genes
MOST_VALUES = 1_000_000_000  # 4 GB in single precision; of a sparse matrix, only the stored ones count
MOST_SHEET_CELLS = 50_000_000  # each becomes a Python object
MOST_TEXT_BYTES = 2_000_000_000
MOST_WORKBOOK_BYTES = 250_000_000
MOST_FILE_BYTES = 50_000_000_000


def refuse_large_file(path: Path, size: int, most: int) -> None:
    if size > most:
        raise InputError(
            f"{path} holds more than {most / 1e9:g} GB, the limit for this kind of file. Keep only the rows and "
            "columns that you need; Parquet and .h5ad files may be larger than text and workbooks."
        )


def refuse_large_table(rows: int, columns: int, stored: int | None = None, most: int | None = None) -> None:
    """`stored` is the number of values that a sparse matrix holds."""
    if columns > MOST_COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. Save only the columns that you "
            "need or, if its columns are the observations, transpose it."
        )
    values, most = rows * columns if stored is None else stored, most or MOST_VALUES
    if values > most:
        raise InputError(
            f"The table holds {values:,} values ({rows:,} rows, {columns:,} columns), and the limit is {most:,}. "
            "Save fewer rows or columns or, if most values are 0, a sparse matrix in an .h5ad file."
        )
