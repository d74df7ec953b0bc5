"""Runs entrants on scenarios, and skips the runs that are on record."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from time import perf_counter
from typing import Any

from threadpoolctl import threadpool_limits

from causalrep.benchmark.entrants import Entrant
from causalrep.benchmark.records import Record, append_record, read_records
from causalrep.benchmark.scenario import Scenario
from causalrep.benchmark.scoring import score
from causalrep.errors import InputError
from causalrep.progress import report


def run(
    pairs: Iterable[tuple[Scenario, Entrant]], seeds: Sequence[int], file: Path | None = None, rows: int | None = None
) -> list[Record]:
    """Seed by seed, so that an interrupted benchmark has covered all pairs alike."""
    pairs = list(pairs)
    known = {record.key: record for record in (read_records(file) if file else ())}
    records = []
    for seed in seeds:
        for scenario, entrant in pairs:
            key = (scenario.name, entrant.name, seed, rows or scenario.rows, entrant.version, None)
            if key not in known:
                report(f"Run {len(records) + 1} of {len(seeds) * len(pairs)}: {entrant.name} on {scenario.name}")
                known[key] = Record(*key, **attempt(scenario, entrant, seed, rows))
                if file:
                    append_record(file, known[key])
            records.append(known[key])
    return records


def attempt(scenario: Scenario, entrant: Entrant, seed: int, rows: int | None) -> dict[str, Any]:
    """A record's fields from `outcome` on. The entrant runs on one thread, and never sees the truth."""
    case, silence = scenario.draw(seed, rows), io.StringIO()
    try:
        with threadpool_limits(1), redirect_stdout(silence), redirect_stderr(silence), warnings.catch_warnings():
            start = perf_counter()
            answer = entrant.fit(case.data, case.options, seed)
            seconds = perf_counter() - start
            return {"outcome": "answered", "seconds": seconds, **score(answer, case.truth)._asdict()}
    except InputError as error:
        return {"outcome": "refused", "error": str(error)}
    except (Exception, SystemExit) as error:
        return {"outcome": "crashed", "error": f"{type(error).__name__}: {error}"}
