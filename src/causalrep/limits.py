"""How much input is held and how much is streamed, so that more is refused before it exhausts the memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from causalrep.errors import InputError

MOST_COLUMNS = 100_000  # the human annotation has about 80,000 genes
MOST_VALUES = 1_000_000_000  # 4 GB in single precision; of a sparse matrix, only the stored ones count
MOST_SHEET_CELLS = 50_000_000  # each becomes a Python object
MOST_TEXT_BYTES = 2_000_000_000  # of a matrix typed as a triangle, which cannot be streamed
MOST_WORKBOOK_BYTES = 250_000_000
MOST_FILE_BYTES = 50_000_000_000  # also unpacked; a Parquet folder may hold more
MOST_STREAMED_ROWS = 200_000_000  # a design column, and a column that is being checked, take 1.6 GB each

# Reading a table whole takes about four times its size. Above this size as numbers or as text, it stays on disk.
HELD_BYTES = 200_000_000
PARTITION_VALUES = 20_000_000  # enough to outweigh the cost of sending a task
SLAB_VALUES = 400_000  # they stay in the processor's cache


def is_large(rows: int, columns: int, stored: int | None = None) -> bool:
    return 8 * (rows * columns if stored is None else stored) > HELD_BYTES


def slab_rows(columns: int) -> int:
    """A wide table's columns each cost a call, which must have enough rows to repay it."""
    return max(SLAB_VALUES // max(columns, 1), 256)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # on a damaged file the readers raise errors of every type
        cause = " ".join(str(error).split())[:120].rstrip(".") or type(error).__name__
        raise InputError(
            f"{path} cannot be read as a {path.suffix or 'text'} file ({cause}). It may be damaged, or of another "
            "format than its name says: save it again, or correct the name's ending."
        ) from error


def refuse_large_stream(rows: int, columns: int) -> None:
    refuse_large_table(rows, columns, 0)
    if rows > MOST_STREAMED_ROWS:
        raise InputError(f"The table has {rows:,} rows, and the limit is {MOST_STREAMED_ROWS:,}. Give a random sample.")


def refuse_holding(method: str, rows: int, columns: int) -> None:
    if rows * columns > MOST_VALUES:
        raise InputError(
            f"The method {method} holds its rows in memory. These are {rows * columns:,} values ({rows:,} rows, "
            f"{columns:,} columns), and the limit is {MOST_VALUES:,}. Give a random sample, or fewer --columns."
        )


def refuse_large_file(path: Path, size: int, most: int) -> None:
    if size > most:
        raise InputError(
            f"{path} holds more than {most / 1e9:g} GB, the limit for this kind of file. Keep only the rows and "
            "columns that you need; a folder of Parquet files may be larger."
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
