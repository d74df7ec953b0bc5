"""What the benchmarks share. Each prints a Markdown table; compare times only within one run."""

from __future__ import annotations

import contextlib
import io
import multiprocessing
from collections.abc import Callable
from time import process_time
from typing import TypeVar

import pandas as pd
from threadpoolctl import threadpool_limits

T = TypeVar("T")


def timed(work: Callable[..., T], *arguments: object, **options: object) -> tuple[T, float]:
    """Run on one thread, silently; return the answer and the processor seconds taken."""
    with threadpool_limits(1), contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        start = process_time()
        return work(*arguments, **options), process_time() - start


def timed_apart(limit: float, work: Callable[..., T], *arguments: object) -> tuple[T | None, float]:
    """The same in a process of its own, which is stopped after `limit` seconds; the answer is then None."""
    with multiprocessing.Pool(1) as pool:
        try:
            return pool.apply_async(timed, (work, *arguments)).get(limit)
        except multiprocessing.TimeoutError:
            return None, limit


def print_table(table: pd.DataFrame) -> None:
    cells = table.map(lambda value: f"{value:.3g}" if isinstance(value, float) else str(value))
    for row in [table.columns, ["---"] * table.shape[1], *cells.to_numpy()]:
        print("| " + " | ".join(row) + " |", flush=True)
    print()
