"""Parquet, as a file or a partitioned folder, to a `Table`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from causalrep import limits
from causalrep.errors import InputError, listing
from causalrep.study.files.frames import from_frame, from_parts
from causalrep.study.storage.disk.parts import Parts
from causalrep.study.table import Table

ENDINGS = (".parquet", ".pq", ".parq")
# What marks a table whose log says which of its files and rows still count.
LOGS = {"_delta_log": "a Delta Lake", "metadata/*.metadata.json": "an Iceberg", ".hoodie": "a Hudi"}
NO_KEY = "__HIVE_DEFAULT_PARTITION__"
# Without a buffer, Arrow holds a whole row group, which may be the whole file.
BUFFER_BYTES = 1 << 16


@dataclass(frozen=True)
class RowGroups:
    path: Path
    groups: Sequence[int]
    rows: int
    is_local = False

    def batches(self, fields: Sequence[str]) -> Iterator[pa.RecordBatch]:
        size, seen = limits.slab_rows(len(fields)), 0
        with limits.reading(self.path), pq.ParquetFile(self.path, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
            for batch in file.iter_batches(size, self.groups, fields, use_threads=False):
                seen += len(batch)
                yield batch if batch.schema.names == list(fields) else batch.select(fields)
            if seen != self.rows:
                raise ValueError("it changed while it was read")


def read_parquet(path: Path) -> Table:
    with pq.ParquetFile(path) as file:
        rows, columns = file.metadata.num_rows, file.metadata.num_columns
        if not limits.is_large(rows, columns):
            limits.refuse_large_table(rows, columns)
            return from_frame(file.read().to_pandas())
        return from_parts(list(_parts(path, file.metadata)), file.schema_arrow)


def parquet_files(folder: Path) -> list[Path]:
    """In the order of their numbers, without the files that writers keep beside the data."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in ENDINGS)
    shown = (path for path in found if not any(part[0] in "._" and "=" not in part for part in path.parts))
    return [folder / path for path in sorted(shown, key=_numerically) if (folder / path).is_file()]


def _numerically(path: Path) -> list[list[str | int]]:
    return [[int(run) if k % 2 else run for k, run in enumerate(re.split("([0-9]+)", part))] for part in path.parts]


def read_parquet_folder(folder: Path, files: Sequence[Path]) -> Table:
    """Folders named `key=value` give annotations."""
    _refuse_logged_table(files)
    parts, schemas, sizes = list[RowGroups](), [], []
    for path in files:
        with limits.reading(path), pq.ParquetFile(path) as file:
            parts += _parts(path, file.metadata)
            schemas.append(file.schema_arrow)
            sizes.append(file.metadata.num_rows)
    schema, keys = _common_schema(files, schemas), _keys(folder, files)
    if limits.is_large(sum(sizes), len(schema)):
        table = from_parts(parts, schema, ranges_are_ids=False)
    else:
        frame = Parts(parts, schema).arrow(schema.names).to_pandas()
        table = from_frame(frame.reset_index(drop=True) if isinstance(frame.index, pd.RangeIndex) else frame)
    if not (added := [key for key in keys if key not in schema.names]):
        return table
    values = pd.DataFrame({key: np.repeat(keys[key].to_numpy(object), sizes) for key in added})
    note = f"The folders' names give {listing(added)}, which design options can name and which is not measured."
    return replace(table, annotations=pd.concat([table.annotations, values], axis=1), notes=(*table.notes, note))


def _refuse_logged_table(files: Sequence[Path]) -> None:
    for folder in sorted({parent for path in files for parent in path.absolute().parents}):
        for kind in (kind for log, kind in LOGS.items() if any(folder.glob(log))):
            raise InputError(
                f"{folder} is {kind} table. Its Parquet files may also hold rows that were deleted or replaced, which "
                "only its log tells apart. Export its current version to plain Parquet, and give that."
            )


def _parts(path: Path, metadata: pq.FileMetaData) -> Iterator[RowGroups]:
    groups, rows = [], 0
    for group in range(metadata.num_row_groups):
        groups.append(group)
        rows += metadata.row_group(group).num_rows
        if rows and (rows * metadata.num_columns >= limits.PARTITION_VALUES or group == metadata.num_row_groups - 1):
            yield RowGroups(path.absolute(), groups, rows)
            groups, rows = [], 0


def _common_schema(files: Sequence[Path], schemas: Sequence[pa.Schema]) -> pa.Schema:
    common = schemas[0]
    for path, schema in zip(files, schemas):
        if differing := sorted(set(common.names) ^ set(schema.names)):
            raise InputError(
                f"Only one of {files[0]} and {path} has {listing(map(repr, differing))}. "
                "The files of a folder are parts of one table: give them the same columns."
            )
        try:
            common = pa.unify_schemas([common, schema], promote_options="permissive")
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise InputError(
                f"A column has another type in {path} than in the files before it ({error}). Save them with one type."
            ) from error
    return common


def _keys(folder: Path, files: Sequence[Path]) -> pd.DataFrame:
    """Each file's keys, as text."""
    pairs = [[part.split("=", 1) for part in path.relative_to(folder).parts[:-1] if "=" in part] for path in files]
    keys = [{unquote(key): None if value == NO_KEY else unquote(value) for key, value in own} for own in pairs]
    return pd.DataFrame(keys, dtype=object)
