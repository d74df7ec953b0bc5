"""A Dask frame to a `Table` whose rows stay with Dask: a partition is computed where and when it is read."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from causalrep import limits
from causalrep.errors import InputError
from causalrep.parallel import cluster_in_force, parallel_map
from causalrep.progress import report
from causalrep.study.files.frames import from_parts
from causalrep.study.storage.disk.matrix import OnDisk
from causalrep.study.storage.disk.parts import Numbers
from causalrep.study.storage.disk.scratch import Scratch
from causalrep.study.table import Table

# Dask's other shuffles put the rows in another order each time.
REPEATABLE = {"dataframe.shuffle.method": "tasks"}


class Recipe(NamedTuple):
    """The tasks that make one partition, and no other."""

    tasks: dict[Any, Any]
    key: Any


@dataclass(frozen=True, eq=False)
class FramePart:
    source: Any  # a recipe, or a future, which reaches a worker as the frame itself
    is_local: bool = False
    scratch: Scratch | None = None  # keeps the files that the recipe reads
    lazy: tuple[Any, int] | None = None  # the whole frame and this part's number, to plan for fewer columns
    rows: int = 0

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"lazy": None}

    def batches(self, fields: Sequence[str]) -> Iterator[pa.RecordBatch]:
        (table,) = parallel_map(_selected, [self._narrowed(fields)], list(fields), here=self.is_local)
        if len(table) != self.rows:
            raise InputError("The Dask frame has other rows each time it is computed. Call its persist() first.")
        yield from table.to_batches(limits.slab_rows(len(fields)))

    def _narrowed(self, fields: Sequence[str]) -> FramePart:
        """Columns are often checked one by one, and Dask can then leave the others unread."""
        if self.lazy is None:
            return self
        frame, number = self.lazy
        wanted = set(fields)
        labels = [label for label in frame.columns if str(label) in wanted]
        recipes = _recipes(frame.partitions[number][labels]) if 0 < 2 * len(labels) < len(frame.columns) else None
        return replace(self, source=recipes[0]) if recipes else self


def is_dask_frame(data: object) -> bool:
    return "dask.dataframe" in sys.modules and isinstance(data, sys.modules["dask.dataframe"].DataFrame)


def is_in_workers_memory(matrix: OnDisk) -> bool:
    parts = (partition.part for partition in matrix.partitions if isinstance(partition, Numbers))
    return any(isinstance(part, FramePart) and not isinstance(part.source, Recipe) for part in parts)


def from_dask(frame: Any) -> Table:
    names = pd.Index(map(str, frame.columns))
    for name in names[names.duplicated()]:
        raise InputError(f"Two columns are both named {name!r}. Rename or delete one of them.")
    limits.refuse_large_stream(0, len(names))
    parts, schemas = _parts(frame), []
    for number, (rows, schema) in enumerate(parallel_map(_outline, parts, jobs=1, here=parts[0].is_local)):
        report(f"Reading the data: partition {number + 1:,} of {len(parts):,}")
        parts[number] = replace(parts[number], rows=rows)
        schemas += [schema] if rows else []
    if not schemas:
        return Table(pd.DataFrame())
    try:
        common = pa.unify_schemas(schemas, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"A column's type differs between partitions ({error}). Set it with astype().") from error
    return from_parts([part for part in parts if part.rows], common, ranges_are_ids=False)


def _parts(frame: Any) -> list[FramePart]:
    """Partitions that share work, as after a join, are computed once: by a cluster if there is one, or into files."""
    import dask

    cluster = cluster_in_force()
    with dask.config.set(REPEATABLE), cluster.as_default() if cluster else nullcontext():
        if (recipes := _recipes(frame)) is not None:
            is_aligned = len(recipes) == frame.npartitions  # Dask may have merged small files
            return [FramePart(own, lazy=(frame, k) if is_aligned else None) for k, own in enumerate(recipes)]
        owner = next((future.client for future in _futures(frame.__dask_graph__())), None)
        if client := owner or (cluster and cluster.client):
            is_local = not (cluster and cluster.is_reached_by(client))
            return [FramePart(future, is_local) for future in client.compute(frame.to_delayed())]
        scratch, partitions = Scratch(), frame.to_delayed()
        with scratch.writing("") as folder:
            files = [str(folder / str(number)) for number in range(len(partitions))]
            dask.compute(*map(dask.delayed(pd.to_pickle), partitions, files), scheduler="sync")
        return [FramePart(Recipe({"read": (pd.read_pickle, file)}, "read"), True, scratch) for file in files]


def _recipes(frame: Any) -> list[Recipe] | None:
    """None if the partitions cannot be made apart from each other, or from a cluster's memory."""
    from dask.optimization import cull

    planned = frame.optimize()
    tasks, recipes, seen = dict(planned.__dask_graph__()), [], set[Any]()
    if _futures(tasks):
        return None
    for key in planned.__dask_keys__():
        recipes.append(Recipe(cull(tasks, [key])[0], key))
        if not seen.isdisjoint(recipes[-1].tasks):
            return None
        seen.update(recipes[-1].tasks)
    return recipes


def _futures(tasks: Any) -> list[Any]:
    return sys.modules["distributed"].futures_of(dict(tasks)) if "distributed" in sys.modules else []


def _outline(part: FramePart) -> tuple[int, pa.Schema]:
    table = _computed(part)
    return len(table), table.schema


def _selected(part: FramePart, fields: list[str]) -> pa.Table:
    return _computed(part).select(fields)


def _computed(part: FramePart) -> pa.Table:
    import dask

    source = part.source
    frame = dask.get(*source) if isinstance(source, Recipe) else source
    frame = (frame if isinstance(frame, pd.DataFrame) else frame.result()).copy(deep=False)
    frame.columns = frame.columns.map(str)
    # Nameless whole numbers only count the rows, and often afresh in each partition.
    names_rows = frame.index.names != [None] or not pd.api.types.is_integer_dtype(frame.index)
    try:
        return pa.Table.from_pandas(frame, preserve_index=names_rows, nthreads=1)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"A column of the Dask frame is neither numbers nor text ({error.args[-1]}). Set its type with astype()."
        ) from error
