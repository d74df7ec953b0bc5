"""`programmes` on a sparse file of a million cells, 2,000 genes, 2,000 perturbations and 30 programmes.

Run it as `screen_scale.py FOLDER [SHARE]`. SHARE scales the cells and perturbations. The whole needs 5 GB.
"""

from __future__ import annotations

import resource
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata
import h5py
import networkx as nx
import numpy as np
import pandas as pd
from common import print_table, timed
from scale import BATCH, GENES, poisson
from scipy import sparse

import causalrep

CELLS, PERTURBATIONS, PROGRAMMES, OWN_GENES = 1_000_000, 2000, 30, 20
COMMAND = "import sys, causalrep.cli; causalrep.cli.main(sys.argv[1:])"


def pathway() -> np.ndarray:
    """Ten chains of three."""
    return np.kron(np.eye(PROGRAMMES // 3), np.eye(3, k=1)) * 0.7


def write_screen(path: Path, cells: int, perturbations: int) -> None:
    """The perturbation k hits the programme k % 30 if it is in the first half, in seven cells of ten."""
    rng = np.random.default_rng(0)
    guide = np.where(rng.random(cells) < 0.1, perturbations, rng.integers(0, perturbations, cells))
    acts = (guide < perturbations // 2) & (rng.random(cells) < 0.7)
    loadings = np.kron(np.eye(PROGRAMMES, GENES // OWN_GENES), np.ones(OWN_GENES)) * rng.uniform(0.2, 0.4, GENES)
    means = np.where(loadings.any(0), rng.normal(-1.2, 0.5, GENES), rng.normal(-3.3, 1, GENES))
    total = np.linalg.inv(np.eye(PROGRAMMES) - pathway()) @ loadings
    weights, parts = np.vstack([total, means, np.full(GENES, 0.3)]).astype(np.float32), []
    for rows in np.array_split(np.arange(cells), cells // 500):
        pushes = 2.5 * acts[rows, None] * np.eye(PROGRAMMES)[guide[rows] % PROGRAMMES]
        states = np.column_stack([rng.normal(pushes, 0.3), np.ones(len(rows)), rng.normal(size=len(rows))])
        parts.append(poisson(rng, np.exp(states.astype(np.float32) @ weights)))
    labels = pd.Categorical.from_codes(guide, [*(f"ko{k}" for k in range(perturbations)), "control"])
    obs = pd.DataFrame({"env": labels}, index=np.arange(cells).astype(str))
    anndata.AnnData(sparse.vstack(parts, format="csr"), obs).write_h5ad(path)


def sum_by_perturbation(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        matrix, codes = anndata.io.sparse_dataset(file["X"]), file["obs/env/codes"][:]
        guides = sparse.csr_array((np.ones(len(codes), np.float32), (np.arange(len(codes)), codes)))
        return sum((guides[k : k + BATCH].T @ matrix[k : k + BATCH]).toarray() for k in range(0, len(codes), BATCH))


def scored(result: causalrep.Result, perturbations: int) -> dict[str, float]:
    hits = [result.targets[f"ko{k}"] for k in range(perturbations)]
    number = {own[0]: k % PROGRAMMES for k, own in enumerate(hits[: perturbations // 2]) if len(own) == 1}
    arrows = {(number.get(edge.source), number.get(edge.target)) for edge in result.graph.structural_edges()}
    true = nx.DiGraph(pathway())
    return {
        "programmes": len(result.graph.latents),
        "targets right": np.mean(
            [[number.get(v) for v in own] == [k % PROGRAMMES] * (k < perturbations // 2) for k, own in enumerate(hits)]
        ),
        "arrows found": len(arrows & set(true.edges)) / len(true.edges),
        "wrong arrows": len(arrows - set(nx.transitive_closure(true).edges)),
    }


def command(path: Path, out: Path) -> dict[str, float]:
    """Run in a fresh process, so that the usage of its children is the command's alone."""
    flags = ["--env=env", "--control=control", "--counts", "--out", str(out)]
    subprocess.run([sys.executable, "-c", COMMAND, "discover", path, *flags], stdout=subprocess.DEVNULL, check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {"command, s": usage.ru_utime + usage.ru_stime, "peak GB": usage.ru_maxrss / 2**20}


def main(folder: str, share: str = "1") -> None:
    cells, perturbations = int(CELLS * float(share)), int(PERTURBATIONS * float(share))
    with TemporaryDirectory(dir=folder) as scratch, ProcessPoolExecutor(1, max_tasks_per_child=1) as apart:
        path, out = Path(scratch, "screen.h5ad"), Path(scratch, "result")
        apart.submit(write_screen, path, cells, perturbations).result()
        figures = {"cells": cells, "one pass, s": timed(sum_by_perturbation, path)[1]}
        figures |= apart.submit(command, path, out).result()
        figures["ratio"] = figures["command, s"] / figures["one pass, s"]
        print_table(pd.DataFrame([figures | scored(causalrep.load(out, tables=False), perturbations)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
