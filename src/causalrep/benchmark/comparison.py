"""`benchmark` from end to end: choose the runs, do those that are not on record, and write the tables and plots."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from causalrep.benchmark import plots, selection, tables
from causalrep.benchmark.peers import PEERS
from causalrep.benchmark.runner import run
from causalrep.errors import InputError, listing
from causalrep.methods import METHODS
from causalrep.options import Options
from causalrep.outputs import MANIFEST, check_writable, write_folder
from causalrep.printing import with_visible_repr
from causalrep.report.templating import fill
from causalrep.simulate.files import check_rows, check_whole
from causalrep.simulate.scenario import Scenario
from causalrep.spreadsheet import to_csv

RECORDS = "records.jsonl"
FILES = ("table.csv", "promise.csv", "accuracy.svg", "time.svg", "benchmark.html")
MOST_SEEDS, LONGEST_LIMIT = 100_000, 1e6


@with_visible_repr
@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `benchmark` returns. Print it for a summary."""

    runs: pd.DataFrame  # one row for each scenario, entrant and seed
    scenarios: dict[str, Scenario]
    notes: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """One row for each scenario and entrant."""
        return tables.by_scenario(self.runs)

    @property
    def promise(self) -> pd.DataFrame:
        """How often each entrant is wrong with no failed or warning check, and how often it flags valid data."""
        return tables.promise(self.runs)

    def figures(self) -> dict[str, str]:
        """The plots as SVG, by name."""
        return {"accuracy": plots.accuracy(self.runs), "time": plots.time(self.runs)}

    def save(self, folder: str | os.PathLike[str]) -> None:
        figures, table, promise = self.figures(), self.table, self.promise
        parts = {"notes": self.notes, "scenarios": self.scenarios, "promise": tables.in_words(promise)}
        page = fill("benchmark.html", figures=figures, table=table, **parts)
        contents = (to_csv(table), to_csv(promise), *(text.encode() for text in (*figures.values(), page)))
        write_folder(folder, "benchmark", dict(zip(FILES, contents)))

    def __repr__(self) -> str:
        table, counts = self.table, ["wrong", "flagged", "silently_wrong"]
        table[counts] = table[counts].astype(object).where(table["claims"] > 0)
        shown = table[["scenario", "method", "runs", "mcc", "f1", "seconds", *counts]]
        parts = [shown.to_string(index=False, na_rep="-", float_format="{:.3f}".format)]
        if len(promise := self.promise):
            parts.append(f"With exact 95% intervals:\n{tables.in_words(promise).to_string()}")
        return "\n\n".join([*parts, "\n".join(self.notes)])


def benchmark(
    scenarios: str | Scenario | Sequence[str | Scenario] = (),
    *,
    methods: str | Sequence[str] = (),
    peers: str | Sequence[str] = (),
    estimators: Any = (),
    seeds: int = 3,
    first_seed: int = 0,
    rows: int | None = None,
    resamples: int | None = None,
    time_limit: float = 30,
    out: str | os.PathLike[str] | None = None,
) -> Comparison:
    """Run methods, peers and `estimators` on the same data. The options are those of `causalrep benchmark`.

    `estimators` is one, a list, or a mapping from names to them. With `out`, each run is recorded there at once, and a
    later call does only the runs that are missing.
    """
    methods, peers = selection.several(methods), selection.several(peers)
    selection.check_names("method", methods, [*METHODS, "all", "none"])
    selection.check_names("peer", peers, [*PEERS, "none"])
    _check_numbers(seeds, first_seed, resamples, time_limit)
    chosen = selection.choose_scenarios(selection.several(scenarios), methods)
    yours, pairs, absent = selection.own_methods(estimators, float(time_limit)), [], []
    for scenario in chosen.values():
        check_rows(scenario, rows)
        theirs = selection.their_methods(scenario, peers)
        absent += [name for name in theirs if not PEERS[name].is_installed and name not in absent]
        present = [PEERS[name].entrant(name, float(time_limit)) for name in theirs if name not in absent]
        pairs += [(scenario, each) for each in (*selection.our_methods(scenario, methods, resamples), *present, *yours)]
    notes = selection.absence(absent)
    if idle := sorted({*methods, *peers} - {"all", "none", *absent, *(entrant.name for _, entrant in pairs)}):
        raise InputError(f"None of these scenarios is meant for {listing(idle)}. See `causalrep simulate --all`.")
    if not pairs:
        raise InputError(" ".join(["Nothing is left to run. Name a --method, a --peer or an --estimator.", *notes]))
    records = run(pairs, range(first_seed, first_seed + seeds), None if out is None else _records_in(out), rows)
    runs, span = tables.runs(records, chosen), f"Seeds {first_seed} to {first_seed + seeds - 1}."
    comparison = Comparison(runs, chosen, [span, *notes, *tables.failures(runs)])
    if out is not None:
        comparison.save(out)
    return comparison


def _check_numbers(seeds: int, first_seed: int, resamples: int | None, time_limit: float) -> None:
    check_whole("seeds", seeds, 1, MOST_SEEDS)
    check_whole("first_seed", first_seed, 0, 2**31)
    Options.of({"resamples": resamples})
    if not isinstance(time_limit, Real) or not 0 < time_limit <= LONGEST_LIMIT:
        raise InputError(f"--time-limit must be above 0 and at most {LONGEST_LIMIT:,.0f} seconds, not {time_limit!r}.")


def _records_in(out: str | os.PathLike[str]) -> Path:
    """The folder is claimed before any work. The records grow in it, and so have no digest in its manifest."""
    folder = Path(out).expanduser()
    is_new = not (folder / MANIFEST).exists()
    check_writable(folder, "benchmark", [*FILES, *[RECORDS] * is_new])
    if is_new:
        write_folder(folder, "benchmark", {})
    return folder / RECORDS
