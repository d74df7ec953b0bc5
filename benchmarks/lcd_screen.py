"""A screen of 90,000 cells, 83 environments, 2,000 genes and 20 latents, beside a truncated SVD of the same matrix.

Run it as `lcd_screen.py counts` or `lcd_screen.py continuous`: peak memory is the whole process's.
"""

from __future__ import annotations

import resource
import sys

import anndata
import numpy as np
import pandas as pd
from common import print_table, timed
from sklearn.decomposition import TruncatedSVD

import causalrep
from causalrep.simulate import Experiment, as_counts, matched_correlation, wrong_pairs

CELLS, ENVIRONMENTS, GENES, LATENTS = 90_000, 83, 2000, 20


def main(counts: bool) -> None:
    rng = np.random.default_rng(0)
    true = Experiment.random(rng, LATENTS, GENES, density=0.15, kind=None)
    true = true.with_interventions(rng, [(k % LATENTS,) for k in range(ENVIRONMENTS)], shift=1.0)
    labels, latents = true.draw_latents(rng, [CELLS - 1000 * ENVIRONMENTS] + [1000] * ENVIRONMENTS)
    mixing = 0.25 * true.mixing * (rng.random(true.mixing.shape) < 0.2) / latents.std(0)
    baseline, matrix = rng.normal(size=GENES), np.empty((CELLS, GENES), np.float32)
    for rows in np.array_split(np.arange(CELLS), 45):
        signal = latents[rows] @ mixing.T
        matrix[rows] = as_counts(rng, signal, baseline) if counts else signal + 0.7 * rng.standard_normal(signal.shape)
    cells = anndata.AnnData(matrix, obs=pd.DataFrame({"env": labels}, index=np.arange(CELLS).astype(str)))
    options = {"env": "env", "control": "control", "interventions": "hard", "counts": counts, "resamples": 0}
    result, seconds = timed(causalrep.discover, cells, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    svd_seconds = timed(TruncatedSVD(LATENTS, random_state=0).fit_transform, matrix)[1]
    mcc, numbers = matched_correlation(result.latents, latents)
    figures = {
        "data": "counts" if counts else "continuous",
        "latents": len(result.graph.latents),
        "mcc": mcc,
        "wrong pairs": f"{wrong_pairs(result.graph, numbers, true.weights)} ({np.count_nonzero(true.weights)} edges)",
        "seconds": seconds,
        "times the SVD": seconds / svd_seconds,
        "peak GB": peak,
    }
    print_table(pd.DataFrame([figures]))


if __name__ == "__main__":
    main(counts=sys.argv[1:] == ["counts"])
