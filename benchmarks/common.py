"""What the benchmarks share. Each prints a Markdown table; compare times only within one run."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from time import process_time
from typing import TypeVar

import pandas as pd

from causalrep.benchmark.timing import Worker, silent_on_one_thread

T = TypeVar("T")


def timed(work: Callable[..., T], *arguments: object, **options: object) -> tuple[T, float]:
    """Return the answer and the processor seconds taken, under the conditions of `causalrep benchmark`."""
    with silent_on_one_thread():
        start = process_time()
        return work(*arguments, **options), process_time() - start


def timed_apart(limit: float, work: Callable[..., T], *arguments: object) -> tuple[T | None, float]:
    """The same in a process of its own, which is stopped after `limit` seconds; the answer is then None."""
    with closing(Worker()) as worker:
        try:
            return worker.call(limit, timed, work, *arguments)
        except TimeoutError:
            return None, limit


def print_table(table: pd.DataFrame) -> None:
    cells = table.map(lambda value: f"{value:.3g}" if isinstance(value, float) else str(value))
    for row in [table.columns, ["---"] * table.shape[1], *cells.to_numpy()]:
        print("| " + " | ".join(row) + " |", flush=True)
    print()
