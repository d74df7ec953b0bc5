"""Time and memory on files larger than the memory that they may take.

    scale.py FOLDER table|cells|text [SHARE]

`table` is 10 million rows by 100 columns in Parquet, for rlcd; `text` is a tenth of it as CSV; `cells` is a million
cells by 2,000 sparse genes in an .h5ad file, for lcd. Each is run with default options, and on a tenth of its rows
without resampling. SHARE shrinks both. The files are written to a temporary folder within FOLDER:
`table` needs 11 GB, and the others 5 GB.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import anndata
import h5py
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from common import print_table, timed
from scipy import sparse

from causalrep import cli, discovery
from causalrep.methods.interventions.lcd import fitting as lcd
from causalrep.methods.table.rlcd import method as rlcd
from causalrep.simulate import Experiment, LinearModel, measurement_graph

CASES = {"table": (10_000_000, ".parquet"), "text": (1_000_000, ".csv"), "cells": (1_000_000, ".h5ad")}
LATENTS, ITEMS, GENES, ENVIRONMENTS = 10, 10, 2000, 20
DESIGN = ["--env=env", "--control=control", "--interventions=hard", "--counts"]
ROW_GROUP, BATCH = 250_000, 4096


def write_table(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    true = LinearModel.random(rng, measurement_graph(rng, LATENTS, ITEMS, density=0.25))
    effects = true.effects.loc[list(true.graph.columns)]
    schema, is_text = pa.schema([(name, pa.float64()) for name in effects.index]), path.suffix == ".csv"
    with pa.csv.CSVWriter(path, schema) if is_text else pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, rows, ROW_GROUP):
            values = effects.to_numpy() @ rng.standard_normal((effects.shape[1], min(ROW_GROUP, rows - start)))
            writer.write_table(pa.table(list(values.round(5) if is_text else values), schema=schema))


def write_cells(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    true = Experiment.random(rng, LATENTS, GENES, density=0.25, kind=None)
    true = true.with_interventions(rng, [(k % LATENTS,) for k in range(ENVIRONMENTS)], shift=1.0)
    each = rows // (ENVIRONMENTS + 5)
    labels, latents = true.draw_latents(rng, [rows - each * ENVIRONMENTS] + [each] * ENVIRONMENTS)
    mixing = 0.4 * true.mixing * (rng.random(true.mixing.shape) < 0.2) / latents.std(0)
    weights = np.vstack([mixing.T, rng.normal(-2.8, 1, GENES), np.full(GENES, 0.3)]).astype(np.float32)
    states = np.column_stack([latents, np.ones(rows), rng.normal(size=rows)]).astype(np.float32)
    parts = [poisson(rng, np.exp(states[start : start + 500] @ weights)) for start in range(0, rows, 500)]
    obs = pd.DataFrame({"env": pd.Categorical(labels)}, index=np.arange(rows).astype(str))
    anndata.AnnData(sparse.vstack(parts, format="csr"), obs).write_h5ad(path)


def poisson(rng: np.random.Generator, means: np.ndarray) -> sparse.csr_matrix:
    """Only where the first event of a Poisson process comes in time are the others drawn."""
    left = means - rng.standard_exponential(means.shape, np.float32)
    places = np.flatnonzero(left > 0)
    counts = 1 + rng.poisson(left.ravel()[places])
    starts = np.searchsorted(places, np.arange(len(means) + 1) * GENES)
    return sparse.csr_matrix((counts.astype(np.float32), places % GENES, starts), means.shape)


def batches(path: Path) -> Iterator[np.ndarray]:
    if path.suffix == ".h5ad":
        with h5py.File(path) as file:
            matrix = anndata.io.sparse_dataset(file["X"])
            yield from (matrix[row : row + BATCH].toarray().astype(float) for row in range(0, matrix.shape[0], BATCH))
    elif path.suffix == ".csv":
        yield from (np.asarray(batch.to_tensor(row_major=False)) for batch in pa.csv.open_csv(path))
    else:
        file = pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False)
        for batch in file.iter_batches(BATCH, use_threads=False):
            yield np.asarray(batch.to_tensor(row_major=False))


def gram(path: Path) -> dict[str, float]:
    """Just reading the file and forming its Gram matrix."""
    return {"gram": timed(sum, (values.T @ values for values in batches(path)))[1]}


def clocked(figures: str, *arguments: str) -> None:
    """Run the command in this process, and save the processor seconds of its fit and of the search within that."""
    seconds, start = {}, time.process_time()

    def timing(module: ModuleType, name: str) -> None:
        find = getattr(module, name)

        def search(*given: object, **options: object) -> object:
            found, taken = timed(find, *given, **options)
            seconds.setdefault("search", taken)
            return found

        setattr(module, name, search)

    def after_the_fit(*given: object, confirm=discovery.confirm) -> object:
        seconds["fit"] = time.process_time() - start
        return confirm(*given)

    timing(lcd, "find_model")
    timing(rlcd, "find_structure")
    discovery.confirm = after_the_fit
    cli.main(list(arguments), standalone_mode=False)
    Path(figures).write_text(json.dumps(seconds))


def command(path: Path, *flags: str) -> dict[str, float]:
    """Its processor seconds, and the peak of the resident memory of all its processes together."""
    design = DESIGN if path.suffix == ".h5ad" else []
    out, figures, peak, seconds = path.with_name("result"), path.with_name("figures.json"), 0, {}
    arguments = [sys.executable, __file__, "--clocked", figures, "discover", path, *design, *flags, "--out", out]
    running = psutil.Popen(arguments, stdout=sys.stderr, env=os.environ | {"TMPDIR": str(path.parent)})
    while running.poll() is None:
        with suppress(psutil.Error):
            family = [running, *running.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in family))
            seconds |= {process.pid: sum(process.cpu_times()[:2]) for process in family}
        time.sleep(0.1)
    return json.loads(figures.read_text()) | {"command": sum(seconds.values()), "peak GB": peak / 1e9}


def main(folder: str, case: str, share: str = "1") -> None:
    size, suffix = CASES[case]
    runs = []
    for rows, flags in ((int(size * float(share)) // 10, ["--resamples=0"]), (int(size * float(share)), [])):
        with TemporaryDirectory(dir=folder) as scratch:
            path = Path(scratch, f"data{suffix}")
            (write_cells if case == "cells" else write_table)(path, rows)
            runs.append({"rows": rows, "file GB": path.stat().st_size / 1e9} | gram(path) | command(path, *flags))
        print(runs[-1], file=sys.stderr)
    table = pd.DataFrame(runs)
    table["(fit - search) / gram"] = (table["fit"] - table["search"]) / table["gram"]
    table["fit / a tenth's"] = table["fit"] / table["fit"].iloc[0]
    print_table(table)


if __name__ == "__main__":
    clocked(*sys.argv[2:]) if sys.argv[1] == "--clocked" else main(*sys.argv[1:])
