"""Runs entrants on scenarios, and skips the runs that are on record."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, redirect_stderr, redirect_stdout
from pathlib import Path
from pickle import PicklingError
from time import perf_counter
from typing import Any

from joblib import parallel_config
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from causalrep.benchmark.answer import Answered
from causalrep.benchmark.entrants import Entrant
from causalrep.benchmark.records import Record, append_record, read_records
from causalrep.benchmark.scoring import score
from causalrep.errors import InputError
from causalrep.progress import report, reporting_to
from causalrep.simulate.scenario import Scenario

# A worker that a killed benchmark left behind ends after this many idle seconds.
IDLE_SECONDS = 120


def run(
    pairs: Iterable[tuple[Scenario, Entrant]], seeds: Sequence[int], file: Path | None = None, rows: int | None = None
) -> list[Record]:
    """Seed by seed, so that an interrupted benchmark has covered all pairs alike."""
    pairs, records = list(pairs), list[Record]()
    # A crash is tried again: its cause, such as a missing package, may have been mended.
    known = {record.key: record for record in (read_records(file) if file else ()) if record.outcome != "crashed"}
    with closing(_Worker()) as worker:
        for seed, (scenario, entrant) in ((seed, pair) for seed in seeds for pair in pairs):
            key = (scenario.name, entrant.name, seed, int(rows or scenario.rows), entrant.version, entrant.time_limit)
            if key not in known:
                report(f"Run {len(records) + 1} of {len(seeds) * len(pairs)}: {entrant.name} on {scenario.name}")
                fields = (attempt if entrant.time_limit is None else worker.attempt)(scenario, entrant, seed, rows)
                known[key] = Record(*key, **fields)
                if file:
                    append_record(file, known[key])
            records.append(known[key])
    return records


def attempt(scenario: Scenario, entrant: Entrant, seed: int, rows: int | None) -> dict[str, Any]:
    """A record's fields from `outcome` on. The entrant runs on one thread, and never sees the truth."""
    data, options, truth = scenario.draw(seed, rows)
    options = options | ({"latents": len(truth.graph.latents)} if entrant.is_told_count else {})
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), warnings.catch_warnings(), reporting_to(None):
        try:
            fit = entrant.load()
            with threadpool_limits(1), parallel_config("sequential"):
                start = perf_counter()
                answer: Answered = fit(data, options, seed)
                seconds = perf_counter() - start
                return {"outcome": "answered", "seconds": seconds, **score(answer, truth)._asdict()}
        except InputError as error:
            return {"outcome": "refused", "error": str(error)}
        except (Exception, SystemExit) as error:
            return {"outcome": "crashed", "error": f"{type(error).__name__}: {error}"}


def _warm_up(entrant: Entrant) -> None:
    """So that imports do not count against the limit. The attempt records any failure."""
    try:
        entrant.load()
    except Exception:
        return


class _Worker:
    """One other process, which is replaced when it dies or runs past the limit."""

    def __init__(self) -> None:
        self.pool: ProcessPoolExecutor | None = None

    def attempt(self, scenario: Scenario, entrant: Entrant, seed: int, rows: int | None) -> dict[str, Any]:
        self.pool = self.pool or ProcessPoolExecutor(1, timeout=IDLE_SECONDS)
        try:
            self.pool.submit(_warm_up, entrant).result(IDLE_SECONDS)
            return dict(self.pool.submit(attempt, scenario, entrant, seed, rows).result(entrant.time_limit))
        except TimeoutError:
            failure = {"outcome": "timed out", "seconds": entrant.time_limit}
        except PicklingError:
            failure = {"outcome": "crashed", "error": "It cannot be pickled. Enter its class, or a function."}
        except BrokenExecutor:
            failure = {"outcome": "crashed", "error": "Its process died."}
        self.close()
        return failure

    def close(self) -> None:
        if self.pool:
            self.pool.shutdown(kill_workers=True)
        self.pool = None
